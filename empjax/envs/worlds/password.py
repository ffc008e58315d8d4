"""Watch a password, repeat it, and only then move."""

import jax
import jax.numpy as jnp
from flax import struct

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import base


@struct.dataclass
class Params(base.CurriculumParams):
    bits: int = struct.field(pytree_node=False, default=4)


@struct.dataclass
class State:
    time: jax.Array
    position: jax.Array
    password: jax.Array
    helped: jax.Array  # The curriculum gives this many entries for free.
    correct: jax.Array  # No entry so far was wrong.


def _bit(state: State, number: jax.Array) -> jax.Array:
    """Returns bit `number`, counted from 1, or 0 if there is none."""
    return jnp.where(jnp.arange(1, len(state.password) + 1) == number, state.password, 0).sum()


class Password(base.World):
    """Observation (x, y, bit, verdict, hint); action (dx, dy, entry)."""

    Params = Params
    action_size = 3
    observation_scale = (4, 4, 1, 1, 1)
    ceiling, published = 8.36, 7.0

    def lengths(self, params: EnvParams) -> tuple[int, int]:
        return params.bits, params.bits + 4

    def start(self, key: Key, params: EnvParams) -> State:
        draws = jax.random.uniform(key, (params.bits + 1,))
        helped = jnp.where(params.curriculum, base.integer(draws[0], params.bits), 0)
        password = base.signed(draws[1:], 0.25, 1)
        return State(jnp.int32(0), jnp.zeros(2), password, helped, jnp.array(True))

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> State:
        entry = state.time - params.bits
        judged = (entry > state.helped) & (entry <= params.bits)
        correct = state.correct & (~judged | (action[2] * _bit(state, entry) > 0))
        free = correct & (entry > params.bits)
        position = jnp.where(free, state.position + action[:2] + noise, state.position)
        return state.replace(position=position, correct=correct)

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        entry = state.time - params.bits
        verdict = jnp.where(entry >= params.bits, jnp.where(state.correct, 1, -1), 0)
        hint = jnp.where((entry >= 1) & (entry <= state.helped), _bit(state, entry + 1), 0)
        return base.vector(state.position, _bit(state, state.time), verdict, hint)

    def regions(self, state: WorldState) -> list[base.Region]:
        return [base.Region((-0.2, -0.2), (0.2, 0.2), goal=True)]

    def reachable(self, state: WorldState, params: EnvParams) -> list[base.Region]:
        return [base.Region((-4, -4), (4, 4))]

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"password": jnp.sign(state.password)}
