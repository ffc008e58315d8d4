"""A film of a few skills, side by side."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..agent import Agent
from ..envs.task import Task
from . import film, skill_grid

SKILLS, MOST_FRAMES, GAP, LAST_FRAME_MS = 4, 100, 4, 1000


def save(path: Path, task: Task, agent: Agent) -> None:
    """Writes a GIF of `SKILLS` skills that differ much, each after the same history."""
    skills, stride = (
        skill_grid.spread(agent, 2, SKILLS // 2, 0.7),
        -(-task.skill_steps // MOST_FRAMES),
    )
    films, fps = film.record(task, agent, skills, stride)
    border = ((0, 0), (GAP // 2, GAP // 2), (0, 0))
    frames = [
        np.hstack([np.pad(x[min(index, len(x) - 1)], border, constant_values=255) for x in films])
        for index in range(max(map(len, films)))
    ]
    first, *rest = map(Image.fromarray, frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    durations = [max(20, round(1000 / fps))] * len(rest) + [LAST_FRAME_MS]
    first.save(path, save_all=True, append_images=rest, duration=durations, loop=0)
