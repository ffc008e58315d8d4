"""The pictures that a run ends with."""

from pathlib import Path
from typing import Any

from ..agent import Agent
from ..loop import Trainer


def draw_all(folder: Path, trainer: Trainer, agent: Agent, metrics: list[dict[str, Any]]) -> None:
    """Writes every figure of a finished run into `folder`."""
    from . import curve, skills  # Late, because only a run with a directory needs matplotlib.

    task, config = trainer.evaluation_task, trainer.config
    title = " ".join([config.world.name, *config.variants, f"(seed {config.seed})"])
    figures = {
        "skills": skills.draw(task, agent),
        "curve": curve.draw(metrics, task.env.ceiling, task.env.published),
    }
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.suptitle(title)
        figure.savefig(folder / f"{name}.png", dpi=100)
