"""A run directory's world, for a command. Code that the directory names is never imported."""

from typing import Any

import empjax
from empjax.envs.registry import import_named

FLAGS = {
    "world": "the world (default: the one trained on). Your own: module:Class",
    "history": "your own history function, if the run had one: module:function",
}


def world_of(folder: Any, world: str | None, history: str | None) -> tuple[Any, Any, Any]:
    """Returns the environment, its parameters and any history function, given those two flags."""
    config = folder.config()
    if ":" in config.world.name and not world:
        raise _name_it("world", config.world.name)
    if (":" in config.world.history or config.world.history == "own") and not history:
        raise _name_it("history", "module:function")
    env, params = _world(config, folder.description().get("identity", {}), world)
    return env, params, history and import_named(history)


def _world(config: Any, identity: dict[str, str], chosen: str | None) -> tuple[Any, Any]:
    """Returns the world to score in. The run's own gets the run's parameters."""
    from empjax.envs.world_settings import parameters
    from empjax.storage.identity import digest

    name = chosen or config.world.name
    env, params = empjax.make(name)
    # A class from a script is saved as __main__:Class, and named later by its file.
    if name.rpartition(":")[2] != config.world.name.rpartition(":")[2]:
        return env, params
    params = parameters(config.world, env)[1]
    found = {"env": digest(env), "eval_env_params": digest(params)}
    if any(identity.get(part, found[part]) != found[part] for part in found):
        differs = "This world's code, arguments or parameters differ from those in training."
        if not chosen:
            raise empjax.EmpjaxError(
                f"{differs} Pass the original to empjax.evaluate, or give --world={name} to go on."
            )
        print(differs)
    return env, params


def _name_it(flag: str, saved: str) -> empjax.EmpjaxError:
    return empjax.EmpjaxError(
        f"This run's {flag} is the user's own code, and opening a directory imports none. "
        f"If you trust it, name it with --{flag}, as in {saved!r}."
    )
