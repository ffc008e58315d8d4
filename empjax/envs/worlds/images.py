"""How the image worlds are drawn: [row, column, 0], with the row from y and the column from x."""

import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from ...types import ArrayLike, EnvParams, Key

SIZE, BODY = 32, 3
SHAPE = (SIZE, SIZE, 1)


class Pictured:
    """Makes a world's observations images with pixels in [0, 1]."""

    observation_centre: ArrayLike = 0.5
    observation_scale: ArrayLike = 0.5

    def observation_space(self, params: EnvParams = None) -> spaces.Box:
        return spaces.Box(0.0, 1.0, SHAPE)


def body(position: jax.Array) -> jax.Array:
    """Returns an image that is 1 on the 3 × 3 block of a body, and 0 elsewhere."""
    cell = jnp.clip(jnp.round((position + 5) * 2.9), 0, SIZE - BODY)
    rows, columns = np.indices(SHAPE, np.float32)[:2] - 1
    return ((jnp.abs(columns - cell[0]) <= 1) & (jnp.abs(rows - cell[1]) <= 1)).astype(jnp.float32)


def uniform_pixels(key: Key) -> jax.Array:
    """Returns an image of U(0, 1) pixels.

    `jax.random.uniform` would cost several times the rest of a step. So only two words come from
    the key, and each pixel is their hash with its index, by two rounds of MurmurHash3's finaliser.
    """
    x = jnp.arange(SIZE * SIZE, dtype=jnp.uint32).reshape(SHAPE)
    for word in jax.random.bits(key, (2,)):
        x += word
        x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
        x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return (x >> 8).astype(jnp.int32) / np.float32(2**24)
