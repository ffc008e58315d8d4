"""Reaching goals with `agent.skill_for`, and no further training."""

from typing import Any

import jax
import jax.numpy as jnp

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.task import Task
from . import trials as goals

NEAR, TRIALS = 0.25, 1024
HISTORIES, SKILLS, POINTS, TRIED = 16, 4096, 4096, 256


def in_goal_task(key: jax.Array, task: Task, agent: Agent) -> dict[str, Any]:
    """Plays the goal task, choosing a skill again whenever one ends short of the goal."""

    def move(key: jax.Array, trial: goals.Trial) -> Any:
        skill = agent.skill_for(agent.begin(trial.observation), trial.goal)
        return goals.use_skill(key, task, agent, trial, skill)

    return goals.play(key, task, move, task.skill_steps, TRIALS)


def in_one_skill(key: jax.Array, task: Task, agent: Agent) -> dict[str, jax.Array]:
    """Measures single skills, after evaluation histories. "Near" is a distance of `NEAR`.

    Returns:
        own_success: The share of the agent's own end points that `skill_for` ends near.
        reachable_success: The same, for uniform points of the area that one skill can reach.
        coverage: The share of that area that is near the end of one of `SKILLS` random skills.
        distance: The mean distance from the start to the end of those skills.
    """

    def from_history(key: jax.Array) -> dict[str, jax.Array]:
        keys, env = jax.random.split(key, 5), task.env
        start = rollout.encode_history(agent, rollout.run_history(keys[0], task, agent))
        world, skillset = start.state.world, agent.skillset(start.context)

        def run(key: jax.Array, skill: jax.Array) -> rollout.Carry:
            return rollout.run_skill(key, task, agent, start, skillset, skill)[0]

        def wander(key: jax.Array) -> rollout.Carry:
            keys = jax.random.split(key)
            return run(keys[0], rollout.draw_skill(keys[1], agent))

        def hits(key: jax.Array, goal: jax.Array, target: jax.Array) -> jax.Array:
            end = run(key, agent.skill_for(start.context, goal))
            return jnp.linalg.norm(end.state.world.position - target) <= NEAR

        def both(item: Any) -> jax.Array:
            keys, point = item
            own = wander(keys[0])
            shown = env.observe(keys[1], env.arrived(world, point, task.params), None, task.params)
            targets = jnp.stack([own.state.world.position, point])
            return jax.vmap(hits)(keys[2:], jnp.stack([own.observation, shown]), targets)

        points = _uniform(keys[1], env.reachable(world, task.params))
        tried = parallel.sharded_map(both, (jax.random.split(keys[2], (TRIED, 4)), points), 64)
        ends = parallel.sharded_map(
            lambda key: wander(key).state.world.position, jax.random.split(keys[3], SKILLS), 256
        )
        gaps = jax.vmap(lambda point: jnp.linalg.norm(ends - point[None], axis=1).min())(points)
        return {
            "own_success": tried[:, 0].mean(),
            "reachable_success": tried[:, 1].mean(),
            "coverage": (gaps <= NEAR).mean(),
            "distance": jnp.linalg.norm(ends - world.position[None], axis=1).mean(),
        }

    return jax.tree.map(jnp.mean, jax.lax.map(from_history, jax.random.split(key, HISTORIES)))


def _uniform(key: jax.Array, regions: list[Any]) -> jax.Array:
    """Returns `TRIED` uniform points of a union of rectangles, some of which may be empty."""
    keys = jax.random.split(key)
    low, high = (jnp.array([region[corner] for region in regions], float) for corner in (0, 1))
    points = jax.random.uniform(keys[0], (POINTS, 2))
    points = jax.vmap(lambda x: low.min(0) + x * (high.max(0) - low.min(0)))(points)
    inside = jax.vmap(lambda x: ((low <= x[None]) & (x[None] <= high)).all(1).any())(points)
    return jax.random.choice(keys[1], points, (TRIED,), p=inside / inside.sum())
