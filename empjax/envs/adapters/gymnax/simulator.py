"""The simulators of gymnax's two APIs."""

import contextlib
import dataclasses
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnax.environments.environment import Environment as GymnaxEnvironment

from ....errors import EmpjaxError
from ....types import Environment, EnvParams, Key, Observation, PyTree, Space, WorldState
from ... import checks
from ...actions import Actions
from ...task import Abilities
from ...worlds.base import World
from ..base import Transition
from ..traced import TracedSimulator
from . import frames, resets

CHECKED_EPISODES, CHECKED_STEPS = 64, 24
# How tracing fails when a `step` or a wrapper is written for the older API.
_OLDER_API = re.compile("step returns 5 values|too many values to unpack|hashable")


class GymnaxSimulator(TracedSimulator):
    """A gymnax environment. Building one traces it with `params`, and so finds most faults."""

    five_values = False

    def __init__(self, env: Environment, params: EnvParams):
        self.name = type(env).__name__
        self.abilities = found = dataclasses.replace(
            abilities_of(env), renderer=frames.renderer(env, params)
        )
        self.costly_reset = getattr(env, "costly_reset", False) is True
        self._env = env if found.scales else resets.without_reset(env, self.five_values)
        self._wrapped = getattr(type(env), "step", None) is not GymnaxEnvironment.step
        self._code = type(env), found.ceiling, found.scales or self.trace(params)

    @staticmethod
    def of(env: Environment, params: EnvParams) -> "GymnaxSimulator":
        """Returns the simulator for whichever API `env` follows."""
        try:
            return GymnaxSimulator(env, params)
        except EmpjaxError as error:
            if type(env).step is GymnaxEnvironment.step or not _OLDER_API.search(str(error)):
                raise
        return FiveValueSimulator(env, params)

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, WorldState]:
        if self.abilities.endless:
            return self._env.reset_env(key, params)
        return self._env.reset(key, params)

    def transition(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> Transition:
        if self.abilities.endless:
            observation, state, reward, *_ = self._env.step_env(key, state, action, params)
            return Transition(observation, state, reward, False, False)
        found, final = self._step(key, state, self._valid(action, params), params)
        if checks.shapes(final) != checks.shapes(found.observation):
            raise _stale_final_observation(self.name)
        # A class or a wrapper may have an automatic reset of its own.
        return found._replace(observation=optax.tree.where(_done(found), final, found.observation))

    def time_limit(self, params: EnvParams) -> int | None:
        return getattr(params, "max_steps_in_episode", None)

    def action_space(self, params: EnvParams) -> Space:
        return self._env.action_space(params)

    def observation_space(self, params: EnvParams) -> Space | None:
        with contextlib.suppress(NotImplementedError):
            return self._env.observation_space(params)
        return None

    def check(self, params: EnvParams) -> None:
        """Checks that a wrapper changes info["final_observation"] as it does the observation."""
        if not self._wrapped:
            return
        _, found, final = self._random_steps(params)
        pairs = zip(jax.tree.leaves(found.observation), jax.tree.leaves(final), strict=True)
        going = ~np.asarray(_done(found))
        if not going.all() and not all(
            np.allclose(x[going], y[going], atol=0, equal_nan=True) for x, y in pairs
        ):
            raise _stale_final_observation(self.name)

    def _random_steps(self, params: EnvParams) -> tuple[WorldState, Transition, Observation]:
        """Returns some episodes' first states, and what `_step` gives for random actions."""
        actions = Actions.of(self.action_space(params))

        def step(state: WorldState, keys: Key) -> tuple[WorldState, PyTree]:
            found = self._step(keys[0], state, self._valid(actions.sample(keys[1]), params), params)
            return found[0].state, found

        def episode(key: Key) -> PyTree:
            keys = jax.random.split(key, (CHECKED_STEPS + 1, 2))
            first = self.reset(keys[0, 0], params)[1]
            return first, *jax.lax.scan(step, first, keys[1:])[1]

        keys = jax.random.split(jax.random.key(0), CHECKED_EPISODES)
        return jax.device_get(jax.jit(jax.vmap(episode))(keys))

    def _valid(self, action: jax.Array, params: EnvParams) -> jax.Array:
        space = self.action_space(params)
        if hasattr(space, "low"):  # The bounds may differ from those that the agent trained with.
            bounds = (jnp.asarray(x) for x in (space.low, space.high))
            action = jnp.clip(action, *(jnp.broadcast_to(x, jnp.shape(action)) for x in bounds))
        return jnp.asarray(action, jax.dtypes.canonicalize_dtype(space.dtype))

    def _step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Transition, Observation]:
        """Returns the step as the environment gives it, and the observation before any reset."""
        found = self._env.step(key, state, action, params)
        values = "observation, state, reward, terminated, truncated, info"
        resets.require_count(f"{self.name}.step", found, values)
        return Transition(*found[:5]), found[5].get("final_observation")


class FiveValueSimulator(GymnaxSimulator):
    """An environment whose `step` returns (observation, state, reward, done, info).

    Such code often takes its parameters as a static argument, so here they are constants.
    """

    five_values = True

    def __init__(self, env: Environment, params: EnvParams):
        self._params, self._real = params, resets.has_step_env(env)
        try:
            super().__init__(env, params)
        except EmpjaxError as error:
            if "not enough values to unpack" not in str(error):
                raise
            self.five_values = False  # A wrapper turns the six values into five.
            super().__init__(env, params)

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, WorldState]:
        return jax.tree.map(jnp.asarray, self._env.reset(key, self._params))

    def action_space(self, params: EnvParams) -> Space:
        return super().action_space(self._params)

    def observation_space(self, params: EnvParams) -> Space | None:
        return super().observation_space(self._params)

    def check(self, params: EnvParams) -> None:
        """With no `step_env`, checks that the observation at an episode's end is its last one."""
        if self._real:
            return
        first, found, final = self._random_steps(params)
        done = np.asarray(_done(found))
        pairs = zip(jax.tree.leaves(found.observation), jax.tree.leaves(final), strict=True)
        if not done.any():
            return
        if not all(np.array_equal(x, y, equal_nan=True) for x, y in pairs):
            return super().check(params)  # It gives info["final_observation"].
        # After a reset, whatever every episode starts with, such as a step count, is so again.
        pairs = zip(jax.tree.leaves(first), jax.tree.leaves(found.state), strict=True)
        plain = ((x, y[done]) for x, y in pairs if isinstance(x, np.ndarray))
        if all(
            (ends == starts[0])[:, (starts == starts[0]).all(0)].all() for starts, ends in plain
        ):
            raise EmpjaxError(
                f"{self.name}.step seems to reset when an episode ends, so its last observation is "
                "lost. Give the class a step_env that does not reset, or return that observation "
                "as info['final_observation']."
            )

    def _step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Transition, Observation]:
        with resets.stepping():
            found = self._env.step(key, state, action, self._params)
        resets.require_count(f"{self.name}.step", found, "observation, state, reward, done, info")
        (shown, state, reward, done), info = jax.tree.map(jnp.asarray, found[:4]), found[4] or {}
        truncated = jnp.logical_and(done, info.get("truncated", False))
        terminated = jnp.logical_and(
            done, jnp.logical_or(~truncated, info.get("terminated", False))
        )
        final = shown if self._real else info.get("final_observation", shown)
        return Transition(shown, state, reward, terminated, truncated), final


def abilities_of(env: Environment) -> Abilities:
    """Returns what `env` offers. A wrapper has its own state, so it offers only what it defines."""

    def own(name: str) -> Any:
        return getattr(env, name) if hasattr(type(env), name) or name in vars(env) else None

    def method(name: str) -> Any:
        return own(name) if hasattr(type(env), name) and callable(own(name)) else None

    def number(name: str) -> float | None:
        return float(own(name)) if isinstance(own(name), int | float | np.number) else None

    if not isinstance(env, World):
        return Abilities(method("position"), method("hidden"), ceiling=number("ceiling"))
    fixed = env.from_the_papers
    return Abilities(
        position=env.position,
        hidden=env.hidden if type(env).hidden is not World.hidden else None,
        regions=env.regions,
        goals=env if fixed else None,
        ceiling=number("ceiling"),
        published=number("published"),
        lengths=env.lengths,
        scales=(env.observation_centre, env.observation_scale) if fixed else None,
        endless=fixed,
    )


def _done(found: Transition) -> jax.Array:
    return jnp.logical_or(found.terminated, found.truncated)


def _stale_final_observation(name: str) -> EmpjaxError:
    return EmpjaxError(
        f"{name}.step gives an info['final_observation'] that is not its observation, so an "
        "episode's last one would be wrong. A wrapper must change both in the same way."
    )
