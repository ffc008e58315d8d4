"""Finding observation entries that only replay recent actions.

A skill could write z into such an entry for free, without changing anything in the world. An entry
is an echo if the last `MEMORY` actions nearly always decide it, up to noise, and nothing earlier
matters. The test plays pairs of episodes with the same noise, whose actions differ up to a random
step and agree from there on. An echo differs at first, and then stops differing all at once.
"""

import numpy as np

from .pairs import Player

MEMORY = 8
LAST_SWITCH, STEPS = 16, 26
# In units of the entry's spread: a difference that is clear, and one that is more than rounding.
CLEAR, FAINT = 2e-3, 3e-5
SELDOM = 0.02  # Of the share of pairs that differ while their actions do.
FEWEST_PAIRS, FEWEST_DIFFERENCES = 32, 10


def find_echoes(player: Player, groups: list[np.ndarray], spreads: np.ndarray) -> np.ndarray:
    """Returns whether each of `groups` is an echo.

    Args:
        player: Plays the world.
        groups: The flat entries of each name.
        spreads: For each group, how much actions change it. It is 0 if they do not.
    """
    count, after = player.count(STEPS), slice(player.history_steps, None)
    switch = player.random.integers(1, LAST_SWITCH + 1, count)
    lags = np.arange(1, STEPS + 1)[None] - switch[:, None]
    # The shared part alternates two actions. Fresh random ones would soon push both episodes of a
    # pair against the same wall, and a position in a small room would pass for an echo.
    shared = player.deal(count, 2)[:, np.arange(STEPS) % 2]
    plans = player.deal(count, 2, STEPS)
    for side in (0, 1):
        plans[:, side][lags > 0] = shared[lags > 0]
    pairs = player.play(plans)
    lags, live = lags[pairs.kept], pairs.live[:, :, after].all(1)
    gaps = np.abs(pairs.values[:, 0, 1:] - pairs.values[:, 1, 1:])[:, after]
    by_lag = [np.nonzero(live & (lags == lag)) for lag in range(1, MEMORY + 2)]
    by_lag = [where for where in by_lag if len(where[0]) >= FEWEST_PAIRS]

    responses = np.zeros(len(groups))
    for index in np.flatnonzero(spreads) if by_lag else ():
        gap = gaps[..., groups[index]].max(2) / spreads[index]
        responses[index] = _response_if_forgotten(gap, live & (lags <= 0), by_lag)
    if responses.any():
        held = player.play(np.broadcast_to(player.deal(count, 1, 1), plans.shape), same_start=False)
        differences = (held.values[:, 0, 1:] - held.values[:, 1, 1:])[:, after]
        live = np.asarray(held.live[:, :, after].all(1))
        for index in np.flatnonzero(responses):
            difference = differences[..., groups[index]] / spreads[index]
            if _persistence(difference, live) > 0.2 * responses[index]:
                responses[index] = 0  # The start matters too, as when a secret rewires the actions.
    return responses > 0


def _response_if_forgotten(
    gap: np.ndarray, differing: np.ndarray, by_lag: list[tuple[np.ndarray, ...]]
) -> float:
    """Returns the share of pairs that differ while their actions do, or 0 if that is remembered."""
    responds = (gap > CLEAR) & differing
    response = responds.sum() / differing.sum()
    if response * len(by_lag[-1][0]) < FEWEST_DIFFERENCES:
        return 0.0
    faint, clear = (np.array([(gap[x] > size).mean() for x in by_lag]) for size in (FAINT, CLEAR))
    remembers = faint[-2:].max() > SELDOM * response
    # A damped velocity is too faint to see in the end, but it gets there by degrees.
    fades = (faint - clear).max() > response / 2
    # An entry that is shown at one step only is not forgetting anything when it disappears.
    always_responds = np.nonzero(responds)[1].max() >= 0.75 * np.nonzero(differing)[1].max()
    return response if always_responds and not remembers and not fades else 0.0


def _persistence(difference: np.ndarray, live: np.ndarray) -> float:
    """Returns how much more often a difference keeps its sign for a step than flips it."""
    first = min(MEMORY, max(int(live.sum(1).max()) - 2, 0))
    signs = (np.sign(difference) * (np.abs(difference) > CLEAR))[:, first:]
    agreement = (signs[:, 1:] * signs[:, :-1])[live[:, first + 1 :]]
    return float(agreement.sum(1).clip(-1, 1).mean()) if agreement.size else 0.0
