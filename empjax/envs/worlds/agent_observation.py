"""Watch another agent find a goal, ignore a decoy, and pass through that goal."""

import jax
import jax.numpy as jnp
from flax import struct

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import base

WATCH, MOVE, SHORTEST_SHOW = 10, 8, 5


@struct.dataclass
class State:
    time: jax.Array
    position: jax.Array
    goal: jax.Array
    shown_steps: jax.Array
    decoy: jax.Array
    reached: jax.Array


def _at_goal(point: jax.Array, state: State) -> jax.Array:
    near = jnp.abs(point - state.goal) <= 1
    return near[0] & near[1]


class AgentObservation(base.World):
    """Observation (x, y, reached, other_x, other_y, other_reached); action (dx, dy)."""

    Params = base.CurriculumParams
    observation_scale = (4, 4, 1, 4, 4, 1)
    ceiling, published = 8.96, 5.7

    def lengths(self, params: EnvParams) -> tuple[int, int]:
        return WATCH, MOVE

    def start(self, key: Key, params: EnvParams) -> State:
        draws = jax.random.uniform(key, (3,))
        extra = jnp.where(params.curriculum, base.integer(draws[0], WATCH - SHORTEST_SHOW + 1), 0)
        goal, origin = base.signed(draws[1:], 1.5, 4.5), jnp.zeros(2)
        return State(jnp.int32(0), origin, goal, SHORTEST_SHOW + extra, origin, jnp.array(False))

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> State:
        # The agent and the decoy never move in the same step, so one draw serves both.
        wander = jax.lax.erf(noise / (base.NOISE * 2**0.5))  # U(−1, 1)²
        decoy = jnp.where(state.time > state.shown_steps, state.decoy + wander, 0)
        position = jnp.where(state.time > WATCH, state.position + action + noise, state.position)
        reached = state.reached | _at_goal(position, state)
        position = jnp.where((state.time == WATCH + MOVE) & ~reached, 0, position)
        return state.replace(position=position, decoy=decoy, reached=reached)

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        shown = state.time <= state.shown_steps
        guide = jnp.clip(state.goal, -state.time, state.time)
        other = jnp.where(shown, guide, jnp.where(state.time <= WATCH, state.decoy, 0))
        return base.vector(state.position, state.reached, other, shown & _at_goal(guide, state))

    def regions(self, state: WorldState) -> list[base.Region]:
        return [base.Region(state.goal - 1, state.goal + 1, goal=True)]

    def reachable(self, state: WorldState, params: EnvParams) -> list[base.Region]:
        def by_way_of_goal(steps: int) -> base.Region:
            low, high = jnp.maximum(state.goal - 1, -steps), jnp.minimum(state.goal + 1, steps)
            rest = jnp.where((low <= high).all(), MOVE - steps, -MOVE)
            return base.Region(low - rest, high + rest)

        return [by_way_of_goal(steps) for steps in range(1, MOVE + 1)]

    def arrived(self, state: WorldState, position: jax.Array, params: EnvParams) -> State:
        return super().arrived(state, position, params).replace(reached=jnp.array(True))

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"goal": state.goal}
