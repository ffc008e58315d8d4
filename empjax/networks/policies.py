"""The skill-conditioned policy π_θz, and the hypernetwork f_λ that writes its weights."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from .layers import Affine

SKIP_GAIN = (
    2.0  # The linear path must grow to several times its inputs' scale, so it learns faster.
)


class Policy(nn.Module):
    """An MLP from the context and the skill to the raw_action.

    Attributes:
        size: The length of the raw_action.
        hidden: The widths of the hidden layers.
        skip: Adds a linear path from the inputs. The skill's part starts as a multiple of the
            identity, so that the first skills differ and no dimension of z dies.
        products: The skill times each of the first `products` features is an input too, so that
            one observation entry can switch a skill on.
        clock: The linear path also gets the skill and the features times cos(π k · phase), for
            k = 1 … `clock`, so that its gains can change as the skill goes on. Entries of z past
            the raw_action's length start on these, so that one action can serve several.
        discrete: The largest entry of the raw_action is the action. The entries then start as points
            on a circle of z, so that each is some skill's choice. The clock sweeps the circle's
            centre across the skills, so that neighbours differ by one action and end side by side.
    """

    size: int
    hidden: tuple[int, ...]
    skip: bool
    products: int
    clock: int
    discrete: bool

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
        raw_action = SKIP_GAIN * Affine(self.size, gain=0)(
            inputs, *timed, *([x] if self.hidden else [])
        )
        return raw_action + 0.5 * self._start(skill, waves)

    def _start(self, skill: jax.Array, waves: jax.Array) -> jax.Array:
        """Returns the fixed part of the linear path."""
        count = min(2, max(1, self.size - 1)) if self.discrete else self.size
        rows = jnp.pad(skill, (0, len(waves) * count))[: len(waves) * count].reshape(-1, count)
        point = (waves[:, None] * rows).sum(0)
        if not self.discrete:
            return point
        angles = 2 * np.pi * (np.arange(self.size) + (count - 1) / 2) / self.size
        axes = np.array([np.cos(angles), np.sin(angles)], np.float32)[:count]
        return (point + waves[1:2].sum()) @ axes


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
