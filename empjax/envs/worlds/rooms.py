"""An open room, seen as a position or as a picture, with and without distracting noise."""

import jax
import jax.numpy as jnp
from flax import struct

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import base, images


@struct.dataclass
class State:
    time: jax.Array
    position: jax.Array


class Room(base.World):
    """Observation (x, y); action (dx, dy)."""

    observation_scale: ArrayLike = (5, 5)
    ceiling, published = 8.61, 8.0

    def lengths(self, params: EnvParams) -> tuple[int, int]:
        return 0, 7

    def start(self, key: Key, params: EnvParams) -> WorldState:
        return State(jnp.int32(0), jax.random.uniform(key, (2,), minval=-5, maxval=5))

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> WorldState:
        return state.replace(position=jnp.clip(state.position + action, -5, 5) + noise)

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return state.position

    def regions(self, state: WorldState) -> list[base.Region]:
        return [base.Region((-5, -5), (5, 5))]

    def reachable(self, state: WorldState, params: EnvParams) -> list[base.Region]:
        low, high = (state.position + sign * self.lengths(params)[1] for sign in (-1, 1))
        return [
            base.Region(
                jnp.maximum(jnp.array(floor.low), low), jnp.minimum(jnp.array(floor.high), high)
            )
            for floor in self.regions(state)
        ]

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"position": state.position}


class NoisyRoom(Room):
    """Observation (x, y, u, v), where u and v are noise."""

    observation_scale = (5, 5, 1, 1)
    published = 7.6

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return base.vector(state.position, jax.random.uniform(key, (2,), minval=-1))

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        return {"position": state.position, "noise": observation[2:]}


class GrayRoom(images.Pictured, Room):
    """A white agent on a black floor."""

    ceiling, published = 6.61, 5.7

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return images.body(state.position)


class NoisyGrayRoom(GrayRoom):
    """A white agent on a floor of random greys."""

    published = 4.7

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return jnp.maximum(images.body(state.position), 0.5 * images.uniform_pixels(key))

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        floor = jnp.where(observation < 1, observation, 0.25)
        quarters = floor.reshape(2, images.SIZE // 2, 2, -1).mean((1, 3)).ravel()
        return {"position": state.position, "noise": quarters}
