"""CSF (Zheng et al. 2025): successor features of Δφ, times z, with a contrastive φ."""

import flax.linen as nn
import jax

from ...agent import Agent
from .reward import Reward
from .sphere import Moves, SphereBaseline, contrastive_nats, direction, log_mean_exp

CONTRAST = 5.0


class Csf(SphereBaseline):
    def reward_module(self, agent: Agent) -> nn.Module:
        return CsfReward(Moves(self.settings.posterior.hidden), agent.skill_count)


class CsfReward(nn.Module):
    moves: Moves
    skill_count: int | None

    def __call__(self, context: jax.Array, outcomes: jax.Array, skill: jax.Array) -> Reward:
        heading = direction(skill, self.skill_count)
        moves = self.moves(outcomes, len(heading))
        contrast = CONTRAST * jax.vmap(lambda x: log_mean_exp(x, self.skill_count))(moves)
        nats = contrastive_nats(moves, heading, self.skill_count)
        return Reward(moves, heading, (contrast - moves @ heading).mean(), nats)
