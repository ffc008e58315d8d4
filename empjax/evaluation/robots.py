"""The two measures of METRA's protocol (Park et al. 2024), for worlds that have a position."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from ..types import Key

ROLLOUTS, GOALS = 48, 50


def coverage(key: Key, task: Task, agent: Agent) -> int:
    """Returns how many 1 × 1 cells `ROLLOUTS` noise-free rollouts of random skills pass through."""
    with task.simulator.running():
        paths = jax.device_get(_programs()[0](key, task, agent))
    return len(np.unique(np.floor(paths).reshape(-1, 2), axis=0))


def goal_distance(key: Key, task: Task, agent: Agent, extent: float) -> float:
    """Returns the mean final distance to `GOALS` uniform goals within ±`extent`.

    A goal is the present observation with other values in the entries that the score reads.
    `skill_for` chooses the skill again at every step.
    """
    entries = np.flatnonzero(agent.statistics["score_outcome"])
    with task.simulator.running():
        return float(_programs()[1](key, task, agent, entries, extent).mean())


@functools.cache
def _programs() -> tuple[parallel.Program, parallel.Program]:
    return parallel.jit(_paths, once=True), parallel.jit(_distances, once=True)


def _paths(key: Key, task: Task, agent: Agent) -> jax.Array:
    def path(key: Key) -> jax.Array:
        bodies = rollout.play(rollout.Keys.split(key), task, agent).bodies
        assert bodies is not None
        return bodies[:, 0]

    return parallel.sharded_map(path, jax.random.split(key, ROLLOUTS), task.chunk(ROLLOUTS))


def _distances(key: Key, task: Task, agent: Agent, entries: jax.Array, extent: float) -> jax.Array:
    def distance(key: Key) -> jax.Array:
        keys = jax.random.split(key, 2 + task.skill_steps)
        goal = extent * jax.random.uniform(keys[0], entries.shape, jnp.float32, minval=-1)

        def step(carry: rollout.Carry, key: Key) -> tuple[rollout.Carry, None]:
            state, context = carry
            skill = agent.skill_for(context, state.observation.at[entries].set(goal))
            action = agent.act(agent.skillset(context), context, skill)
            state = task.step(key, state, action)
            return rollout.Carry(state, agent.observe(context, action, state.observation)), None

        end, _ = jax.lax.scan(step, rollout.run_to_start(keys[1], task, agent), keys[2:])
        return jnp.linalg.norm(end.state.observation[entries] - goal)

    return parallel.sharded_map(distance, jax.random.split(key, GOALS), task.chunk(GOALS))
