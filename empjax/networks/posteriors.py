"""The posterior q(z | c0, o_n): a normalised density over skills."""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct

from ..envs.observations import Observations
from .keypoints import Keypoints
from .layers import Affine

SMALLEST_SCALE = 1e-4


def log_prior(skill_dim: int) -> float:
    """Returns log p(z) for z ~ U(−1, 1)^d."""
    return -skill_dim * math.log(2)


class Density(struct.PyTreeNode):
    """A mixture of the prior and K components, each a box blurred by a Gaussian.

    A Gaussian alone loses 0.18 nats a dimension where the truth is flat.

    Attributes:
        weights: (K + 1,), the prior's last.
        centres: (K, d).
        scales: (K, d), the s.d. of the blur.
        radii: (K, d), the boxes' half-widths in units of `scales`. None gives plain Gaussians.
        shears: (K, d, d), strictly lower triangular. Entry i is centred on
            centre_i + Σ_j shear_ij (z_j − centre_j), which correlates entries and keeps volume.
    """

    weights: jax.Array
    centres: jax.Array
    scales: jax.Array
    radii: jax.Array | None
    shears: jax.Array | None

    def log_prob(self, skill: jax.Array) -> jax.Array:
        offsets = skill[None] - self.centres
        if self.shears is not None:
            offsets -= sum(self.shears[..., j] * offsets[:, j, None] for j in range(len(skill)))
        distance = jnp.abs(offsets) / self.scales
        if self.radii is None:
            logs = -0.5 * distance**2 - jnp.log(self.scales * math.sqrt(2 * math.pi))
        else:
            near, far = (jax.lax.erfc((distance + s * self.radii) / math.sqrt(2)) for s in (-1, 1))
            logs = jnp.log(jnp.maximum(near - far, 1e-20) / (4 * self.radii * self.scales))
        prior = jnp.where(jnp.abs(skill).max() <= 1, log_prior(len(skill)), -jnp.inf)
        logs = jnp.append(logs.sum(1), prior)
        return jax.nn.logsumexp(logs + jnp.log(self.weights))

    def information(self, skill: jax.Array) -> jax.Array:
        """Returns log q(z) − log p(z), whose mean is the bound I^V."""
        return self.log_prob(skill) - log_prior(len(skill))

    def shifted(self, shift: jax.Array) -> "Density":
        """Moves the components, and leaves the prior."""
        return self.replace(centres=self.centres + shift[None])

    def mean(self) -> jax.Array:
        """Returns the mean of the components, leaving the prior out."""
        return (self.weights[:-1, None] * self.centres).sum(0) / self.weights[:-1].sum()

    def peak(self) -> jax.Array:
        """Returns the centre of the heaviest component. The mean may lie between two."""
        return self.centres[jnp.argmax(self.weights[:-1])]

    def sample(self, key: jax.Array) -> jax.Array:
        keys, (count, size) = jax.random.split(key, 3), self.centres.shape
        uniform = jax.random.uniform(keys[0], (size,), minval=-1)
        offsets = jnp.tile(jax.random.normal(keys[1], (size,)), (count, 1))
        offsets = self.scales * (
            offsets + (0 if self.radii is None else self.radii * uniform[None])
        )
        if self.shears is not None:
            offsets = jnp.linalg.solve(jnp.eye(size)[None] - self.shears, offsets[..., None])[
                ..., 0
            ]
        return jax.random.choice(
            keys[2], jnp.vstack([self.centres + offsets, uniform]), p=self.weights
        )


class Posterior(nn.Module):
    """An MLP from the context and the outcome to a `Density`.

    Attributes:
        skill_dim: d.
        hidden: The widths of the hidden layers.
        components: K.
        prior_weight: The weight of the prior, which bounds the cost of a surprise. It is fixed:
            a learned weight can go to 1 before the components have found the skills.
        flexible: Learns boxes and shears, as the evaluator does, in place of plain Gaussians.
        skip: Adds a linear path from the inputs.
        observations: If given, the outcome is a flat observation, whose images it reads itself.
        keypoints: The number of keypoints for each of those.
    """

    skill_dim: int
    hidden: tuple[int, ...]
    components: int = 1
    prior_weight: float = 0.0
    flexible: bool = False
    skip: bool = True
    observations: Observations | None = None
    keypoints: int = 0

    @nn.compact
    def __call__(self, context: jax.Array, outcome: jax.Array) -> Density:
        if self.observations:
            outcome = self.observations.embed(outcome, lambda _, x: Keypoints(self.keypoints)(x))
        x = inputs = jnp.concatenate([context, outcome])
        for width in self.hidden:
            x = nn.silu(Affine(width, gain=2.5)(x))
        count, size = self.components, self.skill_dim
        each = 1 + 2 * size + self.flexible * size * (size + 1)
        raw = Affine(count * each, gain=0)(x, *([inputs] if self.skip else [])).reshape(count, each)
        logits, centres, scales, rest = jnp.split(raw, [1, 1 + size, 1 + 2 * size], 1)
        # The components start at different widths and places, or they would never part.
        spread = jnp.linspace(0, 1, count)[:, None]
        scales = SMALLEST_SCALE + jnp.exp(jnp.minimum(2 * scales - 0.5 - spread, 1))
        radii = shears = None
        if self.flexible:
            radii = 0.1 + jnp.exp(jnp.minimum(2 * rest[:, :size], 6))
            shears = jnp.tril(rest[:, size:].reshape(count, size, size), -1)
        weights = jax.nn.softmax(logits[:, 0]) * (1 - self.prior_weight)
        weights = jnp.append(weights, self.prior_weight) + 1e-12
        return Density(weights, centres + 0.2 * spread, scales, radii, shears)


class OwnDensity(NamedTuple):
    """A user's distribution, mixed with the prior. Methods use it as they do a `Density`."""

    distribution: Any
    prior_weight: float
    shift: Any = 0.0

    def information(self, skill: jax.Array) -> jax.Array:
        own = self.distribution.log_prob(skill - self.shift) - log_prior(len(skill))
        weight = self.prior_weight + 1e-12
        return jnp.logaddexp(own + math.log1p(-weight), math.log(weight))

    def shifted(self, shift: jax.Array) -> "OwnDensity":
        return self._replace(shift=shift)

    def mean(self) -> jax.Array:
        return self.distribution.mean()


class OwnPosterior(nn.Module):
    """A user's module, which returns anything with `log_prob(skill)` and `mean()`."""

    module: nn.Module
    prior_weight: float

    def __call__(self, context: jax.Array, outcome: jax.Array) -> OwnDensity:
        return OwnDensity(self.module(context, outcome), self.prior_weight)
