"""The goal task in a room: −1 for each step until the agent is at the goal."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from ...agent import Agent
from ...devices import parallel
from ...envs.task import Episode, Task

STEPS, WITHIN = 70, 0.5


class Trial(NamedTuple):
    """An episode so far. An agent sees only `observation`, and `goal`, which shows the target."""

    state: Episode
    observation: jax.Array
    goal: jax.Array
    target: jax.Array
    steps: jax.Array
    reached: jax.Array

    @property
    def over(self) -> jax.Array:
        return self.reached | (self.steps >= STEPS)

    @property
    def reward(self) -> jax.Array:
        """Returns the sum so far. The step that reaches the goal gives 0."""
        return self.reached - self.steps.astype(jnp.float32)


# Takes one decision: (key, trial) -> the trial after it, and the position after each of its steps.
Move = Callable[[jax.Array, Trial], tuple[Trial, jax.Array]]


def begin(key: jax.Array, task: Task) -> Trial:
    """Returns a trial whose start and target are independent, and uniform over the floor."""
    keys, env = jax.random.split(key, 3), task.env
    state, observation = task.reset(keys[0])
    target = env.start(keys[1], task.params).position
    goal = env.observe(keys[2], env.arrived(state.world, target, task.params), None, task.params)
    return Trial(state, observation, goal, target, jnp.int32(0), jnp.array(False))


def act(key: jax.Array, task: Task, trial: Trial, action: jax.Array) -> tuple[Trial, jax.Array]:
    """Takes one primitive step, unless the trial is over."""
    state, observation, _ = task.step(key, trial.state, action)
    reached = jnp.abs(state.world.position - trial.target).max() <= WITHIN
    after = Trial(state, observation, trial.goal, trial.target, trial.steps + 1, reached)
    after = optax.tree.where(trial.over, trial, after)
    return after, after.state.world.position[None]


def use_skill(
    key: jax.Array, task: Task, agent: Agent, trial: Trial, skill: jax.Array
) -> tuple[Trial, jax.Array]:
    """Runs a skill from the present observation. Reaching the goal ends it early."""

    def step(carry: Any, key: jax.Array) -> Any:
        action = agent.act(skillset, carry[1], skill)
        trial, (position,) = act(key, task, carry[0], action)
        return (trial, agent.observe(carry[1], action, trial.observation)), position

    start = agent.begin(trial.observation)
    skillset, keys = agent.skillset(start), jax.random.split(key, task.skill_steps)
    (trial, _), path = jax.lax.scan(step, (trial, start), keys)
    return trial, path


def play(key: jax.Array, task: Task, move: Move, steps_each: int, trials: int) -> dict[str, Any]:
    """Plays fresh trials. Returns their "success", "return", "paths" and "targets"."""

    def one(key: jax.Array) -> dict[str, Any]:
        keys = jax.random.split(key, 1 + -(-STEPS // steps_each))
        first = begin(keys[0], task)
        last, path = jax.lax.scan(lambda trial, key: move(key, trial), first, keys[1:])
        path = jnp.vstack([first.state.world.position, path.reshape(-1, 2)])
        return {
            "success": last.reached,
            "return": last.reward,
            "paths": path,
            "targets": last.target,
        }

    return parallel.sharded_map(one, jax.random.split(key, trials), 64)
