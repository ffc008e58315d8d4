"""Reading, checking and comparing configs."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ..errors import EmpjaxError, unknown
from .settings import DEFAULTS, HISTORIES, SETTINGS, WORLD_PARAMS

_PARAMS = ("world.params", "world.eval_params")
_KINDS = {key: kind for key, (_, kind) in SETTINGS.items()}
_KINDS |= {f"{part}.{name}": kind for part in _PARAMS for name, kind in WORLD_PARAMS.items()}


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Returns a config's values by dotted key. flax has this too, but importing it loads JAX."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict)
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat


def nest(flat: dict[str, Any]) -> ConfigDict:
    """Checks each value, and returns them as a locked config."""
    # Not type-safe, so that `config.iterations = 1e4` works. `checked` reads the values again.
    config = ConfigDict(type_safe=False)
    for key, value in flat.items():
        value = _read(key, value)
        *path, name = key.split(".")
        node = config
        for part in path:
            if part not in node:
                node[part] = ConfigDict(type_safe=False)
            node = node[part]
        node[name] = value
    for part in ("params", "eval_params"):
        config.world[part] = config.world.get(part, ConfigDict(type_safe=False))
    config.lock().world.params.unlock()
    config.world.eval_params.unlock()
    return config


def override(config: ConfigDict | Mapping[str, Any], changes: dict[str, Any]) -> ConfigDict:
    """Returns a copy of `config` with `changes`, which are by dotted key and may be text."""
    return nest(DEFAULTS | flatten(config) | changes)


def from_saved(saved: dict[str, Any]) -> ConfigDict:
    """Returns the config in a run directory. A key that is newer than the run has its default."""
    return override(saved, {})


def checked(config: ConfigDict) -> ConfigDict:
    """Returns a copy of `config`, if each value and their combination are allowed."""
    if not isinstance(config, Mapping | ConfigDict):
        raise EmpjaxError(f"Expected a config, not {config!r}. Get one from empjax.load_config.")
    config = override(config, {})
    _check_combinations(config)
    return config


def differences(old: Any, new: Any) -> list[tuple[str, Any, Any]]:
    """Returns (key, old value, new value) wherever two configs differ."""
    old, new = flatten(old), flatten(new)
    rows = ((key, old.get(key), new.get(key)) for key in sorted(old | new))
    # A NaN is unequal to itself, but its text is not.
    return [row for row in rows if row[1] != row[2] and repr(row[1]) != repr(row[2])]


def _read(key: str, value: Any) -> Any:
    if key.rpartition(".")[0] in _PARAMS:
        # Only the environment knows its types, so these are read once it is known.
        return tuple(value) if isinstance(value, list) else value
    if key not in _KINDS:
        raise unknown("config key", key, [k for k in _KINDS if "eval_params" not in k])
    return _KINDS[key].checked(key, value)


def _check_combinations(config: ConfigDict) -> None:
    if config.world.history not in (*HISTORIES, "own") and ":" not in config.world.history:
        raise unknown("world.history", config.world.history, [*HISTORIES, "module:function"])
    if config.evaluation.goal_range and config.evaluation.outcome is None:
        raise EmpjaxError(
            "evaluation.goal_range needs evaluation.outcome, to name a goal's entries."
        )
    for key in ("action_noise", "blur"):
        if min(config.training[key]) == 0 < max(config.training[key]):
            raise EmpjaxError(
                f"training.{key} falls by equal factors: make both ends 0, or neither."
            )
