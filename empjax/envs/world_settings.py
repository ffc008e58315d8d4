"""The `world` section of a config: filling in what the environment decides, and reading it back."""

import dataclasses
import logging
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from ..config.kinds import SWITCH, TEXT, Kind, count, number, several
from ..config.settings import DEFAULTS, WORLD_PARAMS
from ..errors import EmpjaxError, unknown
from . import registry

LENGTHS = {"history_steps": 0, "skill_steps": 8}  # For a world that does not set its own.
LARGEST_STORED = 1024
log = logging.getLogger("empjax")


def section(
    world: ConfigDict, name: str, env: Any, env_params: Any, eval_env_params: Any
) -> dict[str, Any]:
    """Returns the `world` section for `env`, called `name`, with any parameters that are given."""
    defaults, found = env.default_params, world.to_dict() | {"name": name}
    if isinstance(env_params, type(defaults)) and type(env_params) is not type(defaults):
        defaults = env_params  # The environment left `default_params` as gymnax has it.
    if world.name in registry.WORLDS and world.name != name:
        found |= _borrowed(world, env)
    for key, given in (("params", env_params), ("eval_params", eval_env_params)):
        base = defaults if key == "params" else _with(defaults, found["params"])
        found[key] = {
            field: _read(name, defaults, field, value) for field, value in found[key].items()
        }
        if given is not None:
            found[key] = _stated(key, found[key], base, given)
            if name in registry.WORLDS:  # Its training has defaults of its own, so state them all.
                found[key] = {k: x for k, x in _fields(given).items() if k in WORLD_PARAMS}
    if name in registry.WORLDS:
        return _shipped(found, env)
    params = _with(defaults, found["params"])
    own = env.lengths(params) if _is_ours(env) else LENGTHS.values()
    return found | {k: x for k, x in zip(LENGTHS, own, strict=True) if found[k] is None}


def parameters(
    world: ConfigDict, env: Any, env_params: Any = None, eval_env_params: Any = None
) -> tuple[Any, Any]:
    """Returns a resolved section's parameters: for training, and for evaluation."""
    shipped = world.name in registry.WORLDS
    if env_params is None or shipped:
        env_params = _with(env.default_params, world.params)
    if eval_env_params is None or shipped:
        plain = {"curriculum": False} if shipped and "curriculum" in world.params else {}
        eval_env_params = _with(env_params, plain | world.eval_params.to_dict())
    return env_params, eval_env_params


def _read(world: str, defaults: Any, name: str, value: Any) -> Any:
    """Reads a parameter's value, which may be text, as the type that its default has."""
    fields = _fields(defaults)
    if world in registry.WORLDS:
        fields = {field: x for field, x in fields.items() if field in WORLD_PARAMS}
        if name not in fields:
            raise EmpjaxError(
                f"The world {world} has no parameter {name!r} (it has: "
                f"{', '.join(fields) or 'none'}). Start from --config={world}."
            )
    elif name not in fields:
        raise unknown(f"parameter of {world}:", name, fields)
    kind = WORLD_PARAMS[name] if world in registry.WORLDS else _kind(defaults, name)
    return kind.checked(f"world.params.{name}", value)


def _shipped(found: dict[str, Any], env: Any) -> dict[str, Any]:
    name, defaults = found["name"], _fields(env.default_params)
    params = {key: defaults[key] for key in WORLD_PARAMS if key in defaults}
    params |= {"curriculum": True} if "curriculum" in params else {}
    params |= {key: x for key, x in found["params"].items() if key in params}
    own = dict(zip(LENGTHS, env.lengths(_with(env.default_params, params)), strict=True))
    for key in (*LENGTHS, "history", "outcome", "resolution"):
        default = DEFAULTS[f"world.{key}"]
        if found[key] not in (default, own.get(key, default)):
            raise EmpjaxError(
                f"{name} sets world.{key} itself, to {own.get(key, default)}. Leave it {default}."
            )
    return found | own | {"params": params}


def _borrowed(world: ConfigDict, env: Any) -> dict[str, Any]:
    """Returns what carries over from a shipped world's config to another environment."""
    fields = _fields(env.default_params)
    shared = {k: x for k, x in world.params.items() if type(fields.get(k)) is type(x)}
    plain = {"curriculum": False} if "curriculum" in shared else {}
    found: dict[str, Any] = {"params": shared, "eval_params": plain | world.eval_params.to_dict()}
    if not _is_ours(env):
        shipped, params = registry.make(world.name)
        own = {k: x for k, x in world.params.items() if hasattr(params, k)}
        lengths = zip(LENGTHS, shipped.lengths(_with(params, own)), strict=True)
        found |= {key: length for key, length in lengths if world[key] is None}
    return found


def _stated(key: str, configured: dict[str, Any], base: Any, given: Any) -> dict[str, Any]:
    """Returns how `given` differs from `base`. It takes the place of what was `configured`."""
    if base is not None and type(given) is not type(base):
        raise EmpjaxError(
            f"Expected the environment's parameters as a {type(base).__name__}, not {given!r:.80}. "
            "Use env.default_params.replace(…)."
        )
    values, before = _fields(given), _fields(base)
    for name in (name for name, value in configured.items() if values.get(name) != value):
        log.warning("The parameters that were passed replace world.%s.%s.", key, name)
    return {name: x for name, x in values.items() if name in configured or x != before.get(name)}


def _fields(params: Any) -> dict[str, Any]:
    """Returns those parameters that a config can hold: text, numbers and small arrays."""
    found: dict[str, Any] = {}
    for field in dataclasses.fields(params) if dataclasses.is_dataclass(params) else ():
        value = getattr(params, field.name)
        if isinstance(value, str | int | float):
            found[field.name] = value
        elif isinstance(getattr(value, "dtype", None), np.dtype) and value.size <= LARGEST_STORED:
            found[field.name] = tuple(value.ravel().tolist()) if value.ndim else value.item()
    return found


def _kind(params: Any, name: str) -> Kind:
    default = getattr(params, name)
    if isinstance(default, str):
        return TEXT
    annotated = {field.name: field.type for field in dataclasses.fields(params)}[name]
    code = "f" if annotated in (float, "float") else np.asarray(default).dtype.kind
    kind = {"b": SWITCH, "f": number(-np.inf, np.inf)}.get(code, count(-(2**31), 2**32))
    return several(kind, np.size(default)) if np.ndim(default) else kind


def _with(params: Any, values: Any) -> Any:
    changes = {}
    for name, value in values.items():
        old = getattr(params, name)
        is_array = hasattr(old, "dtype")
        changes[name] = np.array(value, old.dtype).reshape(old.shape) if is_array else value
    return dataclasses.replace(params, **changes) if changes else params


def _is_ours(env: Any) -> bool:
    from .worlds.base import World  # Late, because importing gymnax starts JAX's backend.

    return isinstance(env, World)
