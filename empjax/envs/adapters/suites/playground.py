"""MuJoCo Playground, stepped by MJX's JAX implementation, so that a run stays on its device."""

from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import mujoco
import mujoco_playground
from flax import struct

from ....errors import EmpjaxError
from ....types import Environment, EnvParams, Key, Observation, Space
from ...task import Abilities
from ..base import Renderer, Transition
from .base import SuiteSimulator

_MOVING = (mujoco.mjtJoint.mjJNT_FREE, mujoco.mjtJoint.mjJNT_SLIDE)


@struct.dataclass
class Params:
    """Playground applies its time limit in a wrapper, so here it is a parameter."""

    episode_length: int


class TimedState(NamedTuple):
    inner: mujoco_playground.State
    steps: jax.Array


def names() -> tuple[str, ...]:
    """Only the control suite is in the package. Loading any other world downloads its robots."""
    return mujoco_playground.dm_control_suite.ALL_ENVS


def make(name: str) -> tuple[Environment, EnvParams]:
    env = mujoco_playground.dm_control_suite.load(name, config_overrides={"impl": "jax"})
    return env, default_params(env)


def default_params(env: Environment) -> Params:
    return Params(env.unwrapped._config.get("episode_length", 2**31 - 1))


def code(env: Environment) -> object:
    """The compiled model is left out, since its numbers depend on how a machine rounds."""
    return type(env), type(env.unwrapped), env.unwrapped._config.to_dict()


class Simulator(SuiteSimulator):
    costly_reset = True  # A reset may let the body settle for hundreds of steps.

    def __init__(self, name: str, env: Environment, params: EnvParams):
        if env.mjx_model.impl.value != "jax":
            raise EmpjaxError(
                f"{name} uses MJX's {env.mjx_model.impl.value} implementation, whose states cannot "
                "be batched and copied freely. Load it with config_overrides={'impl': 'jax'}."
            )
        super().__init__(name, env, params)

    def offers(self, params: EnvParams) -> Abilities:
        """A body has a position if its first joint lets it travel."""
        env, model = self._env, self._env.mj_model

        def position(state: TimedState) -> jax.Array:
            return state.inner.data.xpos[model.jnt_bodyid[0], :2]

        def render(state: TimedState) -> jax.Array:
            return env.render(state.inner, camera=0 if model.ncam else None)

        return Abilities(
            position if model.njnt and int(model.jnt_type[0]) in map(int, _MOVING) else None,
            renderer=lambda: Renderer(render, 1 / env.dt),
        )

    def reset(self, key: Key, params: Params) -> tuple[Observation, TimedState]:
        found = jax.tree.map(jnp.asarray, self._env.reset(key))
        return found.obs, TimedState(found, jnp.int32(0))

    def transition(
        self, key: Key, state: TimedState, action: jax.Array, params: Params
    ) -> Transition:
        # A step edits these two dicts in place. It draws its noise from info["rng"], which would
        # be the same in every episode from one reused start.
        info, metrics = jax.tree.map(lambda x: x, (state.inner.info, state.inner.metrics))
        info |= {"rng": key} if "rng" in info else {}
        found = self._env.step(state.inner.replace(info=info, metrics=metrics), action)
        found, steps = jax.tree.map(jnp.asarray, found), state.steps + 1
        ends = found.done > 0, steps >= params.episode_length
        return Transition(found.obs, TimedState(found, steps), found.reward, *ends)

    def time_limit(self, params: Params) -> int | None:
        return params.episode_length

    def action_space(self, params: Params) -> Space:
        return gymnasium.spaces.Box(-1, 1, (self._env.action_size,))
