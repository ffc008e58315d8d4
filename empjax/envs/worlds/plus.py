"""Two halls that cross, seen as a picture."""

import jax
import jax.numpy as jnp
import numpy as np

from ...types import ArrayLike, EnvParams, Key, WorldState
from . import base, images, rooms

HALF_WIDTH = 1.5
_OUTSIDE = abs(np.indices(images.SHAPE)[:2] - 15.5) > 6  # Outside rows, or columns, 10 to 21.
WALLS = np.float32(0.5) * _OUTSIDE.all(0)


class Plus(rooms.GrayRoom):
    """Action (dx, dy). x moves first, then y."""

    ceiling, published = 6.15, 4.5

    def start(self, key: Key, params: EnvParams) -> WorldState:
        # The union is one whole hall (10 long) and the two arms of the other (3.5 each).
        which, along, across = jax.random.uniform(key, (3,))
        across = HALF_WIDTH * (2 * across - 1)
        hall = jnp.stack([10 * along - 5, across])
        arm = jnp.stack([across, base.signed(along, HALF_WIDTH, 5)])
        return rooms.State(jnp.int32(0), jnp.where(which < 10 / 17, hall, arm))

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> WorldState:
        def slide(target: jax.Array, other: jax.Array) -> jax.Array:
            limit = jnp.where(jnp.abs(other) <= HALF_WIDTH, 5, HALF_WIDTH)
            return jnp.clip(target, -limit, limit)

        target = state.position + action + noise
        x = slide(target[0], state.position[1])
        return state.replace(position=jnp.stack([x, slide(target[1], x)]))

    def observe(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> jax.Array:
        return jnp.maximum(images.body(state.position), WALLS)

    def regions(self, state: WorldState) -> list[base.Region]:
        corners = np.array([[5, HALF_WIDTH], [HALF_WIDTH, 5]])
        return [base.Region(-corner, corner) for corner in corners]
