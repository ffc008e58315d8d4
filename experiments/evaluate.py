"""Restores an agent, fits a fresh posterior and prints the score. Changes nothing.

usage: empjax evaluate --workdir=DIR [--world=NAME]
"""

import sys

from absl import flags

import empjax

from . import cli


def main(argv: list[str]) -> None:
    values = flags.FlagValues()
    flags.DEFINE_string("workdir", None, "the run directory", values)
    flags.DEFINE_string(
        "world", None, "the world to score in (default: the one trained on)", values
    )
    cli.parse(values, argv, __doc__)
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to score, with --workdir=DIR.")

    from empjax import loop
    from empjax.rundir import directory, snapshots

    folder = directory.RunDirectory(values.workdir)
    config = folder.config()
    if values.world in (None, config.world.name):
        task = loop.tasks(config)[1]
        env, params = task.env, task.params
    else:
        env, params = empjax.make(values.world)
    agent, iteration = snapshots.load_agent(folder)
    if iteration < config.iterations:
        print(f"This is the agent at iteration {iteration} of {config.iterations}.")
    key = loop.evaluation_key(config, iteration)
    score = empjax.evaluate(agent, env, params, key, rounds=config.evaluation.rounds)
    print(cli.describe(score.nats, score.stderr, env.ceiling))


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
