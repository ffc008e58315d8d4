"""Measures speed and memory, side by side. Run it on a quiet machine.

usage: empjax benchmark [--only=SECTION,...] [--worlds=WORLD,...] [--output=FILE]

docs/performance.md explains the figures.
"""

import json
import os
import platform
import shutil
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import Any

from absl import flags

import empjax
from empjax.config.settings import SEEDS
from empjax.devices import limits
from empjax.envs.worlds import WORLDS
from empjax.storage.files import local_path

from . import cli
from .benchmarks.suite import Benchmark


def main(argv: list[str], suite: type[Benchmark] = Benchmark, usage: str = __doc__) -> None:
    values = cli.text_flags(
        only=f"the sections to run: {', '.join(suite.SECTIONS)}",
        worlds="the worlds to time (default: password)",
        output="the JSON file (default: a new one under runs/)",
        seeds="the number of seeds in the race against the baselines (default: 3)",
        qdax="the python program of an environment with QDax, for the peer",
    )
    flags.DEFINE_bool("smoke", False, "tiny sizes, to test the benchmark itself", values)
    cli.parse(values, argv, usage)
    sections = cli.chosen("section", values.only, suite.SECTIONS)
    worlds = cli.chosen("world", "password" if values.worlds is None else values.worlds, WORLDS)
    seeds = SEEDS.checked("--seeds", values.seeds or 3)
    qdax = values.qdax and shutil.which(os.path.expanduser(values.qdax))
    if not qdax and (values.qdax or sections == ["peer"]):
        raise empjax.EmpjaxError(
            "The peer needs --qdax=PYTHON: the python program of an environment that has "
            "qdax==0.5.0 and jax==0.6.2."
        )
    output = local_path(values.output or time.strftime("runs/benchmark-%Y%m%d-%H%M%S.json"))
    output.parent.mkdir(parents=True, exist_ok=True)
    machine = {
        "machine": platform.machine(),
        "cores": limits.cores(),
        "python": platform.python_version(),
        "jax": metadata.version("jax"),
    }
    results: dict[str, Any] = {"system": machine}

    with tempfile.TemporaryDirectory() as scratch:
        benchmark = suite(worlds, Path(scratch), values.smoke, seeds, qdax)
        for section in sections:
            print(f"\n{section}: {getattr(benchmark, section).__doc__}")
            for name, row in getattr(benchmark, section)():
                cells = (
                    f"{key} {'not reached' if x is None else f'{x:.3g}'}" for key, x in row.items()
                )
                print(f"  {name}: {', '.join(cells)}")
                results.setdefault(section, {})[name] = row
                output.write_text(json.dumps(results, indent=2) + "\n")
    print(f"\nfiles    {output}")


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
