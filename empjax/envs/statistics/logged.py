"""An agent's statistics from episodes that were played already, when no more may be."""

from collections.abc import Sequence

import numpy as np

from ..observations import Observations
from . import robust, steps
from .echoes import MEMORY
from .measure import (
    REASONS,
    RESOLUTION,
    Statistics,
    by_entry,
    groups_of,
    normalisers,
    outcome_of,
    resolutions,
    select,
)

ECHO = 0.9  # The share of an entry's changes that the changes of one earlier action explain.


def from_episodes(
    values: np.ndarray,
    actions: np.ndarray,
    observations: Observations,
    outcome: Sequence[str] | None,
    resolution: Sequence[float] | None,
    aiming_size: int | None,
) -> Statistics:
    """Returns what `measure` does, as far as episodes show it that do not come in pairs.

    Args:
        values: (episodes, 1 + steps, entries), the flat observations.
        actions: (episodes, steps, action size), as an encoder sees them.
        observations: Their space.
        outcome: The setting `world.outcome`.
        resolution: The setting `world.resolution`.
        aiming_size: The size of a skill, if the agent aims.
    """
    (names, groups), pixels = groups_of(observations), observations.pixels()
    chosen = None if outcome is None else [select(item, names) for item in outcome]

    def reason(name: str, at: np.ndarray) -> str:
        if chosen is not None:
            return "" if any(name in item for item in chosen) else "not chosen"
        if not np.ptp(values[..., at], axis=(0, 1)).any():
            return "constant"
        return "echoes an action" if not pixels[at[0]] and _echoes(values[..., at], actions) else ""

    reasons = [REASONS.index(reason(*x)) for x in zip(names, groups, strict=True)]
    moved = [robust.spread(values[:, 1:, at] - values[:, :1, at]) for at in groups]
    centre, scale = normalisers(values, groups, pixels)
    found = {"centre": centre, "scale": scale, "outcome_centre": centre, "outcome_scale": scale}
    default = RESOLUTION * by_entry(moved, groups)
    given = resolutions(resolution, chosen, names)
    found |= outcome_of(by_entry(reasons, groups), default, given, names, groups)
    found |= steps.aiming_scales(values, aiming_size) if aiming_size else {}
    return {name: np.asarray(x, np.float32) for name, x in found.items()}


def _echoes(entries: np.ndarray, actions: np.ndarray) -> bool:
    """Returns whether `entries` change as the action did, at one lag. A position does not."""
    changes, causes = np.diff(entries[:, 1:], axis=1), np.diff(actions, axis=1)
    for lag in range(min(MEMORY, changes.shape[1] - 1)):
        y, x = changes[:, lag:], causes[:, : causes.shape[1] - lag]
        y, x = y.reshape(-1, y.shape[2]), x.reshape(-1, x.shape[2])
        if np.square(y - x @ np.linalg.lstsq(x, y)[0]).sum() < (1 - ECHO) * np.square(y).sum():
            return True
    return False
