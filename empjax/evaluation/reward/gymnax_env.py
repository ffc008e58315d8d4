"""A JAX world whose actions are skills."""

from typing import Any

import jax
import jax.numpy as jnp
from gymnax.environments import environment, spaces

from ...agent import Agent, rollout
from ...envs.task import Task
from ...types import ArrayLike, EnvParams, Key, Observation, Space
from . import decisions


class SkillEnvironment(environment.Environment):
    """A gymnax environment, so its `step` resets by itself. `empjax.skill_env` makes one."""

    def __init__(self, task: Task, agent: Agent, features: bool):
        self.task, self.agent, self.features = task, agent, features

    @property
    def default_params(self) -> EnvParams:
        return self.task.params

    def reset_env(self, key: Key, params: EnvParams) -> tuple[Observation, rollout.Carry]:
        state = decisions.begin(key, self.task.replace(params=params), self.agent)
        return self.get_obs(state), state

    def step_env(
        self, key: Key, state: rollout.Carry, action: ArrayLike, params: EnvParams
    ) -> tuple[Any, ...]:
        state = decisions.decide(key, self.task.replace(params=params), self.agent, state, action)
        tally, terminated = state.state.world, decisions.terminated(state)
        return self.get_obs(state), state, tally.reward, terminated, {"steps": tally.steps}

    def get_obs(
        self, state: rollout.Carry, params: EnvParams = None, key: Key | None = None
    ) -> Observation:
        return self.agent.features(state.context) if self.features else state.state.observation

    def is_terminated(self, state: rollout.Carry, params: EnvParams) -> jax.Array:
        return decisions.terminated(state)

    def is_truncated(self, state: rollout.Carry, params: EnvParams) -> jax.Array:
        return state.state.world.truncated

    @property
    def num_actions(self) -> int:
        return self.agent.spec.skills.size

    def action_space(self, params: EnvParams = None) -> Space:
        space = decisions.skill_space(self.agent)
        return (
            spaces.Box(-1.0, 1.0, space.shape) if space.shape else spaces.Discrete(self.num_actions)
        )

    def observation_space(self, params: EnvParams = None) -> Space:
        params = self.default_params if params is None else params
        declared = None if self.features else self.task.simulator.observation_space(params)
        if declared is not None:
            return declared
        seen = jax.eval_shape(lambda key: self.reset_env(key, params)[0], jax.random.key(0))
        found = jax.tree.map(lambda x: spaces.Box(-jnp.inf, jnp.inf, x.shape, x.dtype), seen)
        return spaces.Dict(found) if isinstance(found, dict) else found
