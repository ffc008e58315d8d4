"""VIC (Gregor et al. 2016): log q(z | c0, o_n) − log p(z) at the last step, and 0 before."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...agent import Agent
from .baseline import Baseline
from .reward import Reward


class Vic(Baseline):
    def reward_module(self, agent: Agent) -> nn.Module:
        return VicReward(self.posterior(agent))


class VicReward(nn.Module):
    posterior: nn.Module

    def __call__(self, context: jax.Array, outcomes: jax.Array, skill: jax.Array) -> Reward:
        nats = self.posterior(context, outcomes[-1]).information(skill)
        features = jnp.zeros((len(outcomes) - 1, 1)).at[-1].set(nats)
        return Reward(features, jnp.ones(1), -nats, nats)
