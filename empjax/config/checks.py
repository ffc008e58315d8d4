"""Reading, checking and comparing configs."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from .. import worlds
from ..errors import EmpjaxError, unknown
from .settings import DEFAULTS, SETTINGS, WORLD_PARAMS

_PARAMS = "world.params."
_KINDS = {key: kind for key, (_, kind) in SETTINGS.items()}
_KINDS |= {_PARAMS + name: kind for name, kind in WORLD_PARAMS.items()}


def flatten(config: Any, prefix: str = "") -> dict[str, Any]:
    """Returns a config's values by dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def nest(flat: dict[str, Any]) -> ConfigDict:
    """Checks each value, and returns them as a locked config."""
    # Not type-safe, so that `config.iterations = 1e4` works. `resolve` checks the values again.
    config = ConfigDict(type_safe=False)
    for key, value in flat.items():
        *path, name = key.split(".")
        node = config
        for part in path:
            if part not in node:
                node[part] = ConfigDict(type_safe=False)
            node = node[part]
        node[name] = _read(key, value)
    config.world.params = config.world.get("params", ConfigDict(type_safe=False))
    config.lock().world.params.unlock()
    return config


def override(config: Any, changes: dict[str, Any]) -> ConfigDict:
    """Returns a copy of `config` with `changes`, which are by dotted key and may be text."""
    return nest(DEFAULTS | flatten(config) | {key: _read(key, x) for key, x in changes.items()})


def from_saved(saved: dict[str, Any]) -> ConfigDict:
    """Returns the config in a run directory. A key that is newer than the run has its default."""
    return override(saved, {})


def resolve(config: Any) -> ConfigDict:
    """Returns a checked copy of `config`, with all that the world decides filled in."""
    if not isinstance(config, Mapping | ConfigDict):
        raise EmpjaxError(f"Expected a config, not {config!r}. Get one from empjax.load_config.")
    config = override(config, {})
    _check_combinations(config)
    env, params = worlds.make(config.world.name)
    own = {name: getattr(params, name) for name in WORLD_PARAMS if hasattr(params, name)}
    for name in sorted(set(config.world.params) - set(own)):
        raise EmpjaxError(
            f"The world {config.world.name} has no parameter {name!r} (it has: "
            f"{', '.join(own) or 'none'}). Start from --config={config.world.name}."
        )
    own |= {"curriculum": True} if "curriculum" in own else {}
    own |= config.world.params.to_dict()
    lengths = dict(
        zip(("history_steps", "skill_steps"), env.lengths(params.replace(**own)), strict=True)
    )
    for name, length in lengths.items():
        if config.world[name] not in (None, length):
            raise EmpjaxError(
                f"{config.world.name} sets world.{name} itself, to {length}. Leave it None."
            )
    return override(config, flatten({"world": lengths | {"params": own}}))


def differences(old: Any, new: Any) -> list[tuple[str, Any, Any]]:
    """Returns (key, old value, new value) wherever two configs differ."""
    old, new = flatten(old), flatten(new)
    return [(k, old.get(k), new.get(k)) for k in sorted(old | new) if old.get(k) != new.get(k)]


def _read(key: str, value: Any) -> Any:
    if key not in _KINDS:
        raise unknown("config key", key, _KINDS)
    try:
        return _KINDS[key].read(value)
    except (ValueError, TypeError):
        raise EmpjaxError(f"{key} must be {_KINDS[key].description}, not {value!r}.") from None


def _check_combinations(config: ConfigDict) -> None:
    if config.method == "ensemble" and not config.agent.hypernetwork:
        raise EmpjaxError("The default method needs agent.hypernetwork. Keep it, or use `direct`.")
    if config.method == "direct" and min(config.training.action_noise) == 0:
        raise EmpjaxError(
            "`direct` learns from noise on the actions: set training.action_noise above 0."
        )
    for key in ("action_noise", "blur"):
        if min(config.training[key]) == 0 < max(config.training[key]):
            raise EmpjaxError(
                f"training.{key} falls by equal factors: make both ends 0, or neither."
            )
