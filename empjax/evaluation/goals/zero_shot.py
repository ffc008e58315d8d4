"""Reaching goals with `agent.skill_for`, and no further training."""

from functools import partial

import jax
import jax.numpy as jnp

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.task import Goal, Task, TaskState
from ...types import Key
from . import trials

NEAR, TRIALS = 0.25, 1024
HISTORIES, SKILLS, TRIED = 16, 4096, 256


def in_goal_task(key: Key, task: Task, agent: Agent) -> dict[str, jax.Array]:
    """Plays the goal task, choosing a skill again whenever one ends short of the goal."""

    def move(key: Key, trial: trials.GoalTrial) -> tuple[trials.GoalTrial, jax.Array]:
        skill = agent.skill_for(agent.begin(trial.observation), trial.goal.observation)
        return trials.use_skill(key, task, agent, trial, skill)

    return trials.play(key, task, agent.spec.actions, move, task.skill_steps, TRIALS)


def in_one_skill(key: Key, task: Task, agent: Agent) -> dict[str, jax.Array]:
    """Measures single skills, after evaluation histories. "Near" is a distance of `NEAR`.

    Returns:
        own_success: The share of the agent's own end points that `skill_for` ends near.
        reachable_success: The same, for goals that one skill can reach.
        coverage: The share of those goals that is near the end of one of `SKILLS` random skills.
        distance: The mean distance from the start to the end of those skills.
    """
    found = jax.lax.map(partial(_from_history, task, agent), jax.random.split(key, HISTORIES))
    return jax.tree.map(jnp.mean, found)


def _from_history(task: Task, agent: Agent, key: Key) -> dict[str, jax.Array]:
    keys = jax.random.split(key, 3)
    start = rollout.run_to_start(keys[0], task, agent)

    def run(key: Key, skill: jax.Array) -> TaskState:
        return rollout.run_skill(key, task, agent, start, skill)[0].state

    def wander(key: Key) -> Goal:
        keys = jax.random.split(key)
        end = run(keys[0], agent.spec.skills.sample(keys[1]))
        return Goal(end.observation, task.position(end))

    def hits(key: Key, goal: Goal) -> jax.Array:
        end = run(key, agent.skill_for(start.context, goal.observation))
        return jnp.linalg.norm(task.position(end) - goal.position) <= NEAR

    def both(keys: Key) -> tuple[jax.Array, jax.Array]:
        reachable = task.goal(keys[0], start.state, agent.spec.actions, in_reach=True)
        goals = jax.tree.map(lambda *x: jnp.stack(x), wander(keys[1]), reachable)
        return jax.vmap(hits)(keys[2:], goals), reachable.position

    tried, points = parallel.sharded_map(both, jax.random.split(keys[1], (TRIED, 4)), 64)
    ends = parallel.sharded_map(
        lambda x: wander(x).position, jax.random.split(keys[2], SKILLS), 256
    )
    gaps = jax.vmap(lambda point: jnp.linalg.norm(ends - point[None], axis=1).min())(points)
    return {
        "own_success": tried[:, 0].mean(),
        "reachable_success": tried[:, 1].mean(),
        "coverage": (gaps <= NEAR).mean(),
        "distance": jnp.linalg.norm(ends - task.position(start.state)[None], axis=1).mean(),
    }
