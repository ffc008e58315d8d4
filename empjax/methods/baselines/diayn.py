"""DIAYN (Eysenbach et al. 2019): log q(z | o_t) − log p(z) at every step."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...agent import Agent
from ...networks.layers import at_each_step
from .baseline import Baseline
from .reward import Reward


class Diayn(Baseline):
    def reward_module(self, agent: Agent) -> nn.Module:
        return DiaynReward(self.posterior(agent))


class DiaynReward(nn.Module):
    posterior: nn.Module

    def __call__(self, context: jax.Array, outcomes: jax.Array, skill: jax.Array) -> Reward:
        def information(posterior: nn.Module, outcome: jax.Array) -> jax.Array:
            return posterior(jnp.zeros_like(context), outcome).information(skill)

        nats = at_each_step(information)(self.posterior, outcomes[1:])
        return Reward(nats[:, None], jnp.ones(1), -nats.mean(), nats[-1])
