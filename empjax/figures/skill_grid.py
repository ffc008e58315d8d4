"""The last frames of skills that are spread evenly over the skill space."""

import logging

import numpy as np
from matplotlib.figure import FigureBase

from ..agent import Agent
from ..envs.task import Task
from ..errors import EmpjaxError
from . import film

ROWS, COLUMNS, EXTENT = 3, 7, 0.9
log = logging.getLogger("empjax")


def spread(agent: Agent, rows: int, columns: int, extent: float) -> np.ndarray:
    """Returns up to `rows` × `columns` skills. Continuous ones vary in their first two entries."""
    size, count = agent.spec.skills.size, rows * columns
    if agent.spec.skill_count:
        return np.linspace(0, size - 1, min(size, count)).round().astype(np.int32)
    across, down = np.meshgrid(np.linspace(-1, 1, columns), np.linspace(1, -1, rows))
    plane = np.column_stack([across.ravel(), down.ravel()])
    skills = np.pad(plane, ((0, 0), (0, size - 2))) if size > 1 else np.linspace([-1], [1], count)
    return (extent * skills).astype(np.float32)


def frames(task: Task, agent: Agent) -> list[list[np.ndarray]]:
    """Returns the films that `draw` takes, or none if the world has a position or has no frames."""
    if task.abilities.position or not film.possible(task, agent):
        return []
    try:
        return film.record(task, agent, spread(agent, ROWS, COLUMNS, EXTENT), task.skill_steps)[0]
    except EmpjaxError as error:
        log.info("The picture of the skills has no frames. %s", error)
        return []


def draw(figure: FigureBase, agent: Agent, films: list[list[np.ndarray]]) -> None:
    """Draws the start beside each skill's last frame."""
    skills = spread(agent, ROWS, COLUMNS, EXTENT)
    grid = figure.add_gridspec(-(-len(skills) // COLUMNS), COLUMNS + 2)
    panels = [(grid[:, :2], films[0][0], "the start, and the last frame of each skill")]
    for index, (skill, frames) in enumerate(zip(skills, films, strict=True)):
        name = ", ".join(f"{x:z.1f}" for x in skill[:2]) if skill.ndim else skill
        name = f"({name}{', 0, …' * (skill.size > 2)})" if skill.size > 1 else name
        panels.append((grid[index // COLUMNS, 2 + index % COLUMNS], frames[-1], f"z = {name}"))
    for place, frame, title in panels:
        axes = figure.add_subplot(place, xticks=[], yticks=[])
        axes.imshow(frame)
        axes.set_title(title, fontsize="medium")
