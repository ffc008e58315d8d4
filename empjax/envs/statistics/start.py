"""The part of an outcome that is decided before the skill starts.

If an episode can start anywhere in a wide world, most of o_n is its start, and the skill's effect
is a small remainder. Subtracting a function of c0 changes no information, and it leaves the
posterior only that remainder to look at.
"""

import numpy as np

from . import robust

TERMS = 3
WIDE = (
    2.0  # The start is subtracted where an entry varies this many times more than skills move it.
)
WORTHWHILE = 1.3  # Each term must divide the entry's spread by this.


def explain(ends: np.ndarray, starts: np.ndarray, effect: float) -> tuple[list[int], np.ndarray]:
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
