"""Runs both papers' experiments on seeds from 10 up, and writes a report.

usage: empjax reproduce [--workdir=DIR] [--only=FIGURE,...] [--worlds=...] [--methods=...] [flags]

It prints a time estimate first. The same command again resumes.
"""

import math
import sys
from pathlib import Path

from absl import flags

import empjax
from empjax import config as configs
from empjax.config.settings import BASELINES
from empjax.devices import limits
from empjax.envs.worlds import WORLDS
from empjax.evaluation.goals import UPDATES
from empjax.storage.files import local_path

from . import cli
from .common.progress import progress
from .report import grid

VARIANTS = ("paper", "paper_nets", "smoke")
SMOKE_UPDATES = 4


def main(argv: list[str]) -> None:
    values = cli.text_flags(
        workdir="where the runs and the report go (default: runs/reproduce)",
        only=f"the parts of the report: {', '.join(grid.FIGURES)}",
        worlds="only these worlds",
        methods=f"only these methods: {', '.join(grid.PARTS)}",
        seeds="this many seeds for each cell, in place of its own 1, 3 or 5",
        variant=f"add this to every run, in a folder of its own: {', '.join(VARIANTS)}",
    )
    flags.DEFINE_bool("estimate", False, "print the time estimate, and stop", values)
    cli.parse(values, argv, __doc__)
    parts = cli.chosen("figure", values.only, grid.FIGURES)
    variant = ",".join(cli.chosen("variant", values.variant, VARIANTS)) if values.variant else ""
    cells = grid.select(
        parts,
        cli.chosen("world", values.worlds, WORLDS),
        cli.chosen("method", values.methods, grid.PARTS),
        None if values.seeds is None else configs.SEEDS.checked("--seeds", values.seeds),
    )
    cells = [cell for cell in cells if _combines(cell, variant)]
    if not cells and any(grid.FIGURES[part] for part in parts):
        raise empjax.EmpjaxError(
            "No cell of the grid fits all of those choices. Drop one, or train a run of your own "
            "with `empjax run`."
        )
    root = local_path(values.workdir or "runs/reproduce") / variant
    _print_estimate(cells, root, variant)
    if values.estimate:
        return

    from .report import page

    advice = f"Whatever has been trained is saved in {root}. Run the same command again."
    with cli.saving_when_stopped(lambda: advice) as save_from_now:
        save_from_now()
        failures = [failure for cell in cells for failure in _run(cell, root, variant)]
    print(f"report   {page.write(root, parts).resolve()}")
    if failures:
        raise empjax.EmpjaxError("\n".join(failures))


def _combines(cell: grid.Cell, variant: str) -> bool:
    """`paper` is a setting of the papers' own method, and includes its networks."""
    other = cell.method in ("direct", *BASELINES)
    return not (
        ("paper" in variant.split(",") and other) or ("paper" in variant and "paper" in cell.method)
    )


def _print_estimate(cells: list[grid.Cell], root: Path, variant: str) -> None:
    left = [seconds for cell in cells for seconds in cell.seconds_left(root, variant)]
    cores = min(limits.cores(), 2)  # Past two, the gain has not been measured.
    seconds = sum(left) / cores**0.75
    time = f"{seconds / 3600:,.1f} hours" if seconds > 5400 else f"{math.ceil(seconds / 60)} min"
    print(
        f"{len(left)} of {sum(cell.seeds for cell in cells)} runs are left: roughly "
        f"{time} on {cores} CPU core{'s' * (cores > 1)}."
    )


def _run(cell: grid.Cell, root: Path, variant: str) -> list[str]:
    """Trains a cell and reaches its goals. Returns what failed, so that other cells can go on."""
    import jax

    from empjax.envs.world_settings import resolve
    from empjax.storage.directory import RunDirectory
    from empjax.storage.results import mean_and_spread

    config, name = cell.config(variant), f"{cell.world} {cell.method}"
    folders = dict(enumerate(map(RunDirectory, cell.run_folders(root)), grid.FIRST_SEED))

    def finished(seed: int) -> bool:
        wanted = resolve(configs.override(config, {"seed": seed}))
        return folders[seed].has("result.json") and not configs.differences(
            folders[seed].config(), wanted
        )

    failed = {}
    if not all(map(finished, folders)):
        print(f"{name}: training")
        with progress(config.iterations, cell.seeds, quiet=True) as show:
            runs = empjax.train_seeds(config, cell.seeds, cell.folder(root), callback=show)
        failed = {seed: run for seed, run in runs.items() if isinstance(run, Exception)}
        jax.clear_caches()  # Or memory would grow with each cell's programs.
    done = [seed for seed in folders if seed not in failed]
    for seed in (seed for seed in done if cell.agents(seed) != []):
        updates = SMOKE_UPDATES if "smoke" in variant else UPDATES
        empjax.downstream(folders[seed].path, cell.agents(seed), updates=updates)
    if nats := [folders[seed].read("result.json")["nats"] for seed in done]:
        print(f"{name}: {mean_and_spread(nats)} nats")
    return [f"{name}, seed {seed}: {error}" for seed, error in failed.items()]


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
