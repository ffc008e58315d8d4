"""Where the data is. A model extrapolates with confidence, so skills are held to that region."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..types import Key

ANCHORS, MOST_VALUES = 256, 2**19
MARGIN = 0.03  # Of an entry's range.


class Support(NamedTuple):
    """The vectors within the data's range in every entry, and near one of some logged vectors.

    Attributes:
        low: The lower corner of that range, with its margin.
        size: The range's size.
        anchors: The logged vectors, with the range as the unit cube.
        radius: The square of the furthest that a logged vector lies from its nearest anchor.
    """

    low: np.ndarray
    size: np.ndarray
    anchors: np.ndarray
    radius: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> "Support":
        """Takes as each anchor the vector that is furthest from the anchors so far.

        >>> ring = np.array([np.cos(turn := np.arange(999.0)), np.sin(turn)], np.float32).T
        >>> [bool(Support.of(ring).holds(jnp.array(x))) for x in ([0.6, 0.8], [0.0, 0.0])]
        [True, False]
        """
        extent = np.ptp(vectors, axis=0)
        extent = np.where(extent > 0, extent, np.float32(1))
        low, size = vectors.min(0) - MARGIN * extent, (1 + 2 * MARGIN) * extent
        count = max(8 * ANCHORS, MOST_VALUES // vectors.shape[1])
        points = (vectors[np.random.default_rng(0).permutation(len(vectors))[:count]] - low) / size
        chosen, gaps = [], np.full(len(points), np.inf, np.float32)
        for _ in range(ANCHORS):
            chosen.append(np.argmax(gaps))
            gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(1))
        return cls(low, size, points[chosen], np.maximum(gaps.max(), np.float32(MARGIN**2)))

    def holds(self, vector: jax.Array) -> jax.Array:
        point = (vector - self.low) / self.size
        gap = jnp.min(jnp.square(self.anchors).sum(1) - 2 * self.anchors @ point) + point @ point
        return (jnp.abs(point - 0.5).max() <= 0.5) & (gap <= self.radius)

    def sample(self, key: Key) -> jax.Array:
        return self.low + self.size * jax.random.choice(key, self.anchors)
