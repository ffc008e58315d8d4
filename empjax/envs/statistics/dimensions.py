"""The number of directions in which actions can move the outcome, which is what d should be.

It is the rank of the outcome's response to small changes of one plan, from one start and with the
same noise. So a point that moves on a circle counts once, though two entries show it.
"""

import numpy as np

from .pairs import Player

CHANGES = 24  # For each plan. No more directions than this can be found.
LONGEST_SKILL = 32  # Over more steps, a small change can spread to every entry.
NUDGE, INSIDE = 0.02, 0.6  # Shares of the action's range: that of a change, and that of a plan.
# A direction counts if actions move it by this share of its entries' spread, and by this many
# times their resolution.
FAINTEST, RESOLVED = 0.1, 2.0


def controllable(
    player: Player, ends: np.ndarray, effect: np.ndarray, resolution: np.ndarray
) -> int | None:
    """Returns the number of directions, or None if it cannot be measured in this world.

    Args:
        player: Plays the world.
        ends: (episodes, entries), flat outcomes of random actions.
        effect: The spread that actions give each entry, or 0 if it is not part of the outcome.
        resolution: That of each entry.
    """
    moved, steps = np.flatnonzero(effect), player.tasks[0].skill_steps
    # Pixels, ids and switches have no directions. They must be few enough to leave aside.
    unordered = player.observations.pixels()[moved]
    unordered |= (np.diff(np.sort(ends[:, moved], 0), axis=0) > 0).sum(0) < 2
    if 2 * unordered.sum() >= len(moved) or player.actions.integer or steps > LONGEST_SKILL:
        return None
    moved = moved[~unordered]
    plans, gain = (_replaced if player.actions.discrete else _nudged)(player, steps)
    pairs = player.play(plans, together=CHANGES)
    unit = np.maximum(FAINTEST * effect, RESOLVED * resolution)[moved]
    responses = gain * (pairs.values[:, 0, -1] - pairs.values[:, 1, -1])[:, moved] / unit
    ranks = [
        np.linalg.matrix_rank(responses[pairs.kept // CHANGES == group], CHANGES**0.5)
        for group in np.unique(pairs.kept // CHANGES)
    ]
    # Some plans end against a wall, and a few meet a jump in the dynamics.
    return int(np.quantile(ranks, 0.7, method="nearest")) or None


def advice(directions: int, skill_dim: int) -> str | None:
    """Returns what to tell a user whose `agent.skill_dim` does not suit the world."""
    if skill_dim == directions or skill_dim > directions >= CHANGES:
        return None
    found = f"actions move the outcome in {directions} direction{'s' * (directions > 1)}"
    if skill_dim > directions:
        return f"agent.skill_dim={skill_dim} is too large: {found}. Set it to {directions}."
    return (
        f"agent.skill_dim={skill_dim} is too small: {found}. Set it to {directions}, or name "
        "fewer entries in world.outcome."
    )


def _nudged(player: Player, steps: int) -> tuple[np.ndarray, float]:
    """Returns pairs of plans, and the factor from their difference to that of random actions."""
    actions, count = player.actions, player.count(steps)
    centre = ((np.array(actions.low) + actions.high) / 2).reshape(actions.shape)
    plans = INSIDE * (player.deal(count, 1, 1) - centre)[np.arange(count) // CHANGES]
    later = np.arange(steps) >= player.random.integers(steps, size=(count, 1))
    changes = NUDGE * (player.deal(count, 2) - centre)[np.arange(count)[:, None], later.astype(int)]
    return (centre + plans + np.stack([changes, -changes], 1)).astype(np.float32), 0.5 / NUDGE


def _replaced(player: Player, steps: int) -> tuple[np.ndarray, float]:
    """As `_nudged`, for discrete actions. The two plans of a pair differ at one step."""
    count = player.count(steps)
    plans = player.deal(count, 1, steps)[np.arange(count) // CHANGES].repeat(2, 1)
    plans[np.arange(count), 1, player.random.integers(steps, size=count)] = player.deal(count)
    return plans, steps**0.5
