"""The members' rollouts. All members share histories, skills and noise, and differ only by δ."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...agent import Agent, Skillset, rollout
from ...envs.task import Task
from ...types import Key, Params
from ..base import training_view
from ..settings import Schedule, Settings
from .groups import CriticInput, ParameterGroup


class Update(NamedTuple):
    """What stays the same while one group of parameters is updated."""

    group: ParameterGroup
    task: Task
    agent: Agent
    trunk: Params  # The weights of the posterior that the members share.
    schedule: Schedule
    unit: jax.Array  # The present size of δ.


class Trial(NamedTuple):
    """A history, a skill and their noise, which each member runs at +δ and at −δ."""

    keys: rollout.Keys
    history: rollout.History
    start: rollout.Carry
    skillset: Skillset
    skill: jax.Array
    action_noise: jax.Array


class Batch(NamedTuple):
    trials: Trial
    critic_inputs: CriticInput
    deltas: jax.Array  # +δ and −δ.
    values: jax.Array | None  # (pairs, parameters), if members read them.

    def inputs_of(self, index: jax.Array) -> CriticInput:
        """Returns what member `index` knows of each trial."""
        value = None if self.values is None else self.values[:, index]
        return self.critic_inputs._replace(value=value)


def draw_batch(settings: Settings, update: Update, key: Key) -> Batch:
    """Draws the trials of one step, and a δ between `unit / delta_spread` and `unit`."""
    keys = jax.random.split(key, settings.pairs + 1)
    trials = jax.vmap(partial(_draw_trial, update))(keys[1:])
    inputs = jax.vmap(partial(update.group.critic_input, update.agent))(trials.start.context)
    delta = update.unit / settings.delta_spread ** jax.random.uniform(keys[0])
    values = None
    if settings.members_read == "value":
        values = jax.vmap(partial(update.group.proposal, update.agent))(trials.start.context)
    return Batch(trials, inputs, jnp.stack([delta, -delta]), values)


def _draw_trial(update: Update, key: Key) -> Trial:
    keys, task, agent = rollout.Keys.split(key), update.task, update.agent
    state, history, _ = rollout.run_history(keys.history, task, agent)
    start = rollout.Carry(state, rollout.encode_history(agent, history, keys.context)[0])
    skill = agent.spec.skills.sample(keys.skill)
    noise = update.schedule.action_noise * rollout.draw_noise(keys.noise, task, agent)
    return Trial(keys, history, start, agent.skillset(start.context), skill, noise)


def run_trial(
    update: Update, index: jax.Array, trial: Trial, delta: jax.Array
) -> tuple[rollout.Ending, rollout.Step]:
    """Runs `trial` with parameter `index` moved by `delta`."""
    keys, history, start, skillset, skill, noise = trial
    agent, moved = update.group.perturbed(update.agent, skillset, index, delta)
    if moved is None:  # The encoder has changed, so c0 and θ_z change with it.
        start = start._replace(context=rollout.encode_history(agent, history, keys.context)[0])
    end, steps = rollout.run_skill(
        keys.steps, update.task, agent, start, skill, noise, moved, sample_contexts=True
    )
    ending = rollout.ending(keys.outcome, agent, start, end, skill)
    return training_view(keys.blur, agent, ending, update.schedule), steps
