"""Restores an agent, fits a fresh posterior and prints the score. Changes nothing.

usage: empjax evaluate --workdir=DIR [--world=NAME]
"""

import sys
from typing import Any

from absl import flags

import empjax

from . import cli


def main(argv: list[str]) -> None:
    values = flags.FlagValues()
    texts = {
        "workdir": "the run directory",
        "world": "the world to score in (default: the one trained on). Your own: module:Class",
        "history": "your own history function, if the run had one: module:function",
    }
    for name, text in texts.items():
        flags.DEFINE_string(name, None, text, values)
    cli.parse(values, argv, __doc__)
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to score, with --workdir=DIR.")

    from empjax import loop, worlds
    from empjax.own_networks import attach_encoder
    from empjax.rundir import directory, snapshots

    folder = directory.RunDirectory(values.workdir)
    config = folder.config()
    if ":" in config.world.name and not values.world:
        raise _name_it("world", config.world.name)
    if (":" in config.world.history or config.world.history == "own") and not values.history:
        raise _name_it("history", "module:function")
    env, params = _world(config, folder.description().get("identity", {}), values.world)
    agent, iteration = snapshots.load_agent(folder)
    if iteration < config.iterations:
        print(f"This is the agent at iteration {iteration} of {config.iterations}.")
    score = empjax.evaluate(
        attach_encoder(agent, None),
        env,
        params,
        loop.evaluation_key(config.seed, iteration),
        rounds=config.evaluation.rounds,
        history=values.history and worlds.import_named(values.history),
    )
    print(cli.describe(score.nats, score.stderr, env.ceiling if worlds.is_shipped(env) else None))


def _world(config: Any, identity: dict[str, str], chosen: str | None) -> tuple[Any, Any]:
    """Returns the world to score in. The run's own gets the run's parameters."""
    from empjax.config.world import parameters
    from empjax.identity import digest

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


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
