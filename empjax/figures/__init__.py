"""The pictures that a run ends with."""

from pathlib import Path
from typing import Any

from ..agent import Agent
from ..loop import Trainer
from ..probe import Traces


def draw_all(
    folder: Path,
    trainer: Trainer,
    agent: Agent,
    metrics: list[dict[str, Any]],
    traces: list[Traces],
) -> None:
    """Writes a run's figures. `traces` are the trained and the untrained agent's, if any."""
    from . import (
        curve,
        representation,
        skills,
    )  # Late, since they load matplotlib.

    task, config = trainer.evaluation_task, trainer.config
    title = " ".join([config.world.name, *config.variants, f"(seed {config.seed})"])
    figures = {
        "skills": skills.draw(task, agent),
        "curve": curve.draw(metrics, task.env.ceiling, task.env.published),
    }
    if traces:
        figures["representation"] = representation.draw(traces[1], traces[0], task.history_steps)
    folder.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.suptitle(title)
        figure.savefig(folder / f"{name}.png", dpi=100)
