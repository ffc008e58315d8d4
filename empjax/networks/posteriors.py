"""The posterior q(z | c0, o_n), which names the skill from the context and the outcome."""

from typing import Any, NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from ..envs.observations import Observations
from ..types import ArrayLike
from .embedders import Embedder
from .layers import Affine
from .skills import Density, SkillSpace


class Posterior(nn.Module):
    """An MLP from the context and the outcome to a normalised density over skills.

    Attributes:
        skills: The skill space, which gives the form of the density.
        hidden: The widths of the hidden layers.
        components: The number of components in the density.
        prior_weight: The weight of the prior in it, which bounds the cost of a surprise. It is
            fixed, because a learned weight can go to 1 before the components have found the skills.
        flexible: Learns sheared boxes, as the evaluator does, in place of plain Gaussians.
        skip: Adds a linear path from the inputs.
        observations: If given, the outcome is a flat observation whose images are still pixels.
        embedder: Reads those images, with weights that belong to this posterior.
    """

    skills: SkillSpace
    hidden: tuple[int, ...]
    components: int = 1
    prior_weight: ArrayLike = 0.0
    flexible: bool = False
    skip: bool = True
    observations: Observations | None = None
    embedder: Embedder | None = None

    @nn.compact
    def __call__(self, context: jax.Array, outcome: jax.Array) -> Density:
        chex.assert_rank((context, outcome), 1)
        if self.observations and (embedder := self.embedder):
            outcome = self.observations.embed(outcome, lambda _, image: embedder.module()(image))
        x = inputs = jnp.concatenate([context, outcome])
        for width in self.hidden:
            x = nn.silu(Affine(width, gain=2.5)(x))
        size = self.skills.head_size(self.components, self.flexible)
        outputs = Affine(size, gain=0)(x, *([inputs] if self.skip else []))
        return self.skills.head(outputs, self.components, self.flexible, self.prior_weight)


class OwnDensity(NamedTuple):
    """A user's distribution, mixed with the prior. It has what methods need of a `Density`."""

    distribution: Any
    skills: SkillSpace
    prior_weight: ArrayLike
    shift: ArrayLike = 0

    def information(self, skill: jax.Array) -> jax.Array:
        own = self.distribution.log_prob(skill - self.shift) - self.skills.log_prob(skill)
        weight = self.prior_weight + 1e-12
        return jnp.logaddexp(own + jnp.log1p(-weight), jnp.log(weight))

    def shifted(self, shift: jax.Array) -> "OwnDensity":
        return self._replace(shift=shift)

    def mean(self) -> jax.Array:
        return self.distribution.mean()


class OwnPosterior(nn.Module):
    """Wraps a user's module, which returns anything with `log_prob(skill)` and `mean()`."""

    module: nn.Module
    skills: SkillSpace
    prior_weight: ArrayLike

    def __call__(self, context: jax.Array, outcome: jax.Array) -> OwnDensity:
        return OwnDensity(self.module(context, outcome), self.skills, self.prior_weight)
