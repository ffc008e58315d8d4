"""What METRA and CSF share: skills as directions, and a map φ in which to move along them."""

from typing import Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from scipy.special import betaincinv

from ...errors import EmpjaxError
from ...networks.layers import Mlp, at_each_step
from .baseline import Baseline

NEGATIVES = 256
# One step is a small part of a normalised observation's range, and it should be about 1 in φ.
GAIN = 4.0


class SphereBaseline(Baseline):
    """A baseline that learns φ in place of a posterior."""

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        if own_posterior is not None:
            raise EmpjaxError(f"{type(self).__name__} trains no posterior. Leave out posterior=.")
        return super().configured(config)


def direction(skill: jax.Array, count: int | None = None) -> jax.Array:
    """Maps U(−1, 1)^d to the unit sphere in d + 1 dimensions, keeping areas equal.

    The first entry is the longitude. Each further one is a height, at its own quantile.
    One of `count` discrete skills becomes its one-hot vector, centred and of length 1.

    >>> [round(x, 3) for x in direction(jnp.array([0.0, 0.6])).tolist()]
    [0.8, 0.0, 0.6]
    """
    if count:
        return jnp.asarray(_corners(count))[skill]
    point = jnp.stack([jnp.cos(jnp.pi * skill[0]), jnp.sin(jnp.pi * skill[0])])
    quantiles = np.linspace(0, 1, 257)
    for size, entry in enumerate(skill[1:], 2):
        heights = 2 * betaincinv(size / 2, size / 2, quantiles) - 1
        height = entry if size == 2 else jnp.interp(entry, 2 * quantiles - 1, heights)
        point = jnp.append(jnp.sqrt(jnp.maximum(1 - height**2, 0)) * point, height)
    return point


def _corners(count: int) -> np.ndarray:
    return ((np.eye(count) - 1 / count) / np.sqrt(1 - 1 / count)).astype(np.float32)


def log_mean_exp(move: jax.Array, count: int | None = None) -> jax.Array:
    """Returns log E exp(move · z′) over `count` discrete skills, or over a sample of the sphere."""
    if count:
        return nn.logsumexp(move @ _corners(count)) - np.log(count)
    others = np.random.default_rng(0).normal(size=(len(move), NEGATIVES // 2))
    others = np.hstack([others, -others]).astype(np.float32)
    return nn.logsumexp(move @ (others / np.linalg.norm(others, axis=0))) - np.log(NEGATIVES)


def contrastive_nats(moves: jax.Array, heading: jax.Array, count: int | None) -> jax.Array:
    """Returns the contrastive bound from the move over the entire skill."""
    return moves.sum(0) @ heading - log_mean_exp(moves.sum(0), count)


class Moves(nn.Module):
    """Δφ = φ(o_t+1) − φ(o_t), for each step."""

    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, outcomes: jax.Array, size: int) -> jax.Array:
        places = at_each_step(Mlp.__call__)(Mlp(size, self.hidden), outcomes)
        return GAIN * jnp.diff(places, axis=0)
