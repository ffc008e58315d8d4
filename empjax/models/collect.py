"""Real episodes for the model to learn from: random ones first, and then the agent's own."""

import functools

import jax
import jax.numpy as jnp

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs import checks
from ..envs.actions import Actions
from ..envs.episodes import Episodes, play_plan
from ..envs.task import Task
from ..types import Key, PyTree
from .log import Log

CHUNK = 256
MOST_NOISE = 0.6
EXPLORING = 0.5  # The share of the agent's episodes that turn to random actions on the way.


def collect(key: Key, task: Task, agent: Agent | None, most_steps: int) -> tuple[Log, int]:
    """Plays as many episodes as are sure to fit in `most_steps`. Also returns the steps taken."""
    count = most_steps // task.episode_steps
    if task.abilities.host_batch:  # The episodes that fill up a batch would be real ones too.
        count = parallel.unpadded(count, task.chunk(CHUNK))
    with task.simulator.running():
        episodes = jax.device_get(_program(count, task.actions())(key, task, agent))
    if checks.too_many_failures(episodes.failed.sum(), count, independent=False):
        raise checks.common_failures(task, episodes.failed.mean(), "that the model learns from")
    return Log.of(episodes), int(episodes.live.sum())


def random_plan(key: Key, steps: int, actions: Actions) -> jax.Array:
    """Returns actions that are held for random times. A third of a Box's entries are at a bound."""
    keys = jax.random.split(key, 3)
    changes = jax.random.uniform(keys[0], (steps,)) < jax.random.uniform(keys[1], minval=0.1)
    raw_actions = jax.random.normal(keys[2], (steps, actions.size))
    return jax.vmap(actions.from_raw)(raw_actions[jax.lax.cummax(jnp.arange(steps) * changes)])


def explore(key: Key, task: Task, agent: Agent) -> Episodes:
    """Plays a noisy skill, which may give way to random actions at a random step.

    Random actions from the start seldom get far. These begin wherever the skills can go by now.
    """
    keys, steps = rollout.Keys.split(key), task.skill_steps
    state, history, live = rollout.run_history(keys.history, task, agent)
    context = rollout.encode_history(agent, history)[0]
    skill, skillset = agent.spec.skills.sample(keys.skill), agent.skillset(context)
    width, switch = jax.random.uniform(keys.perturbation, (2,))
    noise = MOST_NOISE * width**2 * rollout.draw_noise(keys.noise, task, agent)
    exploring = jnp.arange(steps) >= jnp.floor(switch * steps / EXPLORING)

    def step(carry: rollout.Carry, inputs: PyTree) -> tuple[rollout.Carry, PyTree]:
        key, noise, exploring, planned = inputs
        own = agent.action(agent.raw_action(skillset, carry.context, skill) + noise)
        action = jnp.where(exploring, planned, own)
        state = task.step(key, carry.state, action)
        after = rollout.Carry(state, agent.observe(carry.context, action, state.observation))
        return after, (action, state.observation, ~carry.state.done)

    plan = random_plan(keys.blur, steps, agent.spec.actions)
    inputs = jax.random.split(keys.steps, steps), noise, exploring, plan
    (end, _), during = jax.lax.scan(step, rollout.Carry(state, context), inputs)
    before = history.actions, history.observations, live
    actions, seen, live = jax.tree.map(lambda *x: jnp.concatenate(x), before, during)
    return Episodes(history.first, actions, seen, end.observation, live, end.failed)


@functools.lru_cache(maxsize=8)
def _program(count: int, actions: Actions) -> parallel.Program:
    def episode(task: Task, agent: Agent | None, key: Key) -> Episodes:
        if agent is not None:
            return explore(key, task, agent)
        keys = jax.random.split(key, 3)
        return play_plan(
            keys[0], keys[1], task, actions, random_plan(keys[2], task.skill_steps, actions)
        )

    def episodes(key: Key, task: Task, agent: Agent | None) -> Episodes:
        each = functools.partial(episode, task, agent)
        return parallel.sharded_map(each, jax.random.split(key, count), task.chunk(CHUNK))

    return parallel.jit(episodes, once=True)
