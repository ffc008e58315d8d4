"""The goal task: −1 for each step until the agent is at the goal."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from ...agent import Agent
from ...devices import parallel
from ...envs.actions import Actions
from ...envs.task import Goal, Task, TaskState
from ...types import Key, Observation, PyTree

STEPS, WITHIN = 70, 0.5


class GoalTrial(NamedTuple):
    """An episode so far. An agent sees only its own observation, and the goal's."""

    state: TaskState
    goal: Goal
    steps: jax.Array
    reached: jax.Array

    @property
    def observation(self) -> Observation:
        return self.state.observation

    @property
    def over(self) -> jax.Array:
        return self.reached | (self.steps >= STEPS)

    @property
    def reward(self) -> jax.Array:
        """Returns the sum so far. The step that reaches the goal gives 0."""
        return self.reached - self.steps.astype(jnp.float32)


# Takes one decision: (key, trial) -> the trial after it, and the position after each of its steps.
Move = Callable[[Key, GoalTrial], tuple[GoalTrial, jax.Array]]


def begin(key: Key, task: Task, actions: Actions) -> GoalTrial:
    """Returns a new episode, with a goal."""
    keys = jax.random.split(key)
    state = task.start(keys[0])
    goal = task.goal(keys[1], state, actions, in_reach=False)
    return GoalTrial(state, goal, jnp.int32(0), jnp.array(False))


def act(key: Key, task: Task, trial: GoalTrial, action: jax.Array) -> tuple[GoalTrial, jax.Array]:
    """Takes one primitive step, unless the trial is over."""
    state = task.step(key, trial.state, action)
    reached = jnp.abs(task.position(state) - trial.goal.position).max() <= WITHIN
    after = optax.tree.where(
        trial.over, trial, GoalTrial(state, trial.goal, trial.steps + 1, reached)
    )
    return after, task.position(after.state)[None]


def use_skill(
    key: Key, task: Task, agent: Agent, trial: GoalTrial, skill: jax.Array
) -> tuple[GoalTrial, jax.Array]:
    """Runs a skill from the present observation. Reaching the goal ends it early."""

    def step(carry: PyTree, key: Key) -> PyTree:
        action = agent.act(skillset, carry[1], skill)
        trial, (position,) = act(key, task, carry[0], action)
        return (trial, agent.observe(carry[1], action, trial.observation)), position

    start = agent.begin(trial.observation)
    skillset, keys = agent.skillset(start), jax.random.split(key, task.skill_steps)
    (trial, _), path = jax.lax.scan(step, (trial, start), keys)
    return trial, path


def play(
    key: Key, task: Task, actions: Actions, move: Move, steps_each: int, trials: int
) -> dict[str, jax.Array]:
    """Plays fresh trials. Returns their "success", "return", "paths" and "targets"."""

    def one(key: Key) -> dict[str, jax.Array]:
        keys = jax.random.split(key, 1 + -(-STEPS // steps_each))
        first = begin(keys[0], task, actions)
        last, path = jax.lax.scan(lambda trial, key: move(key, trial), first, keys[1:])
        return {
            "success": last.reached,
            "return": last.reward,
            "paths": jnp.vstack([task.position(first.state), path.reshape(-1, 2)]),
            "targets": last.goal.position,
        }

    return parallel.sharded_map(one, jax.random.split(key, trials), 64)
