"""Restores an agent, fits a fresh posterior and prints the score. Changes nothing.

usage: empjax evaluate --workdir=DIR [--world=NAME]
"""

import sys

import empjax

from . import cli
from .common import restore


def main(argv: list[str]) -> None:
    values = cli.text_flags(workdir="the run directory", **restore.FLAGS)
    cli.parse(values, argv, __doc__)
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to score, with --workdir=DIR.")

    from empjax.agent.own_networks import attach_encoder
    from empjax.envs import registry
    from empjax.storage import directory
    from empjax.training import loop, saving

    folder = directory.RunDirectory(values.workdir)
    env, params, history = restore.world_of(folder, values.world, values.history)
    config, (agent, iteration) = folder.config(), saving.load_agent(folder)
    if iteration < config.iterations:
        print(f"This is the agent at iteration {iteration} of {config.iterations}.")
    score = empjax.evaluate(
        attach_encoder(agent, None),
        env,
        params,
        loop.evaluation_key(config.seed, iteration),
        rounds=config.evaluation.rounds,
        history=history,
    )
    print(cli.describe(score.nats, score.stderr, env.ceiling if registry.is_shipped(env) else None))


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
