"""Tracing a user's code once, so that a fault in it gets a message and not a deep traceback."""

import contextlib
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from ..errors import EmpjaxError
from .actions import Actions
from .observations import Observations
from .task import Task

_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), "<")
_PACKAGE = str(Path(__file__).parents[1])
TRACEABLE = (
    "It must work under jax.jit: use jax.numpy, jnp.where in place of `if`, and "
    "struct.field(pytree_node=False) for a parameter that sets a shape."
)


@contextlib.contextmanager
def tracing(what: str, remedy: str = TRACEABLE) -> Iterator[None]:
    """Turns any error into one that gives `what` failed, the user's line, and `remedy`."""
    try:
        yield
    except EmpjaxError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if not f.filename.startswith((*_LIBRARIES, _PACKAGE))]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise EmpjaxError(f"{what} cannot be traced{place} ({cause}). {remedy}") from error


def check(task: Task) -> tuple[Actions, Any]:
    """Returns the task's actions and the shapes of an observation, if training can use it."""
    env, params, key = task.env, task.params, jax.random.key(0)
    name = type(env).__name__
    with tracing(f"{name}.action_space", "It must return a gymnax space."):
        actions = Actions.of(env.action_space(params))
    with tracing(f"{name}.reset"):
        observation, state = jax.eval_shape(env.reset, key, params)
    with tracing(f"{name}.step"):
        action = jax.eval_shape(lambda task: task.allowed(actions.zero()), task)
        if hasattr(env, "step_env"):  # gymnax's `step` would fail on what this explains.
            inner = jax.eval_shape(env.reset_env, key, params)
            stepped = jax.eval_shape(env.step_env, key, inner[1], action, params)
            _count(f"{name}.step_env", stepped, "observation, state, reward, terminated, info")
            _same(name, inner, stepped)
        stepped = jax.eval_shape(env.step, key, state, action, params)
        _count(f"{name}.step", stepped, "observation, state, reward, terminated, truncated, info")
        _same(name, (observation, state), stepped)
        if shapes(stepped[5].get("final_observation")) != shapes(observation):
            raise stale_final_observation(name)
    if callable(task.history):
        with tracing("The history function", f"It takes (key, observation). {TRACEABLE}"):
            given = jax.eval_shape(lambda x: task.history_action(key, x, actions), observation)
        if given.shape != actions.shape:
            raise EmpjaxError(
                f"The history function gives shape {given.shape}. "
                f"Return one action, of shape {actions.shape}."
            )
    return actions, observation


def declared(task: Task) -> Any:
    """Returns the observation space, if the environment declares one."""
    with contextlib.suppress(NotImplementedError):
        return task.env.observation_space(task.params)


def check_fits(task: Task, actions: Actions, observations: Observations) -> None:
    """Checks that an agent with these spaces can run in `task`. The bounds may differ."""
    given, example = check(task)
    found = Observations.of(example).shapes
    if (found, given.shape, given.size) != (observations.shapes, actions.shape, actions.size):
        raise EmpjaxError(
            f"The agent takes observations of shape {observations.shapes} and gives {actions}, "
            f"but {type(task.env).__name__} has {found} and {given}. "
            "Give a world, and parameters, with the agent's spaces."
        )


def require_same(name: str, reset: dict[str, Any], stepped: dict[str, Any]) -> None:
    """Checks that each named pytree has the same shapes after a step as after a reset."""
    for what in reset:
        before, after = shapes(reset[what]), shapes(stepped[what])
        for path in before | after:
            if before.get(path) != after.get(path):
                raise EmpjaxError(
                    f"{name} changes shapes: {what}{path} is {before.get(path)} after a reset, "
                    f"but {after.get(path)} after a step. Keep one shape and type for each array."
                )


def stale_final_observation(name: str) -> EmpjaxError:
    return EmpjaxError(
        f"{name}.step gives an info['final_observation'] that is not its observation, so an "
        "episode's last one would be wrong. A wrapper must change both in the same way."
    )


def _count(name: str, returned: Any, expected: str) -> None:
    if len(returned) != len(expected.split()):
        raise EmpjaxError(f"{name} returns {len(returned)} values. Return ({expected}).")


def _same(name: str, reset: Any, stepped: Any) -> None:
    parts = (dict(zip(("observation", "state"), x, strict=False)) for x in (reset, stepped))
    require_same(name, *parts)


def shapes(tree: Any) -> dict[str, str]:
    """Returns the type and shape of each array, by path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): f"{x.dtype}{list(x.shape)}" for path, x in leaves}
