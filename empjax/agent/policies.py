"""The skill-conditioned policy π_θz, and the hypernetwork f_λ that writes its weights."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..layers import Affine

SKIP_GAIN = (
    2.0  # The linear path must grow to several times its inputs' scale, so it learns faster.
)


class Policy(nn.Module):
    """An MLP from the context and the skill to the drive.

    Attributes:
        size: The length of the drive.
        hidden: The widths of the hidden layers.
        skip: Adds a linear path from the inputs. The skill's part starts as a multiple of the
            identity, so that the first skills differ and no dimension of z dies.
        products: The skill times each of the first `products` features is an input too, so that
            one observation entry can switch a skill on.
        clock: The linear path also gets the skill and the features times cos(π k · phase), for
            k = 1 … `clock`, so that its gains can change as the skill goes on. Entries of z past
            the drive's length start on these, so that one action can serve several.
    """

    size: int
    hidden: tuple[int, ...]
    skip: bool
    products: int
    clock: int

    @nn.compact
    def __call__(self, skill: jax.Array, features: jax.Array, phase: Any) -> jax.Array:
        inputs = jnp.concatenate(
            [skill, jnp.outer(skill, features[: self.products]).ravel(), features]
        )
        x, timed, waves = inputs, [], jnp.ones(1)
        if self.clock:
            waves = jnp.cos(jnp.pi * phase * jnp.arange(1 + self.clock))
            x = jnp.concatenate([inputs, waves[1:]])
            timed = [jnp.outer(waves[1:], jnp.concatenate([skill, features, jnp.ones(1)])).ravel()]
        for width in self.hidden:
            x = nn.relu(Affine(width)(x))
        if not self.skip:
            return Affine(self.size)(x)
        drive = SKIP_GAIN * Affine(self.size, gain=0)(
            inputs, *timed, *([x] if self.hidden else [])
        )
        rows = jnp.pad(skill, (0, len(waves) * self.size))[: len(waves) * self.size]
        return drive + 0.5 * (waves[:, None] * rows.reshape(len(waves), -1)).sum(0)


class Hypernetwork(nn.Module):
    """A correction to a vector of weights, as a function of `x`. It starts at zero.

    Returns the correction, and the hidden features in which it is linear.
    """

    size: int
    hidden: tuple[int, ...]
    gain: float

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        for width in self.hidden:
            x = jnp.tanh(Affine(width)(x))
        return self.gain * Affine(self.size, gain=0)(x), x
