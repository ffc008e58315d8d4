"""An episode: the history, then one skill. Everything here is for one sample."""

from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from ..envs.task import Episode, Task
from . import Agent, Context


class History(NamedTuple):
    """What happened before the skill. Any encoder can read it, with `recall`."""

    state: Any  # The task's.
    first: Any  # The reset observation.
    actions: jax.Array
    observations: Any


class Carry(NamedTuple):
    """The world and the agent between two steps."""

    state: Episode
    observation: Any
    context: Context


class Step(NamedTuple):
    """One step of a skill: the raw_action before noise, the action, and what followed."""

    raw_action: jax.Array
    action: jax.Array
    after: Carry


class Ending(NamedTuple):
    """A sample for a posterior: c0's features, the normalised outcome, and z."""

    context: jax.Array
    outcome: jax.Array
    skill: jax.Array


class Keys(NamedTuple):
    """An episode's randomness. Rollouts that share it differ only by what the agent does."""

    history: jax.Array
    context: jax.Array
    skill: jax.Array
    steps: jax.Array
    noise: jax.Array
    outcome: jax.Array
    blur: jax.Array
    probe: jax.Array

    @classmethod
    def split(cls, key: jax.Array) -> "Keys":
        return cls(*jax.random.split(key, len(cls._fields)))


def draw_skill(key: jax.Array, agent: Agent) -> jax.Array:
    """Returns z ~ U(−1, 1)^d."""
    return jax.random.uniform(key, (agent.skill_dim,), minval=-1)


def draw_noise(key: jax.Array, task: Task, agent: Agent) -> jax.Array:
    """Returns standard normal noise for each raw_action of a skill."""
    return jax.random.normal(key, (task.skill_steps, agent.spec.actions.size))


def run_history(key: jax.Array, task: Task, agent: Agent) -> History:
    """Resets the world and takes the history steps. No gradient passes through them."""
    keys = jax.random.split(key, (task.history_steps + 1, 2))
    start = task.reset(keys[0, 0])
    if task.history == "skills":
        return _chain_skills(keys[1:], task, jax.lax.stop_gradient(agent), *start)

    def step(carry: Any, keys: jax.Array) -> Any:
        action = task.history_action(keys[0], carry[1], agent.spec.actions)
        state, observation, _ = task.step(keys[1], carry[0], action)
        return (state, observation), (action, observation)

    (state, _), (actions, observations) = jax.lax.scan(step, start, keys[1:])
    return History(state, start[1], actions, observations)


def _chain_skills(keys: jax.Array, task: Task, agent: Agent, state: Episode, first: Any) -> History:
    """Runs random skills, one after another. The first is cut short so that the last is whole."""

    def step(carry: Any, inputs: Any) -> Any:
        (state, context, plan), (keys, starts) = carry, inputs
        plan = optax.tree.where(starts, (agent.skillset(context), draw_skill(keys[0], agent)), plan)
        action = agent.act(plan[0], context, plan[1])
        state, observation, _ = task.step(keys[1], state, action)
        return (state, agent.observe(context, action, observation), plan), (action, observation)

    context, time = agent.begin(first), np.arange(task.history_steps)
    starts = (time == 0) | ((task.history_steps - time) % task.skill_steps == 0)
    carry = state, context, (agent.skillset(context), np.zeros(agent.skill_dim, np.float32))
    end, (actions, observations) = jax.lax.scan(step, carry, (keys, starts))
    return History(end[0], first, actions, observations)


def encode_history(agent: Agent, history: History, key: jax.Array | None = None) -> Carry:
    """Encodes a history into c0. With a key, each context is sampled."""
    return encode_history_steps(agent, history, key)[0]


def encode_history_steps(
    agent: Agent, history: History, key: jax.Array | None = None
) -> tuple[Carry, Context]:
    """As `recall`, and also returns the contexts before c0, stacked."""

    def step(context: Context, inputs: Any) -> Any:
        return agent.encode(context, *inputs), context

    steps = len(history.actions)
    noise = agent.context_noise(key, steps + 1)
    first, rest = (None, None) if noise is None else (noise[0], noise[1:])
    inputs = (history.actions, history.observations, rest)
    context, earlier = jax.lax.scan(step, agent.encode(None, None, history.first, first), inputs)
    observation = jax.tree.map(lambda x: x[-1], history.observations) if steps else history.first
    return Carry(history.state, observation, context), earlier


def run_skill(
    key: jax.Array,
    task: Task,
    agent: Agent,
    carry: Carry,
    skillset: Any,
    skill: jax.Array,
    action_noise: jax.Array | None = None,
    sample_contexts: bool = False,
) -> tuple[Carry, Step]:
    """Runs one skill. No gradient passes through the world.

    Args:
        key: The world's noise, and the contexts'.
        task: The world.
        agent: The agent.
        carry: Where the skill starts.
        skillset: θ_z, from `agent.skillset`.
        skill: z.
        action_noise: (steps, size), added to the raw_actions.
        sample_contexts: Samples each context, instead of taking its mean.

    Returns:
        Where the skill ends, and its steps, stacked.
    """

    def step(carry: Carry, inputs: Any) -> tuple[Carry, Step]:
        key, noise, context_noise = inputs
        raw_action = agent.raw_action(skillset, carry.context, skill)
        noisy = jax.lax.stop_gradient(raw_action if noise is None else raw_action + noise)
        action = agent.action(noisy)
        state, observation, _ = task.step(key, carry.state, action)
        context = agent.encode(carry.context, action, observation, context_noise)
        after = Carry(state, observation, context)
        return after, Step(raw_action, action, after)

    keys = jax.random.split(key, task.skill_steps + 1)
    # Drawn outside the scan, or XLA would draw it again for each rollout that shares it.
    context_noise = agent.context_noise(keys[0] if sample_contexts else None, task.skill_steps)
    return jax.lax.scan(step, carry, (keys[1:], action_noise, context_noise))


def ending(key: jax.Array, agent: Agent, start: Carry, end: Carry, skill: jax.Array) -> Ending:
    """Returns what a posterior may know of a skill that ran from `start` to `end`."""
    return Ending(agent.features(start.context), agent.outcome(end.observation, key), skill)


def run_episode(
    key: jax.Array, task: Task, agent: Agent, noise_scale: Any = None, sample_contexts: bool = False
) -> Ending:
    """Runs a history and a random skill. The defaults are those of an evaluation episode."""
    keys = Keys.split(key)
    history = run_history(keys.history, task, agent)
    start = encode_history(agent, history, keys.context if sample_contexts else None)
    return run_from(keys, task, agent, start, noise_scale, sample_contexts)


def run_from(
    keys: Keys,
    task: Task,
    agent: Agent,
    start: Carry,
    noise_scale: Any = None,
    sample_contexts: bool = False,
) -> Ending:
    """Runs a random skill from `start`."""
    skill, skillset = draw_skill(keys.skill, agent), agent.skillset(start.context)
    noise = None if noise_scale is None else noise_scale * draw_noise(keys.noise, task, agent)
    end, _ = run_skill(keys.steps, task, agent, start, skillset, skill, noise, sample_contexts)
    return ending(keys.outcome, agent, start, end, skill)
