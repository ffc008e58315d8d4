"""Trains an agent, scores it and draws its skills.

usage: empjax run --config=password[:VARIANT[,VARIANT]] [--config.KEY=VALUE ...] [flags]

The same command again resumes. docs/config.md lists the keys.
"""

import re
import sys

from absl import flags

import empjax
from empjax import config as configs

from . import cli
from .progress import progress


def main(argv: list[str]) -> None:
    values = flags.FlagValues()
    flags.DEFINE_string(
        "config", None, "a shipped config's name, or a file; then its variants", values
    )
    flags.DEFINE_string("workdir", None, "the run directory (default: one under runs/)", values)
    flags.DEFINE_bool("fresh", False, "start anew, and keep the old run aside", values)
    variants = "".join(
        f"\n  {name:12} {variant.summary}" for name, variant in configs.VARIANTS.items()
    )
    changes = cli.parse(values, argv, f"{__doc__}\nvariants:{variants}", settings=True)
    if not values.config:
        raise empjax.EmpjaxError("Say what to train, such as --config=password. See --help.")
    name, *chosen = re.split(r":(?=[^/\\]*$)", values.config)
    config = configs.resolve(configs.override(empjax.load_config(name, ",".join(chosen)), changes))

    from empjax.rundir.directory import default_path

    workdir = values.workdir or default_path(config)
    print(f"{config.world.name}, {config.method}, seed {config.seed}: {workdir}")
    try:
        with progress(config.iterations) as show:
            run = empjax.train(config, workdir, fresh=values.fresh, callback=show)
    except KeyboardInterrupt:
        again = "the same command without --fresh" if values.fresh else "the same command again"
        raise KeyboardInterrupt(
            f"Progress is saved in {workdir}. To resume, run {again}."
        ) from None
    result = run.result
    print(cli.describe(result["nats"], result["nats_stderr"], result["ceiling"]))
    print(f"paper    {result['published']:.1f} nats, in its own geometry")
    print(f"files    {run.workdir}")


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
