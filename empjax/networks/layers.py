"""The affine layer that the networks here are made of, and an MLP of it."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp


class Affine(nn.Module):
    """x ↦ x W + b, with b stored as the last row of W, so the optimiser rotates them together.

    Attributes:
        size: The number of outputs.
        gain: The s.d. of an output at the start, for inputs of s.d. 1.
    """

    size: int
    gain: float = 1.0

    @nn.compact
    def __call__(self, *inputs: jax.Array) -> jax.Array:
        x = jnp.concatenate([*inputs, jnp.ones(1)])
        return x @ self.param("kernel", self._start, (len(x), self.size))

    def _start(self, key: jax.Array, shape: tuple[int, int]) -> jax.Array:
        if not self.gain:
            return jnp.zeros(shape)
        return jax.random.normal(key, shape) * self.gain / shape[0] ** 0.5


class Mlp(nn.Module):
    """ReLU layers of widths `hidden`, and a linear one that starts small."""

    size: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, *inputs: jax.Array) -> jax.Array:
        x = jnp.concatenate(inputs)
        for width in self.hidden:
            x = nn.relu(Affine(width, gain=1.5)(x))
        return Affine(self.size, gain=0.1)(x)


class TanhMlp(nn.Module):
    """tanh layers of widths `hidden`, and a linear one that starts near 0."""

    size: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        for width in self.hidden:
            x = jnp.tanh(Affine(width, gain=0.5)(x))
        return Affine(self.size, gain=0.05)(x)


def at_each_step(call: Callable[[Any, jax.Array], Any]) -> Any:
    """Maps `call(module, x)` over the rows of x, with the same weights for each."""
    return nn.vmap(call, variable_axes={"params": None}, split_rngs={"params": False})
