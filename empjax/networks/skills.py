"""Skill spaces: the prior over skills, how a policy reads one, and the posterior's output."""

import dataclasses
import math
from typing import Protocol

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from ..envs.observations import one_sample
from ..errors import EmpjaxError
from ..types import ArrayLike, Key

SMALLEST_SCALE = 1e-4
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


class Density(Protocol):
    """q(z | c0, o_n), for one context and outcome."""

    def log_prob(self, skill: jax.Array) -> jax.Array:
        """Returns log q(z)."""

    def information(self, skill: jax.Array) -> jax.Array:
        """Returns log q(z) − log p(z), whose mean is the bound I^V."""

    def peak(self) -> jax.Array:
        """Returns the likeliest skill."""

    def mean(self) -> jax.Array:
        """Returns the mean of the embedded skill."""

    def shifted(self, shift: jax.Array) -> "Density":
        """Returns the density moved by `shift`, which has the size of an embedded skill."""

    def sample(self, key: Key) -> jax.Array:
        """Draws a skill."""


class SkillSpace(Protocol):
    """A set of skills with a fixed prior p(z).

    >>> skills = UniformSkills(2)
    >>> skill = skills.sample(jax.random.key(0))
    >>> skills.embed(skill).shape, round(float(skills.log_prob(skill)), 3)
    ((2,), -1.386)
    """

    @property
    def size(self) -> int:
        """The length of an embedded skill."""

    def sample(self, key: Key) -> jax.Array:
        """Draws a skill from the prior."""

    def blank(self) -> jax.Array:
        """Returns some skill, for its shape and type."""

    def log_prob(self, skill: jax.Array) -> jax.Array:
        """Returns log p(z)."""

    def checked(self, skill: ArrayLike) -> jax.Array:
        """Returns a skill that a user gave as an array, or raises an error."""

    def embed(self, skill: jax.Array) -> jax.Array:
        """Returns the vector that a policy reads."""

    def point(self, embedded: jax.Array) -> jax.Array:
        """Returns a skill's place in [−1, 1]^d, which sets how it acts before training."""

    def head_size(self, components: int, flexible: bool) -> int:
        """Returns the number of a posterior's outputs."""

    def head(
        self, outputs: jax.Array, components: int, flexible: bool, prior_weight: ArrayLike
    ) -> Density:
        """Returns the density that a posterior's `outputs` describe, mixed with the prior."""


@dataclasses.dataclass(frozen=True)
class UniformSkills:
    """z ~ U(−1, 1)^size, as in the papers."""

    size: int

    def sample(self, key: Key) -> jax.Array:
        return jax.random.uniform(key, (self.size,), minval=-1)

    def blank(self) -> jax.Array:
        return jnp.zeros(self.size)

    def log_prob(self, skill: jax.Array) -> jax.Array:
        return jnp.where(jnp.abs(skill).max() <= 1, _log_uniform(skill), -jnp.inf)

    def checked(self, skill: ArrayLike) -> jax.Array:
        return one_sample("skill", skill, (self.size,))

    def embed(self, skill: jax.Array) -> jax.Array:
        return skill

    def point(self, embedded: jax.Array) -> jax.Array:
        return embedded

    def head_size(self, components: int, flexible: bool) -> int:
        return components * (1 + 2 * self.size + flexible * self.size * (self.size + 1))

    def head(
        self, outputs: jax.Array, components: int, flexible: bool, prior_weight: ArrayLike
    ) -> "BoxMixture":
        chex.assert_shape(outputs, (self.head_size(components, flexible),))
        size, rows = self.size, outputs.reshape(components, -1)
        logits, centres, scales, rest = jnp.split(rows, [1, 1 + size, 1 + 2 * size], 1)
        # The components start at different widths and places, or they would never part.
        spread = jnp.linspace(0, 1, components)[:, None]
        scales = SMALLEST_SCALE + jnp.exp(jnp.minimum(2 * scales - 0.5 - spread, 1))
        radii = shears = None
        if flexible:
            radii = 0.1 + jnp.exp(jnp.minimum(2 * rest[:, :size], 6))
            shears = jnp.tril(rest[:, size:].reshape(components, size, size), -1)
        weights = jax.nn.softmax(logits[:, 0]) * (1 - prior_weight)
        weights = jnp.append(weights, prior_weight) + 1e-12
        return BoxMixture(weights, centres + 0.2 * spread, scales, radii, shears)


@dataclasses.dataclass(frozen=True)
class DiscreteSkills:
    """z is uniform over the integers below `size`, and a policy reads it as a one-hot vector.

    >>> DiscreteSkills(3).embed(jnp.int32(1)).tolist()
    [0.0, 1.0, 0.0]
    """

    size: int

    def sample(self, key: Key) -> jax.Array:
        return jax.random.randint(key, (), 0, self.size, jnp.int32)

    def blank(self) -> jax.Array:
        return jnp.int32(0)

    def log_prob(self, skill: jax.Array) -> jax.Array:
        return jnp.where((skill >= 0) & (skill < self.size), -math.log(self.size), -jnp.inf)

    def checked(self, skill: ArrayLike) -> jax.Array:
        traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(skill))
        found = jnp.asarray(skill) if traced else np.asarray(skill)
        if found.shape or found.dtype.kind not in "iu" or not (traced or 0 <= found < self.size):
            given = f"{found.dtype} of shape {found.shape}" if traced else f"{skill!r:.80}"
            raise EmpjaxError(
                f"This agent has {self.size} discrete skills. Give one integer from 0 to "
                f"{self.size - 1}, not {given}. For a batch, use jax.vmap."
            )
        return jnp.asarray(found, jnp.int32)

    def embed(self, skill: jax.Array) -> jax.Array:
        return jax.nn.one_hot(skill, self.size)

    def point(self, embedded: jax.Array) -> jax.Array:
        """The skills lie on a Fibonacci lattice, which covers the square evenly for any number."""
        steps = np.arange(self.size) + 0.5
        lattice = np.column_stack([steps / self.size, steps * GOLDEN_RATIO % 1])
        return embedded @ (2 * lattice - 1).astype(np.float32)

    def head_size(self, components: int, flexible: bool) -> int:
        return self.size

    def head(
        self, outputs: jax.Array, components: int, flexible: bool, prior_weight: ArrayLike
    ) -> "Categorical":
        chex.assert_shape(outputs, (self.size,))
        return Categorical(outputs, prior_weight)


class Categorical(struct.PyTreeNode):
    """A softmax of `logits`, mixed with `prior_weight` of the uniform prior."""

    logits: jax.Array
    prior_weight: ArrayLike

    def log_probs(self) -> jax.Array:
        own = jax.nn.log_softmax(self.logits) + jnp.log1p(-self.prior_weight)
        return jnp.logaddexp(own, jnp.log((self.prior_weight + 1e-12) / len(self.logits)))

    def log_prob(self, skill: jax.Array) -> jax.Array:
        return self.log_probs() @ jax.nn.one_hot(skill, len(self.logits))

    def information(self, skill: jax.Array) -> jax.Array:
        return self.log_prob(skill) + math.log(len(self.logits))

    def shifted(self, shift: jax.Array) -> "Categorical":
        return self.replace(logits=self.logits + shift)

    def mean(self) -> jax.Array:
        return jax.nn.softmax(self.logits)

    def peak(self) -> jax.Array:
        return jnp.argmax(self.logits).astype(jnp.int32)

    def sample(self, key: Key) -> jax.Array:
        return jax.random.categorical(key, self.log_probs()).astype(jnp.int32)


class BoxMixture(struct.PyTreeNode):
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
        logs = jnp.append(logs.sum(1), UniformSkills(len(skill)).log_prob(skill))
        return jax.nn.logsumexp(logs + jnp.log(self.weights))

    def information(self, skill: jax.Array) -> jax.Array:
        return self.log_prob(skill) - _log_uniform(skill)

    def shifted(self, shift: jax.Array) -> "BoxMixture":
        """Moves the components, and leaves the prior."""
        return self.replace(centres=self.centres + shift[None])

    def mean(self) -> jax.Array:
        """Returns the mean of the components, leaving the prior out."""
        return (self.weights[:-1, None] * self.centres).sum(0) / self.weights[:-1].sum()

    def peak(self) -> jax.Array:
        """Returns the centre of the heaviest component. The mean may lie between two."""
        return jnp.clip(self.centres[jnp.argmax(self.weights[:-1])], -1, 1)

    def sample(self, key: Key) -> jax.Array:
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


def _log_uniform(skill: jax.Array) -> float:
    return -len(skill) * math.log(2)
