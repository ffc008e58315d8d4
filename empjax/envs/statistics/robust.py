"""Measures of size that bad readings and heavy tails do not move."""

import numpy as np

OUTLIER = 30  # A value this many times the typical one is left out.


def typical(sizes: np.ndarray) -> float:
    """Returns the median of those of `sizes` that are not 0, since many entries mostly rest."""
    moved = sizes[sizes > 0]
    return float(np.median(moved)) if moved.size else 0.0


def spread(differences: np.ndarray) -> float:
    """Returns the root mean square of the differences that are neither 0 nor far out.

    If they have an axis of steps, the last step's are not far out for being larger than the rest.
    """
    sizes = np.abs(differences)
    usual = max(typical(sizes), typical(sizes[:, -1]) / 2) if sizes.ndim > 1 else typical(sizes)
    kept = sizes[(sizes > 0) & (sizes <= OUTLIER / 3 * usual)]
    return float(np.sqrt(np.square(kept, dtype=float).mean())) if kept.size else 0.0


def centre_and_scale(values: np.ndarray, pixels: bool) -> tuple[float, float]:
    """Returns what brings `values`, (episodes, steps, entries), to about [−1, 1].

    The centre is the median, because a cue is mostly at rest and a memory holds best when rest is
    0. The scale is the far end and not the s.d., because skills reach further than random actions.
    For `pixels`, the darkest and the brightest go to −1 and 1.
    """
    centre = float(np.median(values))
    sizes = np.abs(values - centre).max(2)
    # A value that most episodes show at one step is a cue, however seldom it comes overall.
    usual = max(typical(sizes), float(np.median(sizes, 0).max()))
    if not usual:
        return centre, max(abs(centre), 1.0)
    sound = sizes <= OUTLIER * usual
    if pixels:
        low, high = float(values[sound].min()), float(values[sound].max())
        return (high + low) / 2, (high - low) / 2
    kept = sizes[sound & (sizes > 0)]
    return centre, max(usual, min(float(kept.max()), 1.15 * float(np.quantile(kept, 0.99))))


def standardised(differences: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Returns columns of length 1, whose products are correlations that outliers hardly move."""
    clipped = np.clip(differences / np.where(spreads > 0, spreads, np.inf)[None], -4, 4)
    return (clipped / np.maximum(np.linalg.norm(clipped, axis=0), 1e-9)[None]).astype(np.float32)
