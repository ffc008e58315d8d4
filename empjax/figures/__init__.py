"""The pictures of runs. Each function imports late, since matplotlib is slow to load."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..agent import Agent
from ..envs.task import Task
from ..evaluation.probes import Traces
from ..types import Json, Line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Figures = dict[str, "Figure"]  # By the name of their file.
WIDE, SMALL = (16, 4.6), (6, 4.2)
ACROSS = ("env_steps", "train_seconds")


def of_run(
    task: Task, agent: Agent, metrics: list[Line], result: Json, traces: list[Traces]
) -> Figures:
    """Returns a run's figures by name. `traces` are the trained and the untrained agent's."""
    from . import canvas, curve, representation, skills

    figures: Figures = {"skills": canvas.new(WIDE, result), "curve": canvas.new(SMALL, result)}
    skills.draw(figures["skills"], task, agent)
    curve.draw(figures["curve"].subplots(), metrics, result)
    if len(traces) == 2 and traces[0].hidden:
        figures["representation"] = canvas.new(WIDE, result)
        representation.draw(figures["representation"], traces[1], traces[0], task.history_steps)
    return figures


def overview(task: Task, agent: Agent, metrics: list[Line], result: Json) -> "Figure":
    """Returns one figure, with the skills above the learning curve."""
    from . import canvas, curve, skills

    figure = canvas.new((WIDE[0], 2 * WIDE[1]), result)
    rows = figure.add_gridspec(2)
    upper, lower = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    skills.draw(upper, task, agent)
    curve.draw(lower.add_axes((0.3, 0.12, 0.4, 0.8)), metrics, result)
    return figure


def curve_alone(metrics: list[Line]) -> "Figure":
    from . import canvas, curve

    figure = canvas.new(SMALL)
    curve.draw(figure.subplots(), metrics, {})
    return figure


def of_sweep(
    curves: dict[str, dict[str, list[list[Line]]]], across: Sequence[str] = ACROSS
) -> "Figure":
    """Returns pooled learning curves, from each seed's by world and label."""
    from . import curve

    return curve.compare(curves, across)


def of_goals(task: Task, results: dict[str, Json]) -> Figures:
    """Returns the figures of what `downstream` gives, by name."""
    from . import goals

    return {"curves": goals.curves(results), "trajectories": goals.trajectories(task, results)}


def save(folder: Path, figures: Figures) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / f"{name}.png", dpi=100)
