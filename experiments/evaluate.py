"""Restores an agent, fits a fresh posterior and prints the score. Changes nothing.

usage: empjax evaluate --workdir=DIR [--world=NAME]
"""

import sys

import empjax

from . import cli


def main(argv: list[str]) -> None:
    values = cli.text_flags(workdir="the run directory", **cli.WORLD_FLAGS)
    cli.parse(values, argv, __doc__)
    if not values.workdir:
        raise empjax.EmpjaxError("Say which run to score, with --workdir=DIR.")

    from empjax.agent.own_networks import attach_encoder
    from empjax.envs.registry import make_task
    from empjax.storage import directory, snapshots
    from empjax.training import reopen, seeds

    folder = directory.RunDirectory(values.workdir)
    env, params, history = reopen.world_of(folder, values.world, values.history)
    config, (agent, iteration) = folder.config(), snapshots.load_agent(folder)
    if iteration < config.iterations:
        print(f"This is the agent at iteration {iteration} of {config.iterations}.")
    result = folder.read("result.json") if folder.has("result.json") else {}
    score = empjax.evaluate(
        attach_encoder(agent, None),
        env,
        params,
        seeds.evaluation_key(config.seed, iteration),
        rounds=config.evaluation.rounds,
        history=history,
        episodes=result.get("score_episodes", config.evaluation.episodes),
    )
    print(cli.describe(score.nats, score.stderr, make_task(env, params).abilities.ceiling))


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
