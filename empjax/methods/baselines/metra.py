"""METRA (Park et al. 2024): Δφ · z, where φ may move by at most 1 in a step."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.lax import stop_gradient

from ...agent import Agent
from .reward import Reward
from .sphere import Moves, SphereBaseline, contrastive_nats, direction

SLACK, FIRST_MULTIPLIER = 1e-3, 30.0


class Metra(SphereBaseline):
    def reward_module(self, agent: Agent) -> nn.Module:
        return MetraReward(Moves(self.settings.posterior.hidden), agent.skill_count)


class MetraReward(nn.Module):
    moves: Moves
    skill_count: int | None

    @nn.compact
    def __call__(self, context: jax.Array, outcomes: jax.Array, skill: jax.Array) -> Reward:
        heading = direction(skill, self.skill_count)
        moves = self.moves(outcomes, len(heading))
        rewards, room = moves @ heading, jnp.minimum(SLACK, 1 - jnp.mean(moves**2, 1)).mean()
        log_multiplier = self.param("log_multiplier", lambda _: jnp.log(FIRST_MULTIPLIER))
        loss = -rewards.mean() - stop_gradient(jnp.exp(log_multiplier)) * room
        loss += log_multiplier * stop_gradient(room)
        nats = contrastive_nats(moves, heading, self.skill_count)
        return Reward(rewards[:, None], jnp.ones(1), loss, nats)
