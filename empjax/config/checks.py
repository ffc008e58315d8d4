"""Reading, checking and comparing configs."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from ..envs import registry, world_settings
from ..errors import EmpjaxError, unknown
from .settings import DEFAULTS, HISTORIES, SETTINGS, WORLD_PARAMS

_PARAMS = ("world.params", "world.eval_params")
_KINDS = {key: kind for key, (_, kind) in SETTINGS.items()}
_KINDS |= {f"{part}.{name}": kind for part in _PARAMS for name, kind in WORLD_PARAMS.items()}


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
    shipped = flat["world.name"] in registry.WORLDS
    for key, value in flat.items():
        value = _read(key, value, shipped)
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


def override(config: Any, changes: dict[str, Any]) -> ConfigDict:
    """Returns a copy of `config` with `changes`, which are by dotted key and may be text."""
    return nest(DEFAULTS | flatten(config) | changes)


def from_saved(saved: dict[str, Any]) -> ConfigDict:
    """Returns the config in a run directory. A key that is newer than the run has its default."""
    return override(saved, {})


def resolve(
    config: Any,
    env: Any = None,
    env_params: Any = None,
    eval_env_params: Any = None,
    name: str | None = None,
) -> ConfigDict:
    """Returns a checked copy of `config`, with all that the world decides filled in.

    The other arguments are those of `empjax.train`, and take the place of the config's. `name`
    is what `env` is called, if not after its class.
    """
    config = checked(config)
    name = name or (config.world.name if env is None else registry.name_of(env))
    env = registry.make(name)[0] if env is None else env
    section = world_settings.section(config.world, name, env, env_params, eval_env_params)
    return nest(flatten(config.to_dict() | {"world": section}))


def checked(config: Any) -> ConfigDict:
    """Returns a copy of `config`, if each value and their combination are allowed."""
    if not isinstance(config, Mapping | ConfigDict):
        raise EmpjaxError(f"Expected a config, not {config!r}. Get one from empjax.load_config.")
    config = override(config, {})
    _check_combinations(config)
    return config


def differences(old: Any, new: Any) -> list[tuple[str, Any, Any]]:
    """Returns (key, old value, new value) wherever two configs differ."""
    old, new = flatten(old), flatten(new)
    return [(k, old.get(k), new.get(k)) for k in sorted(old | new) if old.get(k) != new.get(k)]


def _read(key: str, value: Any, shipped: bool) -> Any:
    if key.rpartition(".")[0] in _PARAMS and not shipped:
        # Only the environment knows its types, so `resolve` reads these.
        return tuple(value) if isinstance(value, list) else value
    if key not in _KINDS:
        raise unknown("config key", key, [k for k in _KINDS if "eval_params" not in k])
    return _KINDS[key].checked(key, value)


def _check_combinations(config: ConfigDict) -> None:
    if config.world.history not in (*HISTORIES, "own") and ":" not in config.world.history:
        raise unknown("world.history", config.world.history, [*HISTORIES, "module:function"])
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
