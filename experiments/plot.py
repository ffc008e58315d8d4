"""Draws one run's figures again or, given a folder of runs, compares them.

usage: empjax plot --workdir=DIR [--output=DIR] [--format=pdf] [--label=OLD=NEW ...] [--video]

Runs that differ only by seed are pooled, and the rest are labelled by the keys that differ.
"""

import sys
from pathlib import Path
from typing import Any

from absl import flags

import empjax
from empjax.errors import unknown
from empjax.storage.files import local_path

from . import cli

FORMATS = ("png", "pdf", "svg")


def main(argv: list[str]) -> None:
    values = cli.text_flags(
        workdir="a run directory, or any folder that holds runs",
        output="where the figures go (default: WORKDIR/figures)",
        format=f"{', '.join(FORMATS)} (default: png)",
        **cli.WORLD_FLAGS,
    )
    flags.DEFINE_bool("video", False, "also film some skills, if the world can render", values)
    flags.DEFINE_multi_string("label", [], "OLD=NEW renames a curve or a world; repeat it", values)
    cli.parse(values, argv, __doc__)
    if not values.workdir:
        raise empjax.EmpjaxError("Say what to draw, with --workdir=DIR.")
    if (suffix := (values.format or "png").lower()) not in FORMATS:
        raise unknown("format", suffix, FORMATS)

    from empjax import figures
    from empjax.storage.directory import RunDirectory

    folder = RunDirectory(values.workdir)
    output = local_path(values.output) if values.output else folder.figures
    if values.video and not folder.has("agent.json"):
        raise empjax.EmpjaxError("--video films one run. Give a run directory.")
    if not folder.has("agent.json"):
        drawn = _compare(folder.path, values.label)
    elif values.label:
        raise empjax.EmpjaxError(
            "--label renames the curves of a comparison. Give a folder of runs."
        )
    else:
        drawn = _one_run(folder, values, output)
    figures.save(output, drawn, suffix)
    print(*(f"files    {output / name}.{suffix}" for name in drawn), sep="\n")


def _compare(folder: Path, renamings: list[str]) -> dict[str, Any]:
    from empjax import figures
    from empjax.storage import results

    if not (records := results.load_results(folder)):
        raise empjax.EmpjaxError(
            f"{folder} holds no finished run. Give a run, or a folder of runs."
        )
    curves = results.curves_by_world(records)
    known = [*curves, *(label for pools in curves.values() for label in pools)]
    labels = dict(_renaming(text, known) for text in renamings)
    print("nats (mean ± s.d.)  seeds  runs")
    for label, pool in results.pooled(records).items():
        nats = [x["model_nats"] if x["nats"] is None else x["nats"] for x in pool]
        print(f"{results.mean_and_spread(nats):19} {len(pool):5}  {label}")
    return {"comparison": figures.of_sweep(curves, labels=labels)}


def _renaming(text: str, known: list[str]) -> tuple[str, str]:
    """Splits OLD=NEW after the longest label that fits, since a label can hold "=" too."""
    if not (fitting := [label for label in known if text.startswith(f"{label}=")]):
        listed = "; ".join(dict.fromkeys(known))
        raise empjax.EmpjaxError(f"--label takes OLD=NEW, not {text!r}. OLD is one of: {listed}.")
    old = max(fitting, key=len)
    return old, text[len(old) + 1 :]


def _one_run(folder: Any, values: Any, output: Path) -> dict[str, Any]:
    import jax

    from empjax import figures
    from empjax.evaluation import probes
    from empjax.training import reopen, seeds

    config, metrics = folder.config(), folder.metrics()
    try:
        env, params, history = reopen.world_of(folder, values.world, values.history)
        agent = empjax.load(folder.path)
    except empjax.EmpjaxError as error:
        if values.world or values.history or values.video or not metrics:
            raise
        print(f"Drawing the curve alone. {error}")
        return {"curve": figures.curve_alone(metrics)}
    task, traces = reopen.task_for(agent, env, params, history), []
    if values.video:
        from empjax.figures import video

        video.save(output / "skills.gif", task, agent)
        print(f"files    {output / 'skills.gif'}")
    if probes.applies(task, agent) and "init_from" not in folder.description().get("identity", {}):
        create = jax.jit(lambda key: agent.create(key, agent.spec, agent.statistics))
        traces = probes.trace(
            task, *jax.device_get((agent, create(seeds.first_keys(config.seed)[0])))
        )
    result = {"world": config.world.name, "variants": config.variants, "seed": config.seed}
    result["method"] = config.method
    result |= folder.read("result.json") if folder.has("result.json") else {}
    return figures.of_run(task, agent, metrics, result, traces)


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
