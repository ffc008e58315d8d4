"""The capacity of a discrete channel, by Blahut–Arimoto."""

import numpy as np
from scipy import sparse, special

from ..errors import EmpjaxError
from ..types import ArrayLike

TOLERANCE, MOST_STEPS = 1e-7, 20_000


def channel_capacity(channel: ArrayLike) -> float:
    """Returns max_p I(X; Y) in nats, by Blahut–Arimoto. Row x of `channel` is p(y | x).

    >>> round(channel_capacity([[0.9, 0.1], [0.1, 0.9]]), 4)  # ln 2 − H(0.1)
    0.3681
    """
    matrix = np.asarray(channel, float)
    if matrix.ndim != 2 or not matrix.size or not (matrix >= 0).all():
        raise EmpjaxError("A channel is a matrix of probabilities, with a row for each input.")
    if not np.allclose(matrix.sum(1), 1, atol=1e-4):
        raise EmpjaxError("Each row of a channel is p(y | x), and must sum to 1.")
    return _blahut_arimoto(sparse.csr_array(matrix / matrix.sum(1, keepdims=True)))[0]


def held_out_bound(found: np.ndarray) -> float:
    """Returns a lower bound on the capacity, from `found`, the (inputs, samples) outputs.

    It is E[log q(a | o) − log p(a)], with p and q fitted to other samples than the mean is of.
    """
    fit, test = np.array_split(found, 2, axis=1)
    rows = np.repeat(np.arange(len(fit)), fit.shape[1])
    entries = np.full(fit.size, 1 / fit.shape[1]), (rows, fit.ravel())
    channel = sparse.csr_array(entries, (len(fit), found.max() + 1))
    inputs = _blahut_arimoto(channel, tolerance=1e-3)[1]
    likelihoods = channel[np.repeat(np.arange(len(test)), test.shape[1]), test.ravel()]
    marginals = (inputs @ channel)[test.ravel()]
    ratios = np.divide(likelihoods, marginals, out=np.ones(test.size), where=marginals > 0)
    # A share of the prior pays for an outcome that a sequence never gave in the fit.
    nats = np.log(ratios + (1 - ratios) / fit.shape[1]).reshape(test.shape)
    return max(0.0, float(inputs @ nats.mean(1)))


def _blahut_arimoto(
    channel: sparse.csr_array, tolerance: float = TOLERANCE
) -> tuple[float, np.ndarray]:
    """Returns the capacity, from below, and the distribution over inputs that gives it."""
    entropies = channel.copy()
    entropies.data = special.entr(channel.data)
    entropies, inputs = entropies.sum(1), np.full(channel.shape[0], 1 / channel.shape[0])
    for _ in range(MOST_STEPS):
        divergences = -entropies - channel @ np.log(np.maximum(inputs @ channel, 1e-300))
        information = inputs @ divergences
        if divergences.max() - information < tolerance:  # The capacity lies between the two.
            break
        inputs = inputs * np.exp(divergences - divergences.max())
        inputs /= inputs.sum()
    return max(0.0, float(information)), inputs
