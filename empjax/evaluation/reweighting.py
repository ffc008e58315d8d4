"""A tighter bound where outcomes are discrete.

The skills that end in one cell form a region with sharp edges, often in many pieces, and the
evaluator's network cannot describe one for every cell and context. So it only proposes. The true
skill is hidden among K − 1 that are drawn from its density r, and a classifier must pick it out,
by how well each candidate's sample outcomes under `forward.py` match the real outcome. Then

    I(Z; O | c0) ≥ E[log r(z) − log p(z) + log K + log P(the classifier picks z)],

for any classifier that does not know the order of the candidates. One that guesses gives the
network's own bound. The classifier is a softmax of a few features, fitted to other episodes than
those that are scored.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, special

from ..agent import Spec, rollout
from ..devices import parallel
from ..types import Key, Params
from .discrete import Sketch
from .forward import ITEMS, SKILLS, Neighbours, Twins

# The candidates and the twins of an episode, where its context decides the world's response to a
# skill, and elsewhere.
CERTAIN, UNCERTAIN = (128, 1), (64, 2)
PRIOR_SHARE = 0.15  # Of the proposal, so that it reaches what the network has missed.
GUESSES = 0.002  # The share of the classifier's picks that are uniform, which bounds its loss.
# If a twin repeats this share of the outcomes, one twin is enough. Below the second, none helps.
NEARLY_ALWAYS, SELDOM = 0.95, 0.03
NEAREST = (4, 16, 64)
WORTHWHILE, RIDGE = 0.02, 1e-4
CLEAR = 32.0  # A squared gap, in units of the noise, that the noise does not explain.


class Trials(NamedTuple):
    """Episodes and their candidates, of which the first is the true skill.

    Attributes:
        nats: (episodes, K), log r − log p. It is +∞ outside the prior's support.
        features: (episodes, K, F).
        errors: (episodes, K, E), squared errors of predicted continuous entries, at any scale.
        valid: (episodes,), whether each held no NaN.
        network: (episodes,), log q − log p of the network alone.
    """

    nats: np.ndarray
    features: np.ndarray
    errors: np.ndarray
    valid: np.ndarray
    network: np.ndarray


def reweighted(
    key: Key,
    spec: Spec,
    posterior: Params,
    sample: rollout.Ending,
    fitted: int,
    neighbours: Neighbours,
    twins: Twins | None = None,
    keys: Key | None = None,
) -> np.ndarray | None:
    """Returns the nats of each scored episode, or None if they are not worth computing.

    Args:
        key: Decides the candidates.
        spec: The agent's.
        posterior: The network's weights.
        sample: Episodes that the network and the forward models have not seen.
        fitted: The classifier is fitted to this many, and the rest are scored. It is at least
            `ITEMS`. Any that do not fill a batch of that size are left out.
        neighbours: A forward model.
        twins: Another, if the world's state can be copied.
        keys: Those of the episodes, if there are twins.
    """
    sketch = neighbours.sketch

    def batch(first: int) -> tuple[Any, ...]:
        rows = slice(first, first + ITEMS)
        block = jax.tree.map(lambda x: x[rows], sample)
        proposed = jax.device_get(_program(spec)(key, first, posterior, block))
        return block, None if keys is None else keys[rows], *proposed

    agreement = 0.0
    if twins:
        block, own, skills, *_ = batch(0)
        found = twins.outcomes(own, block.context, skills[:, :SKILLS], 1)
        agreement = _matches(sketch, _gaps(sketch, block, found))[:, 0].mean()
    certain = agreement > NEARLY_ALWAYS and not sketch.continuous.size
    count, twin_count = CERTAIN if certain else UNCERTAIN

    def trials(first: int) -> Trials:
        block, own, skills, nats, network = batch(first)
        skills, nats = skills[:, :count], nats[:, :count]
        sources: list[np.ndarray | None] = []
        if twins and agreement > SELDOM:
            sources.append(twins.outcomes(own, block.context, skills, twin_count))
        if not certain:
            sources.append(neighbours.outcomes(block.context, skills))
        found = _features(sketch, block, nats, [x for x in sources if x is not None])
        return Trials(nats, *found, block.valid, network)

    def joined(firsts: range) -> Trials:
        return jax.tree.map(lambda *x: np.concatenate(x), *map(trials, firsts))

    lesson = joined(range(0, fitted - ITEMS + 1, ITEMS))
    bound = _fit(lesson)
    # On the episodes that it was fitted to, each feature gains about 1 / 2n by chance.
    chance = (lesson.features.shape[2] + 2 * lesson.errors.shape[2]) / len(lesson.nats)
    if (bound(lesson) - lesson.network).mean() < WORTHWHILE + chance:
        return None
    return bound(joined(range(fitted, len(sample.context) - ITEMS + 1, ITEMS)))


def _gaps(sketch: Sketch, block: rollout.Ending, predicted: np.ndarray) -> np.ndarray:
    """Returns each sample outcome less the real one, (episodes, K, samples, columns)."""
    return predicted - (block.outcome @ sketch.matrix)[:, None, None]


def _matches(sketch: Sketch, gaps: np.ndarray) -> np.ndarray:
    """Returns whether the discrete entries of each sample outcome are those of the real one."""
    columns = sketch.discrete.shape[1]
    return np.square(gaps[..., :columns]).sum(3) < 2 * columns + CLEAR * columns**0.5


def _features(
    sketch: Sketch, block: rollout.Ending, nats: np.ndarray, sources: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `features` and the `errors` of `Trials`, from each source's sample outcomes."""
    nats, columns = np.where(np.isfinite(nats), nats, 0), sketch.discrete.shape[1]
    features, errors = [nats], [np.zeros((*nats.shape, 0))]
    for predicted in sources:
        gaps = _gaps(sketch, block, predicted)
        present, matches = np.isfinite(gaps[..., :1]), _matches(sketch, gaps)[..., None]
        gaps = np.where(present, gaps, 0)

        def mean(values: np.ndarray, count: int, present: np.ndarray = present) -> np.ndarray:
            return values[:, :, :count].sum(2) / np.maximum(present[:, :, :count].sum(2), 1)

        counts = sorted({min(count, gaps.shape[2]) for count in NEAREST})
        for count in counts:  # An estimate of p(o | c0, z), on two scales.
            share = mean(matches, count)
            features += [np.log(share + 0.25 / count), np.log(share + 0.2)]
        # The network's own density matters less where some candidate explains the outcome well.
        features.append(nats * share.max(1))
        # These serve when no outcome matches entirely, as when one entry is pure noise.
        squares = np.square(gaps[:, :, : NEAREST[1], :columns]) / CLEAR
        features.append(mean(np.minimum(squares, 1), NEAREST[1]))
        features.append(mean(np.log1p(squares.mean(3, keepdims=True)), NEAREST[1]))
        errors.append(np.square(mean(gaps[..., columns:], NEAREST[1])))
    return np.dstack(features), np.dstack(errors)


def _fit(lesson: Trials) -> Callable[[Trials], np.ndarray]:
    """Fits the classifier. Returns a function that gives the bound's term for each episode."""
    usual_errors = np.median(lesson.errors[:, 0], 0) + 1e-12

    def inputs(trials: Trials) -> np.ndarray:
        errors = trials.errors / usual_errors
        return np.dstack([trials.features, np.minimum(errors, 50) / 5, np.log1p(errors)])

    def log_picks(weights: np.ndarray, x: np.ndarray, trials: Trials) -> np.ndarray:
        return special.log_softmax(np.where(np.isfinite(trials.nats), x @ weights, -np.inf), 1)

    def loss(weights: np.ndarray, x: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_picks(weights, x, lesson)
        expected = np.exp(logs).ravel() @ x.reshape(logs.size, -1) / len(x)
        value = RIDGE * weights @ weights - logs[:, 0].mean()
        return value, 2 * RIDGE * weights + expected - x[:, 0].mean(0)

    x = inputs(lesson)
    weights = optimize.minimize(loss, np.zeros(x.shape[2]), (x,), "L-BFGS-B", True, tol=1e-6).x

    def bound(trials: Trials) -> np.ndarray:
        picks = np.exp(log_picks(weights, inputs(trials), trials)[:, 0])
        gain = np.log((1 - GUESSES) * picks * trials.nats.shape[1] + GUESSES)
        return trials.valid * (trials.nats[:, 0] + gain)

    return bound


@functools.lru_cache(maxsize=16)
def _program(spec: Spec) -> parallel.Program:
    return parallel.jit(functools.partial(_propose, spec), once=True)


def _propose(
    spec: Spec, key: Key, index: jax.Array, posterior: Params, block: rollout.Ending
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Returns the most candidates for each episode, and the `nats` and `network` of `Trials`."""

    def candidates(item: tuple[Key, rollout.Ending]) -> tuple[jax.Array, jax.Array, jax.Array]:
        key, ending = item
        density = spec.posterior_module().apply(posterior, ending.context, ending.outcome)

        def draw(keys: Key) -> jax.Array:
            from_prior = jax.random.uniform(keys[0]) < PRIOR_SHARE
            return jnp.where(from_prior, spec.skills.sample(keys[1]), density.sample(keys[2]))

        skills = jax.vmap(draw)(jax.random.split(key, (CERTAIN[0], 3))).at[0].set(ending.skill)
        network = jax.vmap(density.information)(skills)
        nats = jnp.logaddexp(np.log1p(-PRIOR_SHARE) + network, np.log(PRIOR_SHARE))
        possible = jnp.isfinite(jax.vmap(spec.skills.log_prob)(skills))
        return skills, jnp.where(possible, nats, jnp.inf), ending.valid * network[0]

    keys = jax.random.split(jax.random.fold_in(key, index), ITEMS)
    return parallel.sharded_map(candidates, (keys, block), ITEMS)
