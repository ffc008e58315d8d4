"""The members' posteriors q_i(z | c0, δ, o_n).

Each kind has `init`, for one member's weights, and `information`, which is log q_i − log p. `trunk`
is the weights of the posterior that all members share, fitted to unperturbed rollouts. `read` is
what an MLP reads of its parameter.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...agent.rollout import Ending
from ...types import Key, Params


class Loose:
    """The ablation: the trunk alone, which is not told δ."""

    uses_trunk = True

    def __init__(self, module: nn.Module):
        self.module = module

    def init(self, key: Key, blank: Ending) -> Params:
        return {}

    def information(
        self, trunk: Params, own: Params, ending: Ending, delta: jax.Array, read: jax.Array
    ) -> jax.Array:
        return self.module.apply(trunk, ending.context, ending.outcome).information(ending.skill)


class Heads(Loose):
    """The trunk's components, shifted by δ times a member's linear function of c0 and their mean.

    The shift starts at zero. Random weights on δ would add more noise than there is signal.
    """

    def init(self, key: Key, blank: Ending) -> Params:
        size = self.module.skills.size
        return jnp.zeros((1 + size + len(blank.context), size))

    def information(
        self, trunk: Params, own: Params, ending: Ending, delta: jax.Array, read: jax.Array
    ) -> jax.Array:
        density = self.module.apply(trunk, ending.context, ending.outcome)
        shift = delta * (jnp.concatenate([jnp.ones(1), density.mean(), ending.context]) @ own)
        return density.shifted(shift).information(ending.skill)


class Separate(Loose):
    """As published: no trunk, and an MLP for each member."""

    uses_trunk = False

    def init(self, key: Key, blank: Ending) -> Params:
        return self.module.init(key, jnp.append(blank.context, 0), blank.outcome)

    def information(
        self, trunk: Params, own: Params, ending: Ending, delta: jax.Array, read: jax.Array
    ) -> jax.Array:
        density = self.module.apply(own, jnp.append(ending.context, read), ending.outcome)
        return density.information(ending.skill)


class OfValue(Separate):
    """An MLP that reads its parameter's value, by a gain that starts at zero.

    Random weights on the value would add more noise than there is signal.
    """

    def init(self, key: Key, blank: Ending) -> Params:
        return {"mlp": super().init(key, blank), "gain": jnp.zeros(())}

    def information(
        self, trunk: Params, own: Params, ending: Ending, delta: jax.Array, read: jax.Array
    ) -> jax.Array:
        return super().information(trunk, own["mlp"], ending, delta, own["gain"] * read)


POSTERIORS = {"loose": Loose, "heads": Heads, "whole": Separate}
