"""The pictures of runs. Each function imports late, since matplotlib is slow to load."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..agent import Agent
from ..envs.task import Task
from ..evaluation.probes import Traces
from ..types import Json, Line

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

Figures = dict[str, "Figure"]  # By the name of their file.
WIDE, SMALL, FRAMES_HEIGHT = (16, 4.6), (6, 4.6), 5.8
ACROSS = ("env_steps", "train_seconds")


def of_run(
    task: Task, agent: Agent, metrics: list[Line], result: Json, traces: list[Traces]
) -> Figures:
    """Returns a run's figures by name. `traces` are the trained and the untrained agent's."""
    from . import canvas, curve, representation

    figures: Figures = {
        "skills": _skills(task, agent, result)[0],
        "curve": canvas.new(SMALL, result),
    }
    curve.draw(figures["curve"].subplots(), metrics, result)
    if len(traces) == 2 and traces[0].hidden:
        figures["representation"] = canvas.new(WIDE, result)
        representation.draw(figures["representation"], traces[1], traces[0], task.history_steps)
    return figures


def overview(task: Task, agent: Agent, metrics: list[Line], result: Json) -> "Figure":
    """Returns one figure, with the skills above the learning curve."""
    from . import curve

    figure, (last,) = _skills(task, agent, result, spare_rows=1)
    curve.draw(last.add_subplot(last.add_gridspec(1, 3)[1]), metrics, result)
    return figure


def _skills(
    task: Task, agent: Agent, result: Json, spare_rows: int = 0
) -> tuple["Figure", list["SubFigure"]]:
    """Returns the picture of the skills, under any frames of them, and the empty rows below it."""
    from . import canvas, skill_grid, skills

    films = skill_grid.frames(task, agent)
    heights = [FRAMES_HEIGHT] * bool(films) + [WIDE[1]] * (1 + spare_rows)
    figure = canvas.new((WIDE[0], sum(heights)), result)
    rows = list(figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0])
    if films:
        skill_grid.draw(rows.pop(0), agent, films)
    skills.draw(rows[0], task, agent)
    return figure, rows[1:]


def curve_alone(metrics: list[Line]) -> "Figure":
    from . import canvas, curve

    figure = canvas.new(SMALL)
    curve.draw(figure.subplots(), metrics, {})
    return figure


def of_sweep(
    curves: dict[str, dict[str, list[list[Line]]]],
    across: Sequence[str] = ACROSS,
    labels: Mapping[str, str] | None = None,
) -> "Figure":
    """Returns pooled learning curves, from each seed's by world and label. `labels` renames."""
    from . import curve

    return curve.compare(curves, across, labels or {})


def of_goals(task: Task, results: dict[str, Json]) -> Figures:
    """Returns the figures of what `downstream` gives, by name."""
    from . import goals

    return {"curves": goals.curves(results), "trajectories": goals.trajectories(task, results)}


def of_reward(results: dict[str, Json], enough: float | None) -> Figures:
    """Returns the figure of learning a world's reward. `enough` is the return that is marked."""
    from . import reward

    return {"reward": reward.curves(results, enough)}


def save(folder: Path, figures: Figures, suffix: str = "png") -> None:
    import matplotlib

    folder.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Many venues refuse the default, Type 3.
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.{suffix}", dpi=100 if suffix == "png" else 300)
