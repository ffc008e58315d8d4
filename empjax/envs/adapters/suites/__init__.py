"""Other libraries' JAX environments, by name. Each library is an extra, and is imported late."""

import dataclasses
import importlib
import weakref
from typing import Any, NamedTuple

from ....errors import EmpjaxError, unknown
from ....types import Environment, EnvParams
from ..traced import TracedSimulator


class Suite(NamedTuple):
    """A library. Its adapter is the module here that has the suite's name.

    That module has `names()`, `make(name)`, `default_params(env)`, `code(env)` and `Simulator`.

    Attributes:
        module: What Python imports.
        bases: The modules whose classes its environments derive from.
        install: What its `pip install` line needs after the package's name.
    """

    module: str
    bases: str
    install: str = ""


#: By the prefix of a world's name, which is also the extra and the package that pip installs.
SUITES = {
    "xminigrid": Suite("xminigrid", "xminigrid.environment"),
    # Craftax asks for pygame, which has no wheel for Python 3.14, and needs it only for human play.
    "craftax": Suite("craftax", "craftax.environment_base.environment_bases", " imageio --no-deps"),
    "playground": Suite("mujoco_playground", "mujoco_playground._src.mjx_env"),
}
# What `find` knew of each environment that it made, since a library's object forgets its id.
_NAMED: "weakref.WeakKeyDictionary[Any, tuple[str, EnvParams]]" = weakref.WeakKeyDictionary()


@dataclasses.dataclass(init=False, eq=False)
class SuiteWorld:
    """What the library holds in place of a suite's environment.

    Only the two fields are part of a run's identity.

    Attributes:
        name: The name of the world in a config.
        code: What tells the environment from others of that name.
    """

    name: str
    code: object

    def __init__(self, suite: str, env: Environment):
        self._adapter, self._env, kind = _adapter(suite), env, type(env)
        self.name, self.default_params = _NAMED.get(env) or (
            f"{kind.__module__}:{kind.__qualname__}",
            self._adapter.default_params(env),
        )
        self.code = None if env in _NAMED else self._adapter.code(env)

    def make(self) -> Environment:
        """Returns the library's own object."""
        return self._env

    def simulator(self, params: EnvParams) -> TracedSimulator:
        return self._adapter.Simulator(self.name.rpartition(":")[2], self._env, params)


def find(name: str) -> SuiteWorld | None:
    """Returns the world called `suite/id`, or None if `name` does not start with a suite."""
    suite, _, identifier = name.partition("/")
    if suite not in SUITES or not identifier:
        return None
    adapter = _adapter(suite)
    if identifier not in adapter.names():
        raise unknown(f"world of {suite}:", identifier, adapter.names())
    env, params = adapter.make(identifier)
    _NAMED[env] = name, params
    return SuiteWorld(suite, env)


def of(env: object) -> SuiteWorld | None:
    """Returns the world of a suite's own object, or None for any other object."""
    if isinstance(env, SuiteWorld):
        return env
    modules = {kind.__module__ for kind in type(env).__mro__}
    return next((SuiteWorld(name, env) for name, x in SUITES.items() if x.bases in modules), None)


def _adapter(suite: str) -> Any:
    try:
        importlib.import_module(SUITES[suite].module)
    except ImportError as error:
        raise EmpjaxError(
            f"This world needs a missing library ({error}). Install empjax's `{suite}` extra, "
            f"or run: pip install {suite}{SUITES[suite].install}"
        ) from error
    return importlib.import_module(f".{suite}", __package__)
