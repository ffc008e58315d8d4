"""Craftax and Craftax-Classic. Their `step_env` neither resets nor loses an observation."""

import importlib

import jax
import jax.numpy as jnp
from craftax.craftax_env import make_craftax_env_from_name

from ....types import Environment, EnvParams, Key, Observation, Space, WorldState
from ...task import Abilities
from ..base import Renderer, Transition
from .base import SuiteSimulator

FPS, TILE_PIXELS = 4, 16


def names() -> list[str]:
    return [f"Craftax{x}-{view}-v1" for x in ("", "-Classic") for view in ("Symbolic", "Pixels")]


def make(name: str) -> tuple[Environment, EnvParams]:
    env = make_craftax_env_from_name(name, auto_reset=True)
    return env, env.default_params


def default_params(env: Environment) -> EnvParams:
    return env.default_params


def code(env: Environment) -> object:
    return env


class Simulator(SuiteSimulator):
    costly_reset = True  # A reset generates a map, which takes as long as dozens of steps.

    def offers(self, params: EnvParams) -> Abilities:
        def renderer() -> Renderer:
            game = type(self._env.default_params).__module__.partition(".envs.")[0]
            module = importlib.import_module(f"{game}.renderer")
            render = jax.jit(module.make_craftax_pixel_renderer(TILE_PIXELS))
            return Renderer(lambda state: render(state).astype(jnp.uint8), FPS)

        # Rows count downwards, so y is minus the row.
        return Abilities(lambda x: x.player_position[::-1] * jnp.array([1, -1]), renderer=renderer)

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, WorldState]:
        return jax.tree.map(jnp.asarray, self._env.reset_env(key, params))

    def transition(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> Transition:
        observation, state, reward, done, _ = self._env.step_env(key, state, action, params)
        truncated = state.timestep >= params.max_timesteps
        return Transition(observation, state, reward, done & ~truncated, truncated)

    def time_limit(self, params: EnvParams) -> int | None:
        return params.max_timesteps

    def action_space(self, params: EnvParams) -> Space:
        return self._env.action_space(params)
