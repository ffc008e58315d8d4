"""A Gymnasium environment whose actions are skills."""

from typing import Any

import gymnasium
import jax
import numpy as np

from ...agent import Agent, Context
from ...envs import checks
from ...envs.adapters.gymnasium.simulator import as_action, blank_observation
from ...envs.task import Simulator, Task
from ...errors import EmpjaxError
from ...types import ArrayLike, EnvParams, Json, Key, Observation, Space
from . import decisions

_begin, _skillset, _act, _observe = (
    jax.jit(lambda agent, *x, name=name: getattr(agent, name)(*x))
    for name in ("begin", "skillset", "act", "observe")
)
_between_skills = jax.jit(decisions.between_skills)


class _Spaces(Simulator):
    """Has an environment's spaces, so that they can be checked with no step of the environment."""

    def __init__(self, env: gymnasium.Env):
        self.name, self.env = type(env.unwrapped).__name__, env

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, None]:
        return blank_observation(self.env.observation_space), None

    def step(self, *arguments: Any) -> Any:  # type: ignore[override]
        raise NotImplementedError

    def action_space(self, params: EnvParams) -> Space:
        return self.env.action_space

    def observation_space(self, params: EnvParams) -> Space:
        return self.env.observation_space


class SkillWrapper(gymnasium.Wrapper):
    """`empjax.skill_env` makes one. `info` is the last step's, and has the skill's "steps" too."""

    def __init__(self, env: gymnasium.Env, agent: Agent, skill_steps: int, features: bool):
        super().__init__(env)
        checks.check_fits(
            Task(_Spaces(env), None, 0, 0), agent.spec.actions, agent.spec.observations
        )
        self.agent, self.skill_steps, self.features = jax.device_put(agent), skill_steps, features
        self.action_space = decisions.skill_space(agent)
        if features:
            seen = jax.eval_shape(lambda: agent.begin(agent.spec.observations.blank()).features)
            self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, seen.shape)
        self._context: Context | None = None

    def reset(
        self, *, seed: int | None = None, options: Json | None = None
    ) -> tuple[Observation, Json]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._context = _begin(self.agent, observation)
        return self._shown(observation, self._context), info

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, Json]:
        if self._context is None:
            raise EmpjaxError("No episode is under way. Call reset first.")
        agent, context, total, steps = self.agent, self._context, 0.0, 0
        skill, skillset = decisions.bounded(agent, action), _skillset(agent, context)
        terminated = truncated = False
        while steps < self.skill_steps and not (terminated or truncated):
            action = np.asarray(_act(agent, skillset, context, skill))
            found = self.env.step(as_action(self.env.action_space, action))
            observation, reward, terminated, truncated, info = found
            context = _observe(agent, context, action, observation)
            total, steps = total + np.asarray(reward).item(), steps + 1
        context = _between_skills(agent, context, observation)
        self._context = None if terminated or truncated else context
        ends = bool(terminated), bool(truncated)
        return self._shown(observation, context), total, *ends, info | {"steps": steps}

    def _shown(self, observation: Observation, context: Context) -> Observation:
        return np.array(context.features, np.float32) if self.features else observation
