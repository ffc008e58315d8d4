"""The skill-conditioned policy π_θz, and the hypernetwork f_λ that writes its weights."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..types import ArrayLike
from .layers import Affine, TanhMlp
from .skills import SkillSpace

# The linear path must grow to several times its inputs' scale, so its output is amplified.
SKIP_GAIN = 2.0
NEAR = 0.03  # Within this distance of a target, in units of z, the direction to it fades.


class Policy(nn.Module):
    """An MLP from the context and the skill to the raw action.

    Attributes:
        skills: The skill space. The policy gets a skill that it has embedded.
        size: The length of the raw action.
        hidden: The widths of the hidden layers.
        skip: Adds a linear path from the inputs. The skill's part starts as a multiple of the
            identity, so that the first skills differ and no dimension of z dies.
        products: The skill times each of the first `products` features is an input too, so that
            one observation entry can switch a skill on.
        clock: The linear path also gets the skill and the features times cos(π k · phase), for
            k = 1 … `clock`, so that its gains can change as the skill goes on. Entries of z past
            the action's size start on these, so that one action can serve several.
        discrete: The action is the index of the largest output. At the start, each action is a
            direction in the plane of z, and a skill takes the nearest one. The clock moves the
            point from which directions are measured, so that neighbouring skills differ by one
            action and end side by side.
        steered: The first two outputs are that point of the plane, and not scores of actions.
    """

    skills: SkillSpace
    size: int
    hidden: tuple[int, ...]
    skip: bool
    products: int
    clock: int
    discrete: bool
    steered: bool = False

    @nn.compact
    def __call__(self, skill: jax.Array, features: jax.Array, phase: ArrayLike) -> jax.Array:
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
        return raw_action + 0.5 * self._start(self.skills.point(skill), waves)

    def _start(self, skill: jax.Array, waves: jax.Array) -> jax.Array:
        """Returns the fixed part of the linear path."""
        count = min(2, max(1, self.size - 1)) if self.discrete else self.size
        rows = jnp.pad(skill, (0, len(waves) * count))[: len(waves) * count].reshape(-1, count)
        point = (waves[:, None] * rows).sum(0)
        if not self.discrete:
            return point
        point += waves[1:2].sum()
        if self.steered:
            return jnp.pad(point, (0, self.size - 2))
        return point @ directions(self.size)[:count]


class AimingPolicy(nn.Module):
    """A policy that sees the skill only as the way to its target, and has no clock.

    A skill that starts anew at every step then acts just as one skill with the same target does.
    """

    size: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, error: jax.Array, features: jax.Array, phase: ArrayLike) -> jax.Array:
        return TanhMlp(self.size, self.hidden)(aiming_inputs(features, error))


def aiming_inputs(features: jax.Array, error: jax.Array) -> jax.Array:
    """Returns the features, twice the direction of `error`, and its length."""
    distance = jnp.sqrt(jnp.sum(error**2, keepdims=True) + 1e-12)
    return jnp.clip(jnp.concatenate([features, 2 * error / (distance + NEAR), distance]), -5, 5)


def directions(actions: int) -> np.ndarray:
    """Returns (2, actions): the direction in the plane that stands for each discrete action."""
    angles = 2 * np.pi * (np.arange(actions) + (actions > 2) / 2) / actions
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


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
