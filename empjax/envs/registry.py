"""Worlds by name: the shipped ones, gymnax's, and the user's own."""

import importlib
import os
import sys
from typing import Any

from ..errors import EmpjaxError, unknown

WORLDS = {
    "password": "password.Password",
    "t_maze": "t_maze.TMaze",
    "agent_observation": "agent_observation.AgentObservation",
    "room": "rooms.Room",
    "noisy_room": "rooms.NoisyRoom",
    "gray_room": "rooms.GrayRoom",
    "noisy_gray_room": "rooms.NoisyGrayRoom",
    "plus": "plus.Plus",
    "push": "push.Push",
}


def make(name: str) -> tuple[Any, Any]:
    """Returns a gymnax environment, and its parameters for evaluation.

    Args:
        name: A shipped world, a gymnax id, or `module:Class`, which imports that module.

    >>> env, params = make("t_maze")
    >>> params.wait
    15
    """
    from ..devices.parallel import use_all_cores

    use_all_cores()  # The last chance: importing gymnax starts JAX's backend.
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


def name_of(env: Any) -> str:
    """Returns the name under which `make` gives an environment of this class."""
    require_environment(env)
    module, name = type(env).__module__, type(env).__qualname__
    shipped = {f"{__package__}.worlds.{path}": world for world, path in WORLDS.items()}
    if module.startswith("gymnax.environments."):
        return env.name
    return shipped.get(f"{module}.{name}", f"{module}:{name}")


def is_shipped(env: Any) -> bool:
    return name_of(env) in WORLDS


def require_environment(env: Any) -> None:
    calls = ("reset", "step", "action_space", "observation_space")
    if isinstance(env, type) or not all(callable(getattr(env, call, None)) for call in calls):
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
