"""See a cue, wait, and turn the way that it said."""

import jax
import jax.numpy as jnp
from flax import struct

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import base

JUNCTION, END, HALF_WIDTH, DEPTH = 3.5, 7.5, 0.1, 5.0


@struct.dataclass
class Params(base.CurriculumParams):
    wait: int = struct.field(pytree_node=False, default=15)


@struct.dataclass
class State:
    time: jax.Array
    position: jax.Array
    side: jax.Array
    cue_steps: jax.Array
    inside: jax.Array  # In the large hall.
    stuck: jax.Array


class TMaze(base.World):
    """Observation (x, y, cue, part); action (dx, dy)."""

    Params = Params
    observation_scale = (4, 4, 1, 2)
    ceiling, published = 7.35, 5.4

    def lengths(self, params: EnvParams) -> tuple[int, int]:
        return 1 + params.wait, 8

    def start(self, key: Key, params: EnvParams) -> State:
        side, length = jax.random.uniform(key, (2,))
        cue_steps = 1 + jnp.where(params.curriculum, base.integer(length, 1 + params.wait), 0)
        no = jnp.array(False)
        return State(jnp.int32(0), jnp.zeros(2), base.signed(side, 1, 1), cue_steps, no, no)

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> State:
        x, y = state.position + action
        moves = (state.time > 1 + params.wait) & ~state.stuck
        turns = moves & ~state.inside & (x >= JUNCTION) & (jnp.abs(y) > 0.5)
        inside = state.inside | (turns & (y * state.side > 0))
        crashes = turns & ~inside
        x = jnp.clip(x, jnp.where(inside, JUNCTION, 0), END)
        y = state.side * jnp.clip(y * state.side, -HALF_WIDTH, jnp.where(inside, DEPTH, HALF_WIDTH))
        moved = jnp.where(crashes, state.position, jnp.stack([x, y])) + noise
        position = jnp.where(moves, moved, state.position)
        return state.replace(position=position, inside=inside, stuck=state.stuck | crashes)

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        cue = jnp.where((state.time >= 1) & (state.time <= state.cue_steps), state.side, 0)
        part = jnp.where(state.inside, 2, state.position[0] >= JUNCTION)
        return base.vector(state.position, cue, part)

    def regions(self, state: WorldState) -> list[base.Region]:
        thin = base.Region((0, -HALF_WIDTH), (END, HALF_WIDTH))
        return [thin, base.Region((JUNCTION, 0), (END, DEPTH * state.side))]

    def reachable(self, state: WorldState, params: EnvParams) -> list[base.Region]:
        low, high = jnp.sort(state.side * jnp.array([-HALF_WIDTH, DEPTH]))
        return [self.regions(state)[0], base.Region((JUNCTION, low), (END, high))]

    def arrived(self, state: WorldState, position: jax.Array, params: EnvParams) -> State:
        inside = position[1] * state.side > HALF_WIDTH
        return super().arrived(state, position, params).replace(inside=inside)

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"cue": state.side[None]}
