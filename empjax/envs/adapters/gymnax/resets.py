"""Copies of an environment, and of those that it wraps, whose `step` never resets."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator, Sized
from typing import Any

import jax
import jax.numpy as jnp
from gymnax.environments.environment import Environment as GymnaxEnvironment

from ....errors import EmpjaxError
from ....types import ArrayLike, Environment, EnvParams, Key, WorldState

# While a step is traced: the observation and the state that each layer last returned, by its id.
_stepped: contextvars.ContextVar[dict[int, Any] | None] = contextvars.ContextVar(
    "stepped", default=None
)


class _NoReset(GymnaxEnvironment):
    """gymnax's `step`, without the reset that it computes at every step and mostly throws away."""

    def step(self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams = None) -> Any:
        params = self.default_params if params is None else params
        found = self.step_env(key, state, action, params)
        name = f"{type(self).__name__}.step_env"
        require_count(name, found, "observation, state, reward, terminated, info")
        observation, state, reward, terminated, info = found
        observation, state = jax.tree.map(jnp.asarray, (observation, state))
        # A class written for an older gymnax may have no `time`, and then applies its own limit.
        timed = hasattr(state, "time") and hasattr(params, "max_steps_in_episode")
        own = type(self).is_truncated is not GymnaxEnvironment.is_truncated
        truncated = self.is_truncated(state, params) if timed or own else False
        ends = {"terminated": terminated, "truncated": truncated, "final_observation": observation}
        return observation, state, reward, terminated, truncated, {**info, **ends}


class _NoResetFiveValues(_NoReset):
    """The same, for wrappers that expect the five values of an older gymnax."""

    def step(self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams = None) -> Any:
        *first, terminated, truncated, info = super().step(key, state, action, params)
        return *first, jnp.logical_or(terminated, truncated), info


def without_reset(
    env: Environment, five_values: bool = False, outer: tuple[int, ...] = ()
) -> Environment:
    """Returns a copy of `env`, and of those that it wraps, that skips the automatic reset.

    Args:
        env: The environment.
        five_values: Its layers follow the older API, so call their `step` inside `stepping`.
        outer: The ids of the layers around it.
    """
    kind: type = type(env)
    if isinstance(env, GymnaxEnvironment):
        base = _NoResetFiveValues if five_values else _NoReset
        kind = _subclass(kind, (base,) if kind is GymnaxEnvironment else (kind, base), {})
    if five_values:
        changes = {"step": _noting, "step_env": _noting, "reset": _held, "reset_env": _held}
        members = {x: wrap(getattr(kind, x)) for x, wrap in changes.items() if hasattr(kind, x)}
        kind = _subclass(kind, (kind,), members)
    copy: Environment = object.__new__(kind)
    outer = (*outer, id(env))
    for name, value in vars(env).items():
        inner = is_environment(value) and id(value) not in outer
        copy.__dict__[name] = without_reset(value, five_values, outer) if inner else value
    return copy


@contextlib.contextmanager
def stepping() -> Iterator[None]:
    """Within this, a reset that follows a layer's step gives back what that step gave.

    The five-value API keeps no last observation, and each library has its own copy of the code that
    swaps it for a fresh one. All of them step, reset, and then choose one of the two results.
    """
    token = _stepped.set({})
    try:
        yield
    finally:
        _stepped.reset(token)


def has_step_env(env: Environment, outer: tuple[int, ...] = ()) -> bool:
    """Returns whether the innermost layers have a `step_env`, whose observation is the real one."""
    outer = (*outer, id(env))
    inner = [x for x in vars(env).values() if is_environment(x) and id(x) not in outer]
    if inner:
        return all(has_step_env(layer, outer) for layer in inner)
    return getattr(type(env), "step_env", None) not in (None, GymnaxEnvironment.step_env)


def is_environment(value: object) -> bool:
    calls = ("reset", "step", "action_space", "observation_space")
    return not isinstance(value, type) and all(callable(getattr(value, x, None)) for x in calls)


def require_count(name: str, returned: Sized, expected: str) -> None:
    if len(returned) != len(expected.split()):
        raise EmpjaxError(f"{name} returns {len(returned)} values. Return ({expected}).")


def _subclass(kind: type, bases: tuple[type, ...], members: dict[str, Any]) -> type:
    return type(kind)(kind.__name__, bases, members | {"__module__": kind.__module__})


def _noting(step: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Environment, *arguments: Any, **named: Any) -> Any:
        found = step(self, *arguments, **named)
        if (stepped := _stepped.get()) is not None:
            stepped[id(self)] = tuple(found[:2])
        return found

    return call


def _held(reset: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: Environment, *arguments: Any, **named: Any) -> Any:
        return (_stepped.get() or {}).get(id(self)) or reset(self, *arguments, **named)

    return call
