"""The part of an outcome that is decided before the skill starts.

If an episode can start anywhere in a wide world, most of o_n is its start, and the skill's effect
is a small remainder. Subtracting a function of c0 changes no information, and it leaves the
posterior only that remainder to look at.
"""

import numpy as np

from . import robust
from .pairs import Player

TERMS = 3
WIDE = (
    2.0  # The start is subtracted where an entry varies this many times more than skills move it.
)
WORTHWHILE = 1.3  # Each term must divide the entry's spread by this.


def subtract(
    ends: np.ndarray, starts: np.ndarray, effects: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Takes from each column of `ends` what the `usable` columns of `starts` predict of it.

    Returns:
        What remains of `ends`. Then the columns that were used and their weights, (entries, TERMS).
    """
    remainders, columns = ends.copy(), np.flatnonzero(usable)
    entries, weights = np.zeros((len(effects), TERMS), int), np.zeros((len(effects), TERMS))
    starts = starts[:, columns]
    for entry in np.flatnonzero(effects):
        chosen, found = _explain(ends[:, entry], starts, effects[entry])
        remainders[:, entry] -= starts[:, chosen] @ found
        entries[entry, : len(found)], weights[entry, : len(found)] = columns[chosen], found
    return remainders, entries, weights


def acts_non_linearly(
    player: Player, remainders: np.ndarray, differences: np.ndarray, effects: np.ndarray
) -> bool:
    """Returns whether the start decides most of some entry, in a way that `subtract` missed."""
    left = {
        entry: robust.spread(remainders[:, entry] - np.median(remainders[:, entry]))
        for entry in np.flatnonzero(effects)
    }
    wide = [x for x in left if left[x] > WIDE * max(robust.spread(differences[:, x]), effects[x])]
    if not wide:
        return False
    # The cause could be noise too, which shows in pairs that differ by nothing else.
    steps = player.tasks[0].skill_steps
    held = player.deal(player.count(steps), 1, 1).repeat(2, 1).repeat(steps, 2)
    ends = player.play(held, same_noise=False).values[:, :, -1]
    return any(left[x] > WIDE * robust.spread(ends[:, 0, x] - ends[:, 1, x]) for x in wide)


def motion(
    paths: np.ndarray,
    scale: np.ndarray,
    sharing: np.ndarray,
    effects: np.ndarray,
    places: np.ndarray,
) -> dict[str, np.ndarray]:
    """Finds the entries whose range is mostly their start and their drift, and what is left."""
    gain, drift = np.zeros(places.max() + 1), np.zeros((paths.shape[1], places.max() + 1))
    for entry in np.flatnonzero((effects > 0) & (places >= 0)):
        change = (paths[..., entry] - paths[:, :1, entry]) / scale[entry]
        usual = np.median(change, 0)
        _, size = robust.centre_and_scale((change - usual[None])[:, 1:, None], pixels=False)
        if size * WIDE < 1:
            gain[places[entry]], drift[:, places[entry]] = 1 / size, usual / sharing[entry]
    return {"motion_gain": gain, "motion_drift": drift} if gain.any() else {}


def _explain(ends: np.ndarray, starts: np.ndarray, effect: float) -> tuple[list[int], np.ndarray]:
    """Returns the columns of `starts` that predict `ends`, and their weights. There may be none.

    Args:
        ends: (episodes,), an entry at the end of the skill.
        starts: (episodes, entries), the normalised observation at its start.
        effect: The spread that actions alone give the entry.
    """
    ends = ends - np.median(ends)
    sound = np.abs(ends) <= robust.OUTLIER * robust.typical(np.abs(ends))
    chosen: list[int] = []
    weights, rest = np.zeros(0), ends
    while len(chosen) < TERMS and (size := robust.spread(rest)) > WIDE * effect:
        centred = np.clip(starts[sound], -2, 2)
        centred -= centred.mean(0, keepdims=True)
        match = np.clip(rest[sound], -4 * size, 4 * size) @ centred
        best = int(np.argmax(np.abs(match) / (np.linalg.norm(centred, axis=0) + 1e-9)))
        inputs = np.column_stack([starts[:, [*chosen, best]], np.ones(len(ends))])
        rows = sound & (np.abs(inputs) <= 2).all(1)
        for _ in range(2):  # The second fit leaves out what the first shows to be outliers.
            fit = np.linalg.lstsq(inputs[rows], ends[rows])[0]
            errors = ends - inputs @ fit
            rows &= np.abs(errors) <= 4 * robust.spread(errors)
        if WORTHWHILE * robust.spread(errors) > size:
            break
        chosen, weights, rest = [*chosen, best], fit[:-1], errors
    return chosen, weights
