"""CSF (Zheng et al. 2025): successor features of Δφ, times z, with a contrastive φ."""

import flax.linen as nn
import jax

from ...agent import Agent
from .reward import Reward
from .sphere import Moves, SphereBaseline, contrastive_nats, direction, log_mean_exp

CONTRAST = 5.0


class Csf(SphereBaseline):
    def reward_module(self, agent: Agent) -> nn.Module:
        return CsfReward(Moves(self.settings.posterior.hidden))


class CsfReward(nn.Module):
    moves: Moves

    def __call__(self, context: jax.Array, outcomes: jax.Array, skill: jax.Array) -> Reward:
        heading = direction(skill)
        moves = self.moves(outcomes, len(heading))
        loss = CONTRAST * jax.vmap(log_mean_exp)(moves) - moves @ heading
        return Reward(moves, heading, loss.mean(), contrastive_nats(moves, heading))
