"""A short summary of a wide observation, such as a grid of one-hot tiles.

With hundreds of inputs the networks are slow, the optimiser cannot precondition them, and the
posterior diverges at its usual rate. So they get a fixed linear summary. Like any function of an
outcome, it keeps the score a lower bound.
"""

import numpy as np

from ..actions import Actions
from ..observations import Observations

WIDEST, WIDEST_IDS, COMPONENTS, MOST_ENTRIES = 512, 128, 48, 12
SPREAD, CHANCE, MOST_ROWS = 0.12, 8, 2048


def suited_count(observations: Observations) -> int:
    """Returns the length of the summary, or 0 if the observations need none."""
    ids = sum(part.layout[0] for part in observations.parts if part.categories and part.shape)
    wide = observations.size > WIDEST or ids > WIDEST_IDS
    return COMPONENTS if wide and not observations.images else 0


def fit(values: np.ndarray, taken: np.ndarray, actions: Actions, count: int) -> np.ndarray:
    """Returns the weights of the summary, (entries, `count`).

    Its columns are the few entries that answer most directly to an action, however little they
    vary, and the principal components of the rest. The components keep their relative sizes. If
    they were whitened, any two views would be far apart, and the blur could not join similar ones.

    Args:
        values: (episodes, 1 + steps, entries), centred and normalised observations.
        taken: (episodes, steps, …), the actions between them.
        actions: Their space.
        count: The length of the summary.
    """
    rows, size = values.reshape(-1, values.shape[2]), values.shape[2]
    changes = np.diff(values, axis=1).reshape(-1, size)
    causes = np.eye(actions.size)[taken.ravel()] if actions.discrete else taken
    causes, changes = (x - x.mean(0) for x in (causes.reshape(len(changes), -1), changes))
    explained = (causes @ (np.linalg.pinv(causes) @ changes)).var(0) / (changes.var(0) + 1e-12)
    direct = np.argsort(-explained)[:MOST_ENTRIES]
    direct = direct[explained[direct] > CHANCE * actions.size / len(changes)]
    weights = np.zeros((size, count))
    weights[direct, np.arange(len(direct))] = 1

    rest = np.setdiff1d(np.flatnonzero(rows.std(0) > 0), direct)
    sample = np.random.default_rng(0).permutation(rows)[:MOST_ROWS, rest]
    principal = np.linalg.svd(sample, full_matrices=False)[2][: count - len(direct)]
    weights[rest, len(direct) : len(direct) + len(principal)] = principal.T
    spreads = (rows @ weights).std(0)
    usual = np.sqrt(np.square(spreads).mean()) + 1e-12
    spreads[len(direct) :] = usual
    return SPREAD * weights / np.minimum(spreads, usual)
