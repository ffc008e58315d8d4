"""What the data shows about each entry of a vector, before any network is fitted."""

from typing import NamedTuple

import numpy as np

from ..envs.statistics import robust

UNUSED = 1e30  # Fills a place in a table. No entry ever takes this value.
ALIKE = 1e-4  # Two changes within this share of an entry's usual change are the same.
FEWEST_TIMES, LEAST_SHARE, MOST_ROWS = 3, 0.005, 2**16


class Scales(NamedTuple):
    """Each array has a column for each entry.

    Attributes:
        centre: Its median.
        spread: How far it goes from there.
        step: Its usual change, in a step that changes it.
        values: Exact values that it often changes to, such as those of a flag.
        changes: Exact amounts that it often changes by, such as the width of a grid's cell.
    """

    centre: np.ndarray
    spread: np.ndarray
    step: np.ndarray
    values: np.ndarray
    changes: np.ndarray

    @classmethod
    def blank(cls, entries: int, values: int, changes: int) -> "Scales":
        tables = (np.full((count, entries), UNUSED, np.float32) for count in (values, changes))
        return cls(*np.ones((3, entries), np.float32), *tables)

    def measured(self, vectors: np.ndarray, last: np.ndarray) -> "Scales":
        """Returns the centre, the spread and the step of a log's `vectors`. The tables stay."""
        before, after = _steps(vectors, last)
        found = []
        for old, new in zip(before.T, after.T, strict=True):
            centre, spread = robust.centre_and_scale(new[:, None, None], pixels=False)
            found.append((centre, spread, robust.spread(new - old) or spread))
        centres, spreads, steps = np.array(found, np.float32).T
        return self._replace(centre=centres, spread=spreads, step=steps)

    def extended(self, vectors: np.ndarray, last: np.ndarray) -> "Scales":
        """Adds to the tables. What they hold keeps its place, since the network's outputs do."""
        before, after = _steps(vectors, last)
        values, changes = self.values.copy(), self.changes.copy()
        for entry, (old, new) in enumerate(zip(before.T, after.T, strict=True)):
            old, new, alike = old[old != new], new[old != new], ALIKE * self.step[entry]
            _add_common(values[:, entry], new, new, 0)
            _add_common(changes[:, entry], new - old, np.round((new - old) / alike), alike)
        return self._replace(values=values, changes=changes)


def _steps(vectors: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~last))[:MOST_ROWS]
    return vectors[rows], vectors[rows + 1]


def _add_common(table: np.ndarray, found: np.ndarray, kinds: np.ndarray, alike: float) -> None:
    """Puts the commonest of `found` into free places of `table`. Those of one kind are the same."""
    _, first, counts = np.unique(kinds, return_index=True, return_counts=True)
    for index in np.argsort(-counts, kind="stable")[: 2 * len(table)]:
        value, free = found[first[index]], np.flatnonzero(table == np.float32(UNUSED))
        common = counts[index] >= max(FEWEST_TIMES, LEAST_SHARE * len(found))
        if common and len(free) and np.abs(table - value).min() > alike:
            table[free[0]] = value
