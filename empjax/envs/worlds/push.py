"""A room with an object that the agent can move from nearby, seen as a picture."""

import jax
import jax.numpy as jnp
from flax import struct

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import images, rooms


@struct.dataclass
class State(rooms.State):
    box: jax.Array


class Push(rooms.GrayRoom):
    """Action (dx, dy, object_dx, object_dy)."""

    action_size = noise_size = 4
    ceiling, published = 11.9, 6.4

    def start(self, key: Key, params: EnvParams) -> WorldState:
        return State(jnp.int32(0), *jax.random.uniform(key, (2, 2), minval=-5, maxval=5))

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> WorldState:
        move, near = action + noise, jnp.abs(state.box - state.position) <= 2
        box = jnp.where(near[0] & near[1], jnp.clip(state.box + move[2:], -5, 5), state.box)
        return state.replace(position=jnp.clip(state.position + move[:2], -5, 5), box=box)

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return jnp.maximum(images.body(state.position), 0.5 * images.body(state.box))

    def position(self, state: WorldState) -> jax.Array:
        return jnp.stack([state.position, state.box], -2)

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"position": state.position, "object": state.box}
