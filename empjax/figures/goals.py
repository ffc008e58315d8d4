"""Reaching goals: the learners' curves, and paths with their goals."""

import jax
import numpy as np
from matplotlib.artist import Artist
from matplotlib.patches import Rectangle

from ..envs.task import Task
from ..evaluation.goals.trials import WITHIN
from ..types import Json
from . import canvas, floor, styles

Results = dict[str, Json]


def curves(results: Results) -> canvas.Canvas:
    figure = canvas.new((15, 3.4))
    lines: dict[str, Artist] = {}
    pairs = [(y, x) for y in ("success", "return") for x in ("updates", "env_steps")]
    for axes, (y, x) in zip(figure.subplots(1, len(pairs)), pairs, strict=True):
        for name, result in results.items():
            if "curve" in result:
                points = np.array([[line[x], line[y]] for line in result["curve"]])
                (lines[name],) = axes.plot(*points.T, color=styles.LEARNERS[name])
            else:
                lines[name] = axes.axhline(result[y], color=styles.LEARNERS[name], linestyle="--")
        axes.set(xlabel=x.replace("env_", "environment "), ylabel=f"{y} on fresh goals")
        axes.locator_params("x", nbins=4)
    styles.legend(figure, lines)
    return figure


def trajectories(task: Task, results: Results) -> canvas.Canvas:
    regions = task.regions(task.start(jax.random.key(0)))
    figure = canvas.new((3 * max(2, len(results)), 3.8))
    every = np.vstack(
        [x for result in results.values() for x in (*result["paths"], result["targets"])]
    )
    for axes, name in zip(figure.subplots(1, len(results), squeeze=False)[0], results, strict=True):
        targets = np.array(results[name]["targets"])
        for index, (path, target) in enumerate(zip(results[name]["paths"], targets, strict=True)):
            axes.plot(*np.array(path).T, color=f"C{index}", linewidth=1, marker="o", markevery=[0])
            axes.add_patch(
                Rectangle(target - WITHIN, 2 * WITHIN, 2 * WITHIN, color=f"C{index}", alpha=0.3)
            )
        floor.draw(axes, regions, np.vstack([every - WITHIN, every + WITHIN]))
        axes.set(title=name, adjustable="box", xlabel="x", ylabel="y")
    key = "A colour is one trial: the dot is its start, and the square is its goal."
    figure.supxlabel(key, fontsize="medium")
    return figure
