"""gymnax environments and their wrappers, without the automatic reset."""

import contextlib
import hashlib
from collections.abc import Sized
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from gymnax.environments.environment import Environment as GymnaxEnvironment

from ...errors import EmpjaxError
from ...types import ArrayLike, Environment, EnvParams, Key, Observation, Space, WorldState
from .. import checks
from ..actions import Actions, require_supported
from ..task import Abilities, Simulator
from ..worlds.base import World

CHECKED_EPISODES, CHECKED_STEPS = 64, 24


class GymnaxSimulator(Simulator):
    """A gymnax environment. Building one traces it with `params`, and so finds most faults."""

    def __init__(self, env: Environment, params: EnvParams):
        self.name, self.abilities = type(env).__name__, abilities_of(env)
        self._env = env if self.abilities.scales else _without_reset(env)
        self._wrapped = getattr(type(env), "step", None) is not GymnaxEnvironment.step
        self._code = type(env), self.abilities.ceiling, self.abilities.scales or self._trace(params)

    # Two environments share compiled programs if they trace to the same program.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, GymnaxSimulator) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, WorldState]:
        if self.abilities.endless:
            return self._env.reset_env(key, params)
        return self._env.reset(key, params)

    def step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Observation, WorldState, ArrayLike]:
        if self.abilities.endless:
            observation, state, *_ = self._env.step_env(key, state, action, params)
            return observation, state, False
        shown, state, done, final = self._step(key, state, action, params)
        # A class or a wrapper may have an automatic reset of its own.
        return optax.tree.where(done, final, shown), state, done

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
        actions = Actions.of(self.action_space(params))

        def step(state: WorldState, keys: Key) -> tuple[WorldState, tuple[jax.Array, jax.Array]]:
            shown, state, done, final = self._step(keys[0], state, actions.sample(keys[1]), params)
            pairs = zip(jax.tree.leaves(shown), jax.tree.leaves(final), strict=True)
            same = [jnp.allclose(x, y, atol=0, equal_nan=True) for x, y in pairs]
            return state, (done, ~done & ~jnp.array(same).all())

        def episode(key: Key) -> tuple[jax.Array, jax.Array]:
            keys = jax.random.split(key, (CHECKED_STEPS + 1, 2))
            return jax.lax.scan(step, self.reset(keys[0, 0], params)[1], keys[1:])[1]

        keys = jax.random.split(jax.random.key(0), CHECKED_EPISODES)
        done, stale = jax.jit(jax.vmap(episode))(keys)
        if np.any(done) and np.any(stale):
            raise _stale_final_observation(self.name)

    def _step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Observation, WorldState, jax.Array, Observation]:
        space = self.action_space(params)
        if hasattr(space, "low"):  # The bounds may differ from those that the agent trained with.
            bounds = (jnp.asarray(x) for x in (space.low, space.high))
            action = jnp.clip(action, *(jnp.broadcast_to(x, jnp.shape(action)) for x in bounds))
        action = jnp.asarray(action, jax.dtypes.canonicalize_dtype(space.dtype))
        found = self._env.step(key, state, action, params)
        _count(
            f"{self.name}.step", found, "observation, state, reward, terminated, truncated, info"
        )
        shown, state, _, terminated, truncated, info = found
        return shown, state, jnp.logical_or(terminated, truncated), info.get("final_observation")

    def _trace(self, params: EnvParams) -> str:
        """Checks a reset and a step, and returns a hash of the program that they make."""
        with checks.tracing(f"{self.name}.action_space", "It must return a gymnax space."):
            require_supported(space := self.action_space(params))

        def reset_and_step(key: Key, action: jax.Array, params: EnvParams) -> Any:
            with checks.tracing(f"{self.name}.reset"):
                observation, state = self.reset(key, params)
            with checks.tracing(f"{self.name}.step"):
                shown, after, done, final = self._step(key, state, action, params)
                checks.require_same(
                    self.name,
                    {"observation": observation, "state": state},
                    {"observation": shown, "state": after},
                )
            if checks.shapes(final) != checks.shapes(shown):
                raise _stale_final_observation(self.name)
            return observation, state, shown, after, done, final

        action = np.zeros(space.shape, np.int32 if hasattr(space, "n") else np.float32)
        with checks.tracing(f"{self.name}'s parameters"):
            arguments = jax.eval_shape(lambda *x: x, jax.random.key(0), action, params)
        program = jax.jit(reset_and_step).lower(*arguments)
        return hashlib.sha256(program.as_text().encode()).hexdigest()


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


class _NoReset(GymnaxEnvironment):
    """gymnax's `step`, without the reset that it computes at every step and mostly throws away."""

    def step(self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams = None) -> Any:
        params = self.default_params if params is None else params
        found = self.step_env(key, state, action, params)
        name = f"{type(self).__name__}.step_env"
        _count(name, found, "observation, state, reward, terminated, info")
        observation, state, reward, terminated, info = found
        observation, state = jax.tree.map(jnp.asarray, (observation, state))
        truncated = self.is_truncated(state, params)
        ends = {"terminated": terminated, "truncated": truncated, "final_observation": observation}
        return observation, state, reward, terminated, truncated, {**info, **ends}


def _without_reset(env: Environment, outer: tuple[int, ...] = ()) -> Environment:
    """Returns a copy of `env`, and of those that it wraps, in which `_NoReset` takes each step."""
    kind: type = type(env)
    if isinstance(env, GymnaxEnvironment):
        bases = (_NoReset,) if kind is GymnaxEnvironment else (kind, _NoReset)
        kind = type(kind)(kind.__name__, bases, {"__module__": kind.__module__})
    copy: Environment = object.__new__(kind)
    outer = (*outer, id(env))
    for name, value in vars(env).items():
        inner = is_environment(value) and id(value) not in outer
        copy.__dict__[name] = _without_reset(value, outer) if inner else value
    return copy


def is_environment(value: object) -> bool:
    calls = ("reset", "step", "action_space", "observation_space")
    return not isinstance(value, type) and all(callable(getattr(value, x, None)) for x in calls)


def _count(name: str, returned: Sized, expected: str) -> None:
    if len(returned) != len(expected.split()):
        raise EmpjaxError(f"{name} returns {len(returned)} values. Return ({expected}).")


def _stale_final_observation(name: str) -> EmpjaxError:
    return EmpjaxError(
        f"{name}.step gives an info['final_observation'] that is not its observation, so an "
        "episode's last one would be wrong. A wrapper must change both in the same way."
    )
