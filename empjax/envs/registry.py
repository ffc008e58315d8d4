"""Worlds by name: the papers', gymnax's, and the user's own."""

import importlib
import os
import sys
from typing import Any

from ..devices import parallel
from ..errors import EmpjaxError, unknown
from ..types import Environment, EnvParams
from .task import HistoryFunction, Task
from .worlds import WORLDS

DEFAULT_LENGTHS = 0, 8  # The steps of the history and of a skill.


def make(name: str) -> tuple[Environment, EnvParams]:
    """Returns a gymnax environment, and its parameters for evaluation.

    Args:
        name: A shipped world, a gymnax id, or `module:Class`, which imports that module.

    >>> env, params = make("t_maze")
    >>> params.wait
    15
    """
    parallel.use_all_cores()  # The last chance: importing gymnax starts JAX's backend.
    import gymnax

    if name in WORLDS:
        module, world = WORLDS[name].split(".")
        env = getattr(importlib.import_module(f".worlds.{module}", __package__), world)()
    elif name in gymnax.registered_envs:
        env = gymnax.make(name)[0]
    elif ":" in str(name):
        factory = import_named(name)
        try:
            env = factory()
        except Exception as error:
            raise EmpjaxError(
                f"Cannot make {name} ({type(error).__name__}: {error}). Name a class, or a "
                "function, that gives a gymnax environment and needs no arguments."
            ) from error
        require_environment(env)
    else:
        raise unknown("world", str(name), [*WORLDS, *gymnax.registered_envs])
    return env, env.default_params


def name_of(env: Environment) -> str:
    """Returns the name under which `make` gives an environment of this class."""
    require_environment(env)
    module, name = type(env).__module__, type(env).__qualname__
    shipped = {f"{__package__}.worlds.{path}": world for world, path in WORLDS.items()}
    if module.startswith("gymnax.environments."):
        return env.name
    return shipped.get(f"{module}.{name}", f"{module}:{name}")


def make_task(
    env: Environment,
    params: EnvParams | None = None,
    lengths: tuple[int, int] = DEFAULT_LENGTHS,
    history: str | HistoryFunction = "zero",
) -> Task:
    """Returns the task of `env`. One of the papers' worlds keeps its own `lengths`.

    >>> make_task(*make("t_maze")).history_steps
    16
    """
    require_environment(env)
    from .adapters.gymnax import GymnaxSimulator

    params = env.default_params if params is None else params
    simulator = GymnaxSimulator(env, params)
    if simulator.abilities.scales and simulator.abilities.lengths:
        lengths = simulator.abilities.lengths(params)
    return Task(simulator, params, *lengths, history)


def require_environment(env: Environment) -> None:
    parallel.use_all_cores()
    from .adapters.gymnax import is_environment

    if not is_environment(env):
        raise EmpjaxError(
            f"Expected a gymnax environment, not {env!r:.80}. Give an instance of a subclass of "
            "gymnax's Environment, such as the first thing that empjax.make returns."
        )


def import_named(path: str) -> Any:
    """Returns what `module:name` names. The module may be in the current directory."""
    module, _, name = (part.strip() for part in path.rpartition(":"))
    module = module.removeprefix("./").removesuffix(".py").replace("/", ".")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise EmpjaxError(
            f"Cannot import {path} ({type(error).__name__}: {error}). "
            f"Give module:name, for a module that Python can import from {os.getcwd()}."
        ) from error
