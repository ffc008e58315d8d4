"""The learning curve: the score on evaluation episodes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from ..errors import unknown
from ..types import Json, Line
from . import canvas, styles

UNITS = {
    "iteration": "iteration",
    "env_steps": "environment steps",
    "train_seconds": "seconds of training",
}
PANEL, COLUMNS = (4.6, 3.6), 3


def draw(axes: Axes, metrics: list[Line], result: Json) -> None:
    colour = styles.METHODS.get(result.get("method", "default"), "black")
    for kind, label, dashes in (
        ("eval", "held-out score", "-"),
        ("model", "inside the model", ":"),
    ):
        if points := [line for line in metrics if f"{kind}_nats" in line]:
            names = "iteration", f"{kind}_nats", f"{kind}_stderr"
            x, y, error = ([point[name] for point in points] for name in names)
            axes.errorbar(x, y, error, fmt=f"o{dashes}", c=colour, ms=4, label=f"{label} ± 1 s.e.")
    if result.get("ceiling"):
        axes.axhline(result["ceiling"], color="black", linewidth=1, label="ceiling")
    if result.get("published"):
        paper = "the paper, in its own geometry"
        axes.axhline(result["published"], color="grey", linestyle="--", label=paper)
    axes.set(xlabel="iteration", ylabel="nats")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=2, frameon=False)


def compare(
    curves: dict[str, dict[str, list[Any]]], across: Sequence[str], names: Mapping[str, str]
) -> canvas.Canvas:
    """Draws mean ± s.d. over seeds: a panel for each world, and for each unit in `across`.

    `names` has the text to show in place of a label, or of a world's name.
    """
    panels = [(world, unit) for world in curves for unit in across]
    columns = min(len(panels), COLUMNS if len(across) == 1 else len(across))
    rows = -(-len(panels) // columns)
    figure = canvas.new((PANEL[0] * columns, PANEL[1] * rows))
    style = styles.of_labels(label for pools in curves.values() for label in pools)
    for name in set(names) - {*style, *curves}:
        raise unknown("label", name, [*style, *curves])
    lines: dict[str, Artist] = {}
    drawn: list[Axes] = []
    for place, (world, unit) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, place, sharey=drawn[0] if drawn else None)
        for label, seeds in curves[world].items():
            x, y = (
                np.array(
                    [[point[name] for point in points] for points in zip(*seeds, strict=False)]
                )
                for name in (unit, "eval_nats")
            )
            x, mean, spread = x.mean(1), y.mean(1), y.std(1, ddof=min(1, len(seeds) - 1))
            (lines[label],) = axes.plot(x, mean, marker=".", **style[label])
            colour = style[label]["color"]
            axes.fill_between(x, mean - spread, mean + spread, color=colour, alpha=0.2, lw=0)
        axes.set_title(names.get(world, world), parse_math=False)
        axes.set(xlabel=UNITS[unit], ylabel="held-out nats")
        drawn.append(axes)
    for first in range(len(across)):
        _alike(drawn[first :: len(across)])
    entries = {f"{names.get(x, x)} ({_seeds(curves, x)})": lines[x] for x in style}
    styles.legend(figure, entries, "The mean over seeds, in a band of ±1 s.d.")
    return figure


def _alike(panels: list[Axes]) -> None:
    """Gives panels one x axis, which is logarithmic if some curves are far shorter than others."""
    ends = [np.max(line.get_xdata()) for axes in panels for line in axes.lines]
    for axes in panels:
        if max(ends) > 10 * min(ends) > 0:
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(ends))))
        axes.set_xlim(0, 1.05 * max(ends) or 1)


def _seeds(curves: dict[str, dict[str, list[Any]]], label: str) -> str:
    counts = sorted({len(pools[label]) for pools in curves.values() if label in pools})
    return "1 seed" if counts == [1] else f"{' or '.join(map(str, counts))} seeds"
