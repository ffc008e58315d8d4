"""The `world` section of a config: filling in what the environment decides, and reading it back."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ..config import checked, differences, flatten, nest
from ..config.kinds import ANY_NUMBER, LITERAL, SWITCH, TEXT, Kind, count, several
from ..config.settings import DEFAULTS, NO_WORLD, WORLD_PARAMS
from ..errors import EmpjaxError, unknown
from ..types import Environment, EnvParams
from . import registry
from .adapters.gymnasium.source import Source

LENGTHS = ("history_steps", "skill_steps")
LARGEST_STORED = 1024
log = logging.getLogger("empjax")

Values = dict[str, Any]  # Parameters or settings by name, as JSON can hold them.


def resolve(
    config: ConfigDict,
    env: Environment | None = None,
    env_params: EnvParams | None = None,
    eval_env_params: EnvParams | None = None,
    name: str | None = None,
) -> ConfigDict:
    """Returns a checked copy of `config`, with all that the world decides filled in.

    The other arguments are those of `empjax.train`, and take the place of the config's. `name`
    is what `env` is called, if not after its class.
    """
    config = checked(config)
    name = name or (config.world.name if env is None else registry.name_of(registry.adopt(env)))
    env = registry.find(name) if env is None else registry.adopt(env)
    rules, defaults = _rules(name, env), env.default_params
    if isinstance(env_params, type(defaults)) and type(env_params) is not type(defaults):
        defaults = env_params  # The environment left `default_params` as gymnax has it.
    world = config.world.to_dict() | {"name": name}
    if config.world.name != name:
        world |= _rules(config.world.name, None).lent(config.world, rules)
    for key, given in (("params", env_params), ("eval_params", eval_env_params)):
        world[key] = {
            field: rules.kind(defaults, field).checked(f"world.{key}.{field}", value)
            for field, value in world[key].items()
        }
        if given is not None:
            world[key] = rules.passed(key, world, defaults, given)
    return nest(flatten(config.to_dict() | {"world": rules.completed(world, defaults)}))


def without_world(config: ConfigDict) -> ConfigDict:
    """As `resolve`, with no environment. The config of a paper's world lends only its lengths."""
    lengths: Values = dict(zip(LENGTHS, registry.DEFAULT_LENGTHS, strict=True))
    world = config.world.to_dict()
    if config.world.name in registry.WORLDS:
        env, params = registry.make(config.world.name)
        own = {
            k: WORLD_PARAMS[k].checked(k, x)
            for k, x in world["params"].items()
            if k in WORLD_PARAMS and hasattr(params, k)
        }
        lengths = dict(zip(LENGTHS, env.lengths(_with(params, own)), strict=True))
    world |= {key: x for key, x in lengths.items() if world[key] is None}
    world |= {"name": NO_WORLD, "params": {}, "eval_params": {}}
    return nest(flatten(config.to_dict() | {"world": world}))


def parameters(
    world: ConfigDict,
    env: Environment,
    env_params: EnvParams | None = None,
    eval_env_params: EnvParams | None = None,
) -> tuple[EnvParams, EnvParams]:
    """Returns a resolved section's parameters: those for training, and those for evaluation."""
    return _rules(world.name, env).parameters(world, env_params, eval_env_params)


def lengths_of(world: ConfigDict) -> tuple[tuple[int, int], int | None]:
    """Returns the steps of the longest history and of a skill, and any fewest of a history."""
    ranged = isinstance(world.history_steps, tuple)
    fewest, most = world.history_steps if ranged else (None, world.history_steps)
    return (most, world.skill_steps), fewest


def _rules(name: str, env: Environment | None) -> "_OpenRules":
    if isinstance(env, Source):
        return _ConstructorRules(name, env)
    return (_FixedRules if name in registry.WORLDS else _OpenRules)(name, env)


class _OpenRules:
    """How a config applies to a user's world, where every parameter and length is theirs to set."""

    def __init__(self, name: str, env: Environment):
        self.name, self.env = name, env

    def kind(self, defaults: EnvParams, name: str) -> Kind:
        """Returns how to read a parameter, which is as the type that its default has."""
        if name not in _fields(defaults):
            raise unknown(f"parameter of {self.name}:", name, _fields(defaults))
        default = getattr(defaults, name)
        if isinstance(default, str):
            return TEXT
        annotated = {field.name: field.type for field in dataclasses.fields(defaults)}[name]
        code = "f" if annotated in (float, "float") else np.asarray(default).dtype.kind
        kind = {"b": SWITCH, "f": ANY_NUMBER}.get(code, count(-(2**31), 2**32))
        return several(kind, np.size(default)) if np.ndim(default) else kind

    def passed(self, key: str, world: Values, defaults: EnvParams, given: EnvParams) -> Values:
        """Returns what the config keeps, under `key`, of parameters that were passed in Python."""
        base = defaults if key == "params" else _with(defaults, world["params"])
        return _stated(key, world[key], base, given)

    def lengths(self, params: EnvParams) -> Values | None:
        """Returns the lengths that the world itself proposes, if it does."""
        from .adapters.gymnax import abilities_of  # Late, since gymnax starts JAX's backend.

        own = abilities_of(self.env).lengths
        return dict(zip(LENGTHS, own(params), strict=True)) if own else None

    def completed(self, world: Values, defaults: EnvParams) -> Values:
        usual = dict(zip(LENGTHS, registry.DEFAULT_LENGTHS, strict=True))
        lengths = self.lengths(_with(defaults, world["params"])) or usual
        return world | {key: x for key, x in lengths.items() if world[key] is None}

    def lent(self, world: ConfigDict, borrower: "_OpenRules") -> Values:
        """Returns the changes to this world's section when another environment is passed."""
        return {}

    def parameters(
        self, world: ConfigDict, training: EnvParams | None, evaluation: EnvParams | None
    ) -> tuple[EnvParams, EnvParams]:
        training = _with(self.env.default_params, world.params) if training is None else training
        return training, _with(training, world.eval_params) if evaluation is None else evaluation


class _ConstructorRules(_OpenRules):
    """How a config applies to a Gymnasium environment, whose constructor takes the parameters."""

    def kind(self, defaults: EnvParams, name: str) -> Kind:
        return LITERAL

    def passed(self, key: str, world: Values, defaults: EnvParams, given: EnvParams) -> Values:
        if not isinstance(given, dict):
            raise EmpjaxError(
                f"Expected a dict for the constructor of {self.name}, not {given!r:.80}."
            )
        return {name: LITERAL.checked(f"world.{key}.{name}", x) for name, x in given.items()}

    def completed(self, world: Values, defaults: EnvParams) -> Values:
        lengths = zip(LENGTHS, registry.DEFAULT_LENGTHS, strict=True)
        return world | {key: length for key, length in lengths if world[key] is None}

    def lengths(self, params: EnvParams) -> Values | None:
        return None

    def parameters(
        self, world: ConfigDict, training: EnvParams | None, evaluation: EnvParams | None
    ) -> tuple[EnvParams, EnvParams]:
        return world.params.to_dict(), world.params.to_dict() | world.eval_params.to_dict()


class _FixedRules(_OpenRules):
    """How a config applies to one of the papers' worlds, whose rules fix the protocol."""

    def kind(self, defaults: EnvParams, name: str) -> Kind:
        own = self.settable(defaults)
        if name not in own:
            raise EmpjaxError(
                f"The world {self.name} has no parameter {name!r} (it has: "
                f"{', '.join(own) or 'none'}). Start from --config={self.name}."
            )
        return WORLD_PARAMS[name]

    def passed(self, key: str, world: Values, defaults: EnvParams, given: EnvParams) -> Values:
        super().passed(key, world, defaults, given)
        return self.settable(given)  # Training has other defaults than the environment.

    def settable(self, given: EnvParams) -> Values:
        return {name: x for name, x in _fields(given).items() if name in WORLD_PARAMS}

    def completed(self, world: Values, defaults: EnvParams) -> Values:
        params = self.settable(self.env.default_params)
        params |= _curriculum(params, True) | world["params"]
        own = self.lengths(_with(defaults, params)) or {}
        for key in (*LENGTHS, "history", "outcome", "resolution"):
            default = DEFAULTS[f"world.{key}"]
            if world[key] not in (default, own.get(key, default)):
                raise EmpjaxError(
                    f"{self.name} sets world.{key} itself, to {own.get(key, default)}. "
                    f"Leave it {default}."
                )
        return world | own | {"params": params}

    def lent(self, world: ConfigDict, borrower: _OpenRules) -> Values:
        """Lends the parameters that the other environment has too, and the lengths."""
        theirs = _fields(borrower.env.default_params)
        shared = {k: x for k, x in world.params.items() if type(theirs.get(k)) is type(x)}
        for_evaluation = _curriculum(shared, False) | world.eval_params.to_dict()
        lent: Values = {"params": shared, "eval_params": for_evaluation}
        if not borrower.lengths(borrower.env.default_params):
            env, params = registry.make(self.name)
            own = {k: x for k, x in world.params.items() if hasattr(params, k)}
            lengths = zip(LENGTHS, env.lengths(_with(params, own)), strict=True)
            lent |= {key: length for key, length in lengths if world[key] is None}
        return lent

    def parameters(
        self, world: ConfigDict, training: EnvParams | None, evaluation: EnvParams | None
    ) -> tuple[EnvParams, EnvParams]:
        params = _with(self.env.default_params, world.params)
        return params, _with(params, _curriculum(world.params, False) | world.eval_params.to_dict())


def _curriculum(params: Values, value: bool) -> Values:
    return {"curriculum": value} if "curriculum" in params else {}


def _stated(key: str, configured: Values, base: EnvParams, given: EnvParams) -> Values:
    """Returns how `given` differs from `base`. It takes the place of what was `configured`."""
    if base is not None and type(given) is not type(base):
        raise EmpjaxError(
            f"Expected the environment's parameters as a {type(base).__name__}, not {given!r:.80}. "
            "Use env.default_params.replace(…)."
        )
    values, before = _fields(given), _fields(base)
    for name, _, _ in differences(configured, {name: values.get(name) for name in configured}):
        log.warning("The parameters that were passed replace world.%s.%s.", key, name)
    return {name: x for name, x in values.items() if name in configured or x != before.get(name)}


def _fields(params: EnvParams) -> Values:
    """Returns those parameters that a config can hold: text, numbers and small arrays."""
    found: Values = {}
    for field in dataclasses.fields(params) if dataclasses.is_dataclass(params) else ():
        value = getattr(params, field.name)
        if isinstance(value, str | int | float):
            found[field.name] = value
        elif isinstance(getattr(value, "dtype", None), np.dtype) and value.size <= LARGEST_STORED:
            found[field.name] = tuple(value.ravel().tolist()) if value.ndim else value.item()
    return found


def _with(params: EnvParams, values: Mapping[str, Any]) -> EnvParams:
    changes = {}
    for name, value in values.items():
        old = getattr(params, name)
        is_array = hasattr(old, "dtype")
        changes[name] = np.array(value, old.dtype).reshape(old.shape) if is_array else value
    return dataclasses.replace(params, **changes) if changes else params
