"""Costly resets, which are drawn once and then reused."""

import dataclasses
import functools

import jax
import numpy as np

from ...devices import parallel
from ...types import ArrayLike, EnvParams, Key, Observation, PyTree, Space, WorldState
from .base import Adapter, RewardSimulator

MOST_STARTS, FEWEST_STARTS, MOST_BYTES, BATCH = 1024, 128, 2**27, 32


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(init=False, eq=False)
class WithStarts:
    """An environment's parameters, and the observations and states of many resets.

    The starts are an argument of compiled programs, since as constants they would bloat each one.
    They are not a field, so a run's identity does not depend on how a machine rounded them.
    """

    params: EnvParams

    def __init__(self, params: EnvParams, starts: PyTree):
        self.params, self.starts = params, starts

    def tree_flatten(self) -> tuple[PyTree, None]:
        return (self.params, self.starts), None

    @classmethod
    def tree_unflatten(cls, _: None, children: PyTree) -> "WithStarts":
        return cls(*children)


@dataclasses.dataclass(unsafe_hash=True)
class ReusedStarts(Adapter):
    """The simulator `inner`, except that a reset picks one of the starts in its parameters."""

    inner: RewardSimulator

    def __post_init__(self) -> None:
        self.name, self.abilities = self.inner.name, self.inner.abilities

    def reset(self, key: Key, params: WithStarts) -> tuple[Observation, WorldState]:
        index = jax.random.randint(key, (), 0, len(jax.tree.leaves(params.starts)[0]))
        return jax.tree.map(
            lambda x: jax.lax.dynamic_index_in_dim(x, index, keepdims=False), params.starts
        )

    def step(
        self, key: Key, state: WorldState, action: jax.Array, params: WithStarts
    ) -> tuple[Observation, WorldState, ArrayLike]:
        return self.inner.step(key, state, action, params.params)

    def action_space(self, params: WithStarts) -> Space:
        return self.inner.action_space(params.params)

    def observation_space(self, params: WithStarts) -> Space | None:
        return self.inner.observation_space(params.params)

    def check(self, params: WithStarts) -> None:
        self.inner.check(params.params)

    def with_reward(self, params: WithStarts) -> tuple[RewardSimulator, EnvParams]:
        return self.inner, params.params


def reusing(simulator: RewardSimulator, params: EnvParams) -> tuple[Adapter, EnvParams]:
    """Returns a simulator that reuses its starts. With traced parameters, none can be drawn."""
    leaves, structure = jax.tree.flatten(params)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return simulator, params
    values = tuple(np.asarray(leaf).tobytes() for leaf in leaves)
    starts = _draw(simulator, _Hashed((structure, values), params))
    return ReusedStarts(simulator), WithStarts(params, starts)


@dataclasses.dataclass(frozen=True)
class _Hashed:
    content: object
    params: EnvParams = dataclasses.field(compare=False)


@functools.lru_cache(maxsize=2)
def _draw(simulator: RewardSimulator, given: _Hashed) -> PyTree:
    """The key is fixed, so every seed, and a run that resumes, gets the same starts."""

    @parallel.full_precision()
    def draw(params: EnvParams) -> PyTree:
        reset, key = jax.jit(lambda key: simulator.reset(key, params)), jax.random.key(0)
        size = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(jax.eval_shape(reset, key)))
        batches = int(np.clip(MOST_BYTES // size, FEWEST_STARTS, MOST_STARTS)) // BATCH
        # `batch_size=` would do this, but it fails on the empty arrays in MJX's states.
        found = jax.lax.map(jax.vmap(reset), jax.random.split(key, (batches, BATCH)))
        return jax.tree.map(lambda x: x.reshape(batches * BATCH, *x.shape[2:]), found)

    with jax.core.eval_context():  # The caller may be inside a user's `jit`.
        return jax.device_get(jax.jit(draw)(given.params))
