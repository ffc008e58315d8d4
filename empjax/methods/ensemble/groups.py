"""The two groups of Algorithm 1: what is perturbed, and the actor that proposes it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.flatten_util import ravel_pytree
from ml_collections import ConfigDict

from ...agent import Agent, rollout
from ...envs.task import Task
from ...networks.policies import Hypernetwork
from ..common import Schedule, training_view


class Trial(NamedTuple):
    """A history, a skill and their noise. All members share it, so they differ only by δ."""

    keys: rollout.Keys
    history: rollout.History
    start: rollout.Carry
    skillset: Any
    skill: jax.Array
    action_noise: jax.Array


class CriticInput(NamedTuple):
    """What a critic knows besides δ: c0, and the hypernetwork's hidden layer for it."""

    context: jax.Array
    hidden: jax.Array


def perturb(params: Any, index: jax.Array, delta: jax.Array) -> Any:
    """Adds `delta` to parameter `index`, counted through the flattened `params`."""
    flat, unravel = ravel_pytree(params)
    return unravel(flat + jnp.where(jnp.arange(len(flat)) == index, delta, 0))


class PolicyParameters:
    """Member i perturbs entry i of θ_z = f_λ(c0). The actor is λ."""

    def __init__(self, config: ConfigDict):
        self.rate, self.delta = config.training.policy_rate, config.ensemble.policy_delta

    def size(self, agent: Agent) -> int:
        return optax.tree.size(agent.params["policy"])

    def actor(self, key: jax.Array, agent: Agent) -> Any:
        return {part: agent.params[part] for part in ("policy", "hypernetwork")}

    def install(self, agent: Agent, actor: Any) -> Agent:
        return agent.with_params(**actor)

    def proposal(self, agent: Agent, context: Any) -> jax.Array:
        return ravel_pytree(agent.skillset(context).weights)[0]

    def critic_input(self, agent: Agent, context: Any) -> CriticInput:
        return CriticInput(agent.features(context), agent.hypernetwork(context)[1])

    def perturbed(self, agent: Agent, trial: Trial, index: jax.Array, delta: jax.Array) -> Any:
        weights = perturb(trial.skillset.weights, index, delta)
        return agent, trial.start, trial.skillset._replace(weights=weights)


class EncoderParameters:
    """Member i perturbs entry i of η = f_γ(constant), and reads the history again with it.

    The actor γ is η itself, plus, if `ensemble.encoder_actor_hidden` is set, an MLP's output.
    """

    def __init__(self, config: ConfigDict):
        self.rate, self.delta = config.training.encoder_rate, config.ensemble.encoder_delta
        self.hidden = config.ensemble.encoder_actor_hidden

    def size(self, agent: Agent) -> int:
        return optax.tree.size(agent.params["encoder"])

    def actor(self, key: jax.Array, agent: Agent) -> Any:
        mlp = self._mlp(agent).init(key, jnp.ones(4)) if self.hidden else {}
        return {"base": agent.params["encoder"], "mlp": mlp}

    def install(self, agent: Agent, actor: Any) -> Agent:
        if not self.hidden:
            return agent.with_params(encoder=actor["base"])
        base, unravel = ravel_pytree(actor["base"])
        return agent.with_params(
            encoder=unravel(base + self._mlp(agent).apply(actor["mlp"], jnp.ones(4))[0])
        )

    def proposal(self, agent: Agent, context: Any) -> jax.Array:
        return ravel_pytree(agent.params["encoder"])[0]

    def critic_input(self, agent: Agent, context: Any) -> CriticInput:
        return CriticInput(jnp.zeros(0), jnp.zeros(0))  # Q_i(η_i) is a mean over all contexts.

    def perturbed(self, agent: Agent, trial: Trial, index: jax.Array, delta: jax.Array) -> Any:
        agent = agent.with_params(encoder=perturb(agent.params["encoder"], index, delta))
        start = rollout.encode_history(agent, trial.history, trial.keys.context)
        return agent, start, agent.skillset(start.context)

    def _mlp(self, agent: Agent) -> Hypernetwork:
        return Hypernetwork(self.size(agent), self.hidden, 1.0)


ParameterGroup = PolicyParameters | EncoderParameters


def draw_trial(key: jax.Array, task: Task, agent: Agent, schedule: Schedule) -> Trial:
    keys = rollout.Keys.split(key)
    history = rollout.run_history(keys.history, task, agent)
    start = rollout.encode_history(agent, history, keys.context)
    skill = rollout.draw_skill(keys.skill, agent)
    noise = schedule.action_noise * rollout.draw_noise(keys.noise, task, agent)
    return Trial(keys, history, start, agent.skillset(start.context), skill, noise)


def run_trial(
    group: ParameterGroup,
    task: Task,
    agent: Agent,
    schedule: Schedule,
    index: jax.Array,
    trial: Trial,
    delta: jax.Array,
) -> rollout.Ending:
    """Runs `trial` with parameter `index` moved by `delta`."""
    agent, start, skillset = group.perturbed(agent, trial, index, delta)
    keys, skill = trial.keys, trial.skill
    end, _ = rollout.run_skill(
        keys.steps, task, agent, start, skillset, skill, trial.action_noise, sample_contexts=True
    )
    return training_view(
        keys.blur, agent, rollout.ending(keys.outcome, agent, start, end, skill), schedule
    )
