"""Trains an agent, scores it and draws its skills.

usage: empjax run --config=password[:VARIANT[,VARIANT]] [--config.KEY=VALUE ...] [flags]

The same command again resumes. docs/config.md lists the keys.
"""

import os
import re
import sys
from pathlib import Path

from absl import flags

import empjax
from empjax import config as configs
from empjax.storage.files import local_path

from . import cli
from .common.progress import progress
from .common.tensorboard import tensorboard

_ONLY_THE_MODELS = (
    "         These scores are the model's. For a real one, give --config.world.name too."
)


def main(argv: list[str]) -> None:
    values = _flags()
    variants = "".join(
        f"\n  {name:12} {variant.summary}" for name, variant in configs.VARIANTS.items()
    )
    changes = cli.parse(values, argv, f"{__doc__}\nvariants:{variants}", settings=True)
    if not values.config:
        raise empjax.EmpjaxError("Say what to train, such as --config=password. See --help.")
    name, *chosen = re.split(r":(?=[^/\\]*$)", values.config)
    if "variants" in changes and not name.lower().endswith(".json"):
        chosen += configs.settings.SETTINGS["variants"][1].checked(
            "variants", changes.pop("variants")
        )
    saved = name.lower().endswith(".json")
    config = configs.checked(configs.override(empjax.load_config(name, ",".join(chosen)), changes))
    seeds = None if values.seeds is None else configs.SEEDS.checked("--seeds", values.seeds)
    given = local_path(values.workdir) if values.workdir else None
    _join_hosts(values)

    from empjax.storage.directory import default_path
    from empjax.training import runs
    from empjax.training.problem import Problem

    earlier = empjax.load(values.init_from) if values.init_from else None
    named = saved or "world.name" in changes
    problem = Problem(config, init_from=earlier, data=values.data, named=named)
    workdir = given or default_path(problem.config, problem.identity, bool(seeds))
    which = f"seeds {config.seed} to {config.seed + seeds - 1}" if seeds else f"seed {config.seed}"
    print(f"{problem.config.world.name}, {config.method}, {which}: {workdir}")
    started = False

    def advice() -> str:
        if not started:
            return "Training had not begun, so nothing new was saved."
        again = "the same command without --fresh" if values.fresh else "the same command again"
        return f"Progress is saved in {workdir}. To resume, run {again}."

    with (
        cli.saving_when_stopped(advice) as save_from_now,
        progress(problem.config.iterations, seeds or 1) as show,
        tensorboard(workdir, values.tensorboard) as log,
    ):

        def on_line(line: dict) -> None:
            nonlocal started
            save_from_now()
            started = True
            show(line)
            log(line)

        if seeds:
            found = runs.run_several(problem, seeds, workdir, values.fresh, on_line)
        else:
            run = runs.run_one(problem, workdir, values.fresh, on_line)
    if seeds:
        _print_seeds(found, workdir)
    else:
        _print_run(run)


def _flags() -> flags.FlagValues:
    texts = {
        "config": "a shipped config's name, or a file; then its variants",
        "workdir": "the run directory (default: one under runs/)",
        "seeds": "train this many seeds, each into WORKDIR/seed-N",
        "data": "train from logged episodes: an .npz file, or a Minari data set",
        "init_from": "start from the agent in this run directory",
        "coordinator": "several hosts: the HOST:PORT of process 0",
    }
    values = cli.text_flags(**texts)
    flags.DEFINE_integer("processes", None, "several hosts: their number", flag_values=values)
    flags.DEFINE_integer("process_id", None, "several hosts: this one, from 0", flag_values=values)
    flags.DEFINE_bool("distributed", False, "several hosts: ask the pod or cluster", values)
    flags.DEFINE_bool("fresh", False, "start anew, and keep the old run aside", values)
    flags.DEFINE_bool("tensorboard", False, "log to WORKDIR/tensorboard too", values)
    return values


def _join_hosts(values: flags.FlagValues) -> None:
    given = values.coordinator, values.processes, values.process_id
    if values.distributed or given != (None, None, None):
        from empjax.devices import hosts

        hosts.join(*given)
        if not hosts.is_first():
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_run(run: "empjax.Run") -> None:
    result = run.result
    if result["nats"] is None:
        inside = result["model_nats"], result["model_stderr"]
        print(
            cli.describe(*inside, None, result["untrained_model_nats"]), _ONLY_THE_MODELS, sep="\n"
        )
    else:
        score = result["nats"], result["nats_stderr"]
        print(cli.describe(*score, result["ceiling"], result.get("untrained_nats")))
        if "model_nats" in result:
            print(f"model    {result['model_nats']:z.2f} nats inside it")
    if "real_steps" in result:
        print(f"steps    {result['real_steps']:,} real ones in training")
    if dropped := result.get("dropped_episodes"):
        print(f"dropped  {dropped:,} episodes that held a NaN or an infinity")
    if "coverage" in result:
        print(f"coverage {result['coverage']:,} cells")
    if "goal_distance" in result:
        print(f"goals    missed by {result['goal_distance']:.1f} on average")
    if result["published"] is not None:
        print(f"paper    {result['published']:.1f} nats, in its own geometry")
    if "advice" in result:
        print(f"advice   {result['advice']}")
    print(f"files    {run.workdir}")


def _print_seeds(runs: "dict[int, empjax.Run | Exception]", workdir: Path) -> None:
    from empjax.storage.results import mean_and_spread

    failed = {seed: run for seed, run in runs.items() if isinstance(run, Exception)}
    results = {seed: run.result for seed, run in runs.items() if not isinstance(run, Exception)}
    kind = "nats" if all(x["nats"] is not None for x in results.values()) else "model_nats"
    nats, before = {seed: result[kind] for seed, result in results.items()}, f"untrained_{kind}"
    for seed in runs:
        print(f"seed {seed:<3} " + ("failed" if seed in failed else f"{nats[seed]:z.2f} nats"))
    if untrained := [x[before] for x in results.values() if before in x]:
        print(f"before   {mean_and_spread(untrained)} nats, untrained")
    if nats:
        over = f"mean ± s.d. of {len(nats)} seeds" if len(nats) > 1 else "one seed"
        print(f"score    {mean_and_spread(list(nats.values()))} nats, {over}")
    if kind != "nats":
        print(_ONLY_THE_MODELS)
    print(f"files    {workdir.absolute()}")
    if failed:
        raise empjax.EmpjaxError("\n".join(f"seed {seed}: {why}" for seed, why in failed.items()))


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
