"""Tracing a user's code once, so that a fault in it gets a message and not a deep traceback."""

import contextlib
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path

import jax

from ..errors import EmpjaxError
from ..types import PyTree
from .actions import Actions
from .observations import Observations
from .task import Task

_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"), "<")
_PACKAGE = str(Path(__file__).parents[1])
TRACEABLE = (
    "It must work under jax.jit: use jax.numpy, jnp.where in place of `if`, and "
    "struct.field(pytree_node=False) for a parameter that sets a shape."
)
RENAME = "If it has another purpose, give it another name."
COMMON_FAILURES, FEW_FAILURES = 0.05, 10


@contextlib.contextmanager
def tracing(what: str, remedy: str = TRACEABLE) -> Iterator[None]:
    """Turns any error into one that says that `what` failed, at which line, and the `remedy`."""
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


def check_task(task: Task) -> None:
    """Checks what an adapter's tracing cannot: the running world, its history and its abilities."""
    key, actions = jax.random.key(0), task.actions()
    task.simulator.check(task.params)
    state = jax.eval_shape(Task.start, task, key)
    if callable(task.history):
        with tracing("The history function", f"It takes (key, observation). {TRACEABLE}"):
            given = jax.eval_shape(
                lambda x: task.history_action(key, x, actions), state.observation
            )
        if given.shape != actions.shape:
            raise EmpjaxError(
                f"The history function gives shape {given.shape}. "
                f"Return one action, of shape {actions.shape}."
            )
    if task.abilities.position:
        with tracing(f"{task.name}.position", f"It maps a state to (x, y). {RENAME}"):
            jax.eval_shape(task.bodies, state)
    if task.abilities.hidden:
        with tracing(f"{task.name}.hidden", f"It maps (state, observation) to a dict. {RENAME}"):
            jax.eval_shape(task.hidden, state)


def check_fits(task: Task, actions: Actions, observations: Observations) -> None:
    """Checks that an agent with these spaces can run in `task`. The bounds may differ."""
    given, found = task.actions(), task.observations().shapes
    if (found, given.shape, given.size) != (observations.shapes, actions.shape, actions.size):
        raise EmpjaxError(
            f"The agent takes observations of shape {observations.shapes} and gives {actions}, "
            f"but {task.name} has {found} and {given}. "
            "Give a world, and parameters, with the agent's spaces."
        )


def require_copies(task: Task, what: str) -> None:
    if task.abilities.host_batch:
        raise EmpjaxError(
            f"{what} runs many times from one state, and the state of {task.name} cannot be "
            "copied. empjax.evaluate scores an agent there."
        )


def too_many_failures(dropped: float, episodes: float, independent: bool = True) -> bool:
    """Returns whether episodes with a NaN are too common to leave out.

    Training's episodes can share their noise and fail together, so more of those may.
    """
    return dropped > max(FEW_FAILURES, (COMMON_FAILURES if independent else 0.5) * episodes)


def common_failures(task: Task, share: float, when: str) -> EmpjaxError:
    return EmpjaxError(
        f"{task.name} returns NaN or infinity in {share:.0%} of its episodes {when}. Guard the "
        "divisions, roots and logarithms behind its observations, or narrow the action space."
    )


def require_same(name: str, reset: dict[str, PyTree], stepped: dict[str, PyTree]) -> None:
    """Checks that each named pytree has the same shapes after a step as after a reset."""
    for what in reset:
        before, after = shapes(reset[what]), shapes(stepped[what])
        for path in before | after:
            if before.get(path) != after.get(path):
                raise EmpjaxError(
                    f"{name} changes shapes: {what}{path} is {before.get(path)} after a reset, "
                    f"but {after.get(path)} after a step. Keep one shape and type for each array."
                )


def shapes(tree: PyTree) -> dict[str, str]:
    """Returns the type and shape of each array, by path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): f"{x.dtype}{list(x.shape)}" for path, x in leaves}
