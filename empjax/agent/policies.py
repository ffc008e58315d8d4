"""The skill-conditioned policy π_θz, and the hypernetwork f_λ that writes its weights."""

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
    """

    size: int
    hidden: tuple[int, ...]
    skip: bool
    products: int

    @nn.compact
    def __call__(self, skill: jax.Array, features: jax.Array) -> jax.Array:
        inputs = jnp.concatenate(
            [skill, jnp.outer(skill, features[: self.products]).ravel(), features]
        )
        x = inputs
        for width in self.hidden:
            x = nn.relu(Affine(width)(x))
        if not self.skip:
            return Affine(self.size)(x)
        drive = SKIP_GAIN * Affine(self.size, gain=0)(inputs, *([x] if self.hidden else []))
        return drive + 0.5 * jnp.pad(skill, (0, self.size))[: self.size]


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
