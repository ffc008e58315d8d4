"""The learning curve: the score on evaluation episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..types import Json, Line
from . import canvas

UNITS = {
    "iteration": "iteration",
    "env_steps": "environment steps",
    "train_seconds": "seconds of training",
}
PANEL, COLUMNS, DASHES = (4.6, 3.6), 3, ("-", "--", ":", "-.")


def draw(axes: Axes, metrics: list[Line], result: Json) -> None:
    for kind, label in (("eval", "held-out score"), ("model", "score inside the model")):
        if points := [line for line in metrics if f"{kind}_nats" in line]:
            names = "iteration", f"{kind}_nats", f"{kind}_stderr"
            x, y, error = ([point[name] for point in points] for name in names)
            axes.errorbar(x, y, error, marker="o", markersize=4, label=label)
    if result.get("ceiling"):
        axes.axhline(result["ceiling"], color="black", linewidth=1, label="ceiling")
    if result.get("published"):
        paper = "the paper, in its own geometry"
        axes.axhline(result["published"], color="grey", linestyle="--", label=paper)
    axes.set(xlabel="iteration", ylabel="nats")
    axes.legend(loc="best")


def compare(curves: dict[str, dict[str, list[Any]]], across: Sequence[str]) -> canvas.Canvas:
    """Draws mean ± s.d. over seeds: a panel for each world, and for each unit in `across`."""
    panels = [(world, unit) for world in curves for unit in across]
    columns = min(len(panels), COLUMNS if len(across) == 1 else len(across))
    rows = -(-len(panels) // columns)
    figure = canvas.new((PANEL[0] * columns, PANEL[1] * rows))
    figure.set_layout_engine("constrained")
    labels = list(dict.fromkeys(label for pools in curves.values() for label in pools))
    for place, (world, unit) in enumerate(panels, 1):
        axes, lines = figure.add_subplot(rows, columns, place), {}
        for label, seeds in curves[world].items():
            x, y = (
                np.array(
                    [[point[name] for point in points] for points in zip(*seeds, strict=False)]
                )
                for name in (unit, "eval_nats")
            )
            x, mean, spread = x.mean(1), y.mean(1), y.std(1, ddof=min(1, len(seeds) - 1))
            dashes, colour = divmod(labels.index(label), 10)
            style: dict[str, Any] = {
                "color": f"C{colour}",
                "linestyle": DASHES[dashes % len(DASHES)],
            }
            (lines[f"{label} ({len(seeds)})"],) = axes.plot(x, mean, marker=".", **style)
            axes.fill_between(x, mean - spread, mean + spread, color=f"C{colour}", alpha=0.2, lw=0)
        ends = [np.max(line.get_xdata()) for line in lines.values()]
        if max(ends) > 10 * min(ends):
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(ends) / 4)))
            axes.set_xlim(left=0)
        axes.set_title(world, parse_math=False)
        axes.set(xlabel=UNITS[unit], ylabel="held-out nats")
        legend = axes.legend(
            lines.values(),
            lines,
            fontsize="x-small",
            title="(seeds)",
            title_fontsize="x-small",
            ncols=1 + (len(lines) > 6),
        )
        legend.set_in_layout(False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure
