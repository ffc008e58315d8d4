"""The statistics of an agent that aims: how much each entry changes in one random step."""

import numpy as np

from . import robust
from .pairs import Player


def for_aiming(player: Player, skill_size: int) -> dict[str, np.ndarray]:
    """Returns "step_size", the first "centre" and "scale", and a "map" of zeros.

    Each step has a fresh action. Under held ones a robot's joints would rest, and their steps
    would seem small beside their range, as a position's do.
    """
    steps, size = player.tasks[0].skill_steps, player.observations.size
    pairs = player.play(player.deal(player.count(steps), 2, steps))
    values = pairs.values[:, :, player.history_steps :].reshape(-1, steps + 1, size)
    return aiming_scales(values, skill_size)


def aiming_scales(values: np.ndarray, skill_size: int) -> dict[str, np.ndarray]:
    """As `for_aiming`, from flat observations, (episodes, steps, entries)."""
    size = values.shape[2]
    centre = np.median(values, (0, 1))
    step_size, scale = (
        np.array([robust.spread(x[..., entry]) or 1.0 for entry in range(size)], np.float32)
        for x in (np.diff(values, axis=1), values - centre[None, None])
    )
    found = {"step_size": step_size, "centre": centre, "scale": scale}
    return found | {"map": np.zeros((size, skill_size), np.float32)}
