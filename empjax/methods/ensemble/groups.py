"""The two groups of parameters in Algorithm 1: what a member perturbs, and the group's actor."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree

from ...agent import Agent, Context, Skillset
from ...networks.policies import Hypernetwork
from ...types import Key, Params
from ..settings import Settings

VALUE_UNIT = 0.5


class CriticInput(NamedTuple):
    """What a critic knows besides δ.

    Attributes:
        context: c0.
        hidden: The hypernetwork's hidden layer for it.
        value: That of the member's parameter before δ is added, if members read values.
    """

    context: jax.Array
    hidden: jax.Array
    value: jax.Array | None = None


def reading(value: jax.Array | None, delta: jax.Array, unit: jax.Array) -> jax.Array:
    """Returns what an MLP reads of its parameter: the moved value, or else δ in units of `unit`."""
    return delta / unit if value is None else (value + delta) / VALUE_UNIT


def perturb(params: Params, index: jax.Array, delta: jax.Array) -> Params:
    """Adds `delta` to parameter `index`, counted through the flattened `params`."""
    flat, unravel = ravel_pytree(params)
    return unravel(flat + jnp.where(jnp.arange(len(flat)) == index, delta, 0))


class PolicyParameters:
    """Member i perturbs entry i of θ_z = f_λ(c0). The actor is λ."""

    def __init__(self, settings: Settings):
        self.rate, self.delta = settings.training.policy_rate, settings.ensemble.policy_delta

    def size(self, agent: Agent) -> int:
        return optax.tree.size(agent.params["policy"])

    def actor(self, key: Key, agent: Agent) -> Params:
        return {part: agent.params[part] for part in ("policy", "hypernetwork")}

    def install(self, agent: Agent, actor: Params) -> Agent:
        return agent.with_params(**actor)

    def proposal(self, agent: Agent, context: Context) -> jax.Array:
        return ravel_pytree(agent.skillset(context).weights)[0]

    def critic_input(self, agent: Agent, context: Context) -> CriticInput:
        return CriticInput(agent.features(context), agent.hypernetwork(context)[1])

    def perturbed(
        self, agent: Agent, skillset: Skillset, index: jax.Array, delta: jax.Array
    ) -> tuple[Agent, Skillset]:
        return agent, skillset._replace(weights=perturb(skillset.weights, index, delta))


class EncoderParameters:
    """Member i perturbs entry i of η = f_γ(constant), and reads the history again with it.

    The actor γ is η itself, plus the output of an MLP if `ensemble.encoder_actor_hidden` is set.
    """

    def __init__(self, settings: Settings):
        self.rate, self.delta = settings.training.encoder_rate, settings.ensemble.encoder_delta
        self.hidden = settings.ensemble.encoder_actor_hidden

    def size(self, agent: Agent) -> int:
        return optax.tree.size(agent.params["encoder"])

    def actor(self, key: Key, agent: Agent) -> Params:
        mlp = self._mlp(agent).init(key, jnp.ones(4)) if self.hidden else {}
        return {"base": agent.params["encoder"], "mlp": mlp}

    def install(self, agent: Agent, actor: Params) -> Agent:
        if not self.hidden:
            return agent.with_params(encoder=actor["base"])
        base, unravel = ravel_pytree(actor["base"])
        offsets, _ = self._mlp(agent).apply(actor["mlp"], jnp.ones(4))
        return agent.with_params(encoder=unravel(base + offsets))

    def proposal(self, agent: Agent, context: Context) -> jax.Array:
        return ravel_pytree(agent.params["encoder"])[0]

    def critic_input(self, agent: Agent, context: Context) -> CriticInput:
        return CriticInput(jnp.zeros(0), jnp.zeros(0))  # Q_i(η_i) is a mean over all contexts.

    def perturbed(
        self, agent: Agent, skillset: Skillset, index: jax.Array, delta: jax.Array
    ) -> tuple[Agent, None]:
        return agent.with_params(encoder=perturb(agent.params["encoder"], index, delta)), None

    def _mlp(self, agent: Agent) -> Hypernetwork:
        return Hypernetwork(self.size(agent), self.hidden, 1.0)


ParameterGroup = PolicyParameters | EncoderParameters
