"""`Source`: a way to make copies of a Gymnasium environment."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

import cloudpickle
import gymnasium

from ....errors import EmpjaxError, unknown
from ....types import Json

PREFIX = "gymnasium/"


@dataclasses.dataclass(frozen=True)
class Source:
    """What the library holds in place of a Gymnasium environment, since it needs many of them.

    Attributes:
        name: The name of the world in a config.
        factory: Makes one environment, from `world.params` as keywords. It goes to other processes.
        code: What a run's identity is a hash of.
    """

    name: str
    factory: Callable[..., gymnasium.Env]
    code: object
    default_params = None

    def make(self, **arguments: Any) -> gymnasium.Env:
        try:
            env = self.factory(**arguments)
        except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
            extra = 'pip install "gymnasium[mujoco]"'
            remedy = f"For MuJoCo, install empjax's `mujoco` extra or run: {extra}"
            raise EmpjaxError(f"{self.name} needs a missing library ({error}). {remedy}") from error
        except Exception as error:
            raise EmpjaxError(
                f"Cannot make {self.name} ({type(error).__name__}: {error}). Its constructor gets "
                f"world.params, which are {arguments or 'empty'}."
            ) from error
        if not isinstance(env, gymnasium.Env):
            raise EmpjaxError(
                f"{self.name} gives {env!r:.80}. A function as env= must make one Gymnasium "
                "environment. For a gymnax environment, give an instance."
            )
        return env

    def rendering(self) -> "Source":
        """Returns the source of the same environment, with `render` giving frames."""
        return dataclasses.replace(self, factory=functools.partial(_rendering, self.factory))

    def pickled(self, arguments: Json) -> bytes:
        """Returns a function of no arguments that makes one environment, for a worker."""
        return _pickled(functools.partial(self.factory, **arguments), self.name)


def arguments(params: object) -> Json:
    """Returns the parameters that a user passed, as keywords for an environment's constructor."""
    if not isinstance(found := params or {}, dict):
        raise EmpjaxError("A Gymnasium environment's parameters are a dict for its constructor.")
    return found


def is_gymnasium(value: object) -> bool:
    """Returns whether `value` is a Gymnasium environment, or the class of one."""
    return issubclass(value if inspect.isclass(value) else type(value), gymnasium.Env)


def registered(name: str, identifier: str) -> Source:
    """Returns the source of a Gymnasium id."""
    if identifier not in gymnasium.registry:
        raise unknown("Gymnasium id", identifier, gymnasium.registry)
    spec = gymnasium.spec(identifier)
    code: object = spec.entry_point
    if isinstance(code, str) and not code.startswith("gymnasium."):
        code = gymnasium.envs.registration.load_env_creator(code)
    make = functools.partial(gymnasium.make, spec, disable_env_checker=True)
    return Source(name, make, (code, spec.kwargs, spec.max_episode_steps))


def of(given: object) -> Source | None:
    """Returns the source of an environment, its class, or a function that makes one; else None."""
    if isinstance(given, Source):
        return given
    if isinstance(given, gymnasium.Env):
        return _of_instance(given)
    if not (is_gymnasium(given) or inspect.isroutine(given) or type(given) is functools.partial):
        return None
    assert callable(given)
    return Source(_path(getattr(given, "func", given)), given, given)


def one(given: object, params: object) -> gymnasium.Env | None:
    """As `of`, but returns an environment. An instance is returned as it is, and not copied."""
    if isinstance(given, gymnasium.Env) and not params:
        return given
    found = of(given)
    return found.make(**arguments(params)) if found else None


def _of_instance(env: gymnasium.Env) -> Source:
    layers, spec = [env], env.unwrapped.spec
    while isinstance(layers[-1], gymnasium.Wrapper):
        layers.append(layers[-1].env)
    own = [type(x) for x in layers if not type(x).__module__.startswith("gymnasium.")]
    plain = env.spec and not own and not env.spec.additional_wrappers and spec
    name = PREFIX + spec.id if plain and spec else _path(type(env))
    # Its attributes change as it runs, so only its behaviour can show those that matter.
    code = own, [type(x).__name__ for x in layers], spec and spec.kwargs
    return Source(name, functools.partial(_unpickled, _pickled(env, name)), code)


def _rendering(factory: Callable[..., gymnasium.Env], **arguments: Any) -> gymnasium.Env:
    try:
        return factory(**arguments | {"render_mode": "rgb_array"})
    except (TypeError, ValueError):  # An instance, or a function that takes no render mode.
        env = factory(**arguments)
        env.unwrapped.render_mode = "rgb_array"
        return env


def _unpickled(data: bytes, **arguments: Any) -> gymnasium.Env:
    if arguments:
        raise ValueError("it has been made already, so pass a function that makes it")
    return cloudpickle.loads(data)


def _pickled(value: object, name: str) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:
        raise EmpjaxError(
            f"{name} cannot be sent to other processes ({type(error).__name__}: {error}). As env=, "
            "pass a function that makes it from nothing."
        ) from error


def _path(code: Any) -> str:
    return f"{code.__module__}:{code.__qualname__}"
