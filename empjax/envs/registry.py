"""Worlds by name: the papers', other libraries', and the user's own."""

import importlib
import os
import sys
from typing import Any

from ..devices import parallel
from ..errors import EmpjaxError, unknown
from ..types import Environment, EnvParams
from .adapters import starts, suites
from .adapters.base import Adapter
from .adapters.gymnasium import source
from .adapters.traced import TracedSimulator
from .task import HistoryFunction, Task
from .worlds import WORLDS

DEFAULT_LENGTHS = 0, 8  # The steps of the history and of a skill.
_STAND_INS = source.Source, suites.SuiteWorld  # They have a `name`, and `make` the real thing.


def make(name: str) -> tuple[Environment, EnvParams]:
    """Returns an environment, and its parameters for evaluation. A Gymnasium one has None.

    Args:
        name: One of the papers' worlds, a gymnax id, or `LIBRARY/ID` for gymnasium, xminigrid,
            craftax or playground. `module:Class` imports that module.

    >>> env, params = make("t_maze")
    >>> params.wait
    15
    """
    env = find(name)
    return env.make() if isinstance(env, _STAND_INS) else env, env.default_params


def find(name: str) -> Environment:
    """As `make`, but in the form that `adopt` gives."""
    parallel.use_all_cores()  # The last chance: importing gymnax starts JAX's backend.
    if name in WORLDS:
        module, world = WORLDS[name].split(".")
        return getattr(importlib.import_module(f".worlds.{module}", __package__), world)()
    if str(name).startswith(source.PREFIX):
        module, _, last = name.removeprefix(source.PREFIX).rpartition(":")
        own = getattr(import_named(f"{module}:"), last, None) if module else None
        return source.Source(name, own, own) if own else source.registered(name, last)
    if ":" in str(name):
        return _own(name, import_named(name))
    if found := suites.find(str(name)):
        return found
    import gymnasium
    import gymnax

    if name not in gymnax.registered_envs:
        if name in gymnasium.registry:
            raise EmpjaxError(f"Unknown world {name!r}. Did you mean {source.PREFIX + name!r}?")
        raise unknown("world", str(name), [*WORLDS, *gymnax.registered_envs])
    return gymnax.make(name)[0]


def _own(name: str, factory: Any) -> Environment:
    if not source.is_gymnasium(factory):
        try:
            env = factory()
        except Exception as error:
            raise EmpjaxError(
                f"Cannot make {name} ({type(error).__name__}: {error}). Name a class, or a "
                "function, that gives an environment and needs no arguments."
            ) from error
        if not source.is_gymnasium(env):
            return adopt(env)
        env.close()
    return source.Source(name, factory, factory)


def adopt(env: Environment) -> Environment:
    """Returns what the user gave as `env=`, as a gymnax environment, `Source` or `SuiteWorld`."""
    parallel.use_all_cores()
    if found := source.of(env) or suites.of(env):
        return found
    from .adapters.gymnax import is_environment

    if not is_environment(env):
        raise EmpjaxError(
            f"Expected an environment, not {env!r:.80}. Give an instance of a gymnax or Gymnasium "
            "environment, or of a suite's, such as the first thing that empjax.make returns."
        )
    if not hasattr(env, "default_params"):
        raise EmpjaxError(
            f"{type(env).__name__} has no default_params. Add that attribute; it may be None."
        )
    return env


def name_of(env: Environment) -> str:
    """Returns the name under which `make` gives an environment like `env`, which is adopted."""
    module, name = type(env).__module__, type(env).__qualname__
    ours = {f"{__package__}.worlds.{path}": world for world, path in WORLDS.items()}
    if module.startswith("gymnax.environments.") or isinstance(env, _STAND_INS):
        return env.name
    return ours.get(f"{module}.{name}", f"{module}:{name}")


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
    simulator, params = make_simulator(env, params)
    if simulator.abilities.scales and simulator.abilities.lengths:
        lengths = simulator.abilities.lengths(params)
    if isinstance(simulator, TracedSimulator) and simulator.costly_reset:
        simulator, params = starts.reusing(simulator, params)
    return Task(simulator, params, *lengths, history)


def make_simulator(env: Environment, params: EnvParams | None) -> tuple[Adapter, EnvParams]:
    """Returns the adapter that suits `env`, and the parameters that it takes."""
    env = adopt(env)
    if isinstance(env, source.Source):
        from .adapters.gymnasium import robots
        from .adapters.gymnasium import simulator as workers

        arguments = source.arguments(params)
        kind = (
            robots.RobotSimulator if robots.serves(env, arguments) else workers.GymnasiumSimulator
        )
        return kind(env, arguments), None
    params = env.default_params if params is None else params
    if isinstance(env, suites.SuiteWorld):
        return env.simulator(params), params
    from .adapters.gymnax import GymnaxSimulator

    return GymnaxSimulator.of(env, params), params


def import_named(path: str) -> Any:
    """Returns what `module:name` names, or the module. It may be in the current directory."""
    module, _, name = (part.strip() for part in path.rpartition(":"))
    module = module.removeprefix("./").removesuffix(".py").replace("/", ".")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = importlib.import_module(module)
        return getattr(found, name) if name else found
    except Exception as error:
        raise EmpjaxError(
            f"Cannot import {path} ({type(error).__name__}: {error}). "
            f"Give module:name, for a module that Python can import from {os.getcwd()}."
        ) from error
