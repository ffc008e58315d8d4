"""The random keys of a run. Each follows from the seed and the iteration alone.

So a run that stops and resumes draws the same numbers as one that does not.
"""

import jax
import jax.numpy as jnp
import numpy as np

from ..types import ArrayLike, Key

_INIT, _TRAIN, _EVALUATE, _MODEL = range(4)


def first_keys(seed: ArrayLike) -> Key:
    """Returns the keys of the untrained agent and of its learner."""
    return jax.random.split(_key(seed, _INIT))


def training_key(seed: ArrayLike, iteration: ArrayLike) -> Key:
    return jax.random.fold_in(_key(seed, _TRAIN), iteration)


def evaluation_key(seed: int, iteration: int) -> Key:
    return jax.random.fold_in(_key(np.uint32(seed), _EVALUATE), iteration)


def model_key(seed: int, use: int) -> Key:
    """Returns the key of a round of real episodes or, for a `use` under 0, of first weights."""
    return jax.random.fold_in(_key(np.uint32(seed), _MODEL), np.int32(use))


def _key(seed: ArrayLike, use: int) -> Key:
    return jax.random.wrap_key_data(jnp.array([use, seed], jnp.uint32), impl="threefry2x32")
