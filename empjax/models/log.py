"""`Log`: real episodes of any lengths, end to end, in the host's memory."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from ..envs.episodes import Episodes
from ..envs.observations import by_name
from ..types import Observation


class Log(NamedTuple):
    """Each row has an observation and the action that was taken after it.

    Attributes:
        observations: By the name of the part, which is "" if an observation is one array.
        actions: That of an episode's last row has no successor, and is 0.
        last: Whether the row is its episode's last.
        ended: Whether the world itself ended the episode there. Otherwise it was cut off.
    """

    observations: dict[str, np.ndarray]
    actions: np.ndarray
    last: np.ndarray
    ended: np.ndarray

    @classmethod
    def of(cls, episodes: Episodes) -> "Log":
        """Keeps the steps of a batch that were really taken, and that gave no NaN."""
        live, failed = np.asarray(episodes.live), np.asarray(episodes.failed)
        sound = live & (live.cumsum(1) <= (live.sum(1) - failed)[:, None])
        rows = np.column_stack([sound.any(1), sound])
        last = (rows.cumsum(1) == rows.sum(1, keepdims=True))[rows]
        ended = np.repeat(~live[:, -1] & ~failed, rows.sum(1)) & last
        first, later = by_name(episodes.first), by_name(episodes.observations)
        observations = {x: np.concatenate([first[x][:, None], later[x]], 1)[rows] for x in first}
        actions = np.zeros((len(last), *episodes.actions.shape[2:]), episodes.actions.dtype)
        actions[~last] = episodes.actions[sound]
        return cls(observations, actions, last, ended)

    @classmethod
    def joined(cls, logs: Sequence["Log"]) -> "Log":
        return logs[0] if len(logs) == 1 else jax.tree.map(lambda *x: np.concatenate(x), *logs)

    @property
    def steps(self) -> int:
        return int((~self.last).sum())

    def at(self, rows: np.ndarray | slice | int) -> Observation:
        """Returns the observations in `rows`, in the form that an agent takes."""
        named = {name: x[rows] for name, x in self.observations.items()}
        return named.get("", named)

    def times(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the number of its episode's steps before each row, and after it.

        >>> [x.tolist() for x in Log({}, None, np.array([0, 0, 1, 0, 1], bool), None).times()]
        [[0, 1, 2, 0, 1], [2, 1, 0, 1, 0]]
        """
        ends, rows = np.flatnonzero(self.last), np.arange(len(self.last))
        lengths = np.diff(ends, prepend=-1)
        return rows - np.repeat(ends + 1 - lengths, lengths), np.repeat(ends, lengths) - rows

    def digest(self) -> str:
        """Returns a hash of the values, which does not depend on how a file stored them."""
        found = hashlib.sha256()
        for path, array in jax.tree.leaves_with_path(self):
            found.update(f"{jax.tree_util.keystr(path)} {array.dtype} {array.shape}".encode())
            found.update(np.ascontiguousarray(array).data)
        return found.hexdigest()[:16]
