"""Finding the discrete part of an outcome, and making outcomes cheap to keep and to compare."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, Spec, rollout
from ..envs.observations import Observations
from ..types import Observation

ROWS = 1024  # Of a sample, this many decide what is discrete.
NOVEL = 0.1  # An entry is discrete if fewer than this share of its values occur only once.
RARE = 0.02  # Discrete entries that vary in fewer episodes than this hold little information.
DISCRETE_COLUMNS, CONTINUOUS_COLUMNS = 12, 4
LEAST_NOISE = 1e-4  # Of an entry's spread. Values that are closer differ only by rounding.


class Sketch(NamedTuple):
    """Linear maps from an outcome to a few numbers, and from a context to one integer.

    Attributes:
        discrete: (entries, columns). The discrete entries, in units of the noise that sets their
            resolution. Many are projected onto a few random orthogonal axes, which keeps equal
            outcomes equal and almost surely keeps others apart.
        continuous: (entries, columns). The other entries that follow the skill most closely.
        hashes: (features,), a random integer for each discrete feature of a context, or 0.
    """

    discrete: np.ndarray
    continuous: np.ndarray
    hashes: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        """An outcome times this is its sketch, with the discrete columns first."""
        return np.hstack([self.discrete, self.continuous]).astype(np.float32)

    def keys(self, contexts: np.ndarray) -> np.ndarray:
        """Returns an integer for each context. Two are equal if their discrete features are."""
        used = np.flatnonzero(self.hashes)
        return np.round(contexts[:, used] / LEAST_NOISE).astype(np.int64) @ self.hashes[used]


def reading(observations: Observations, observation: Observation) -> jax.Array:
    """Returns what `sketch_of` needs of a last observation. One number stands for each image."""

    def one_number(index: int, image: jax.Array) -> jax.Array:
        return jnp.sum(image.ravel() * jnp.cos(jnp.arange(image.size)), keepdims=True)

    return observations.embed(observations.flatten(observation), one_number)


def sketch_of(agent: Agent, sample: rollout.Ending, readings: np.ndarray) -> Sketch | None:
    """Returns how to sketch outcomes like `sample`'s, or None if no discrete entry varies.

    Args:
        agent: The agent, as it is scored.
        sample: A batch of endings.
        readings: The `reading` of each one's last observation, which has no added noise.
    """
    contexts, outcomes, skills, readings = (np.asarray(x)[:ROWS] for x in (*sample[:3], readings))
    recurs = _by_outcome_entry(agent.spec, _recurs(readings), np.all)
    unusual = _by_outcome_entry(agent.spec, readings != np.median(readings, 0), np.any)
    spreads, varies = outcomes.std(0), unusual.any(0) & (np.ptp(outcomes, axis=0) > 0)
    noise = np.maximum(agent.outcome_noise(), LEAST_NOISE * spreads)
    chosen, random = np.flatnonzero(recurs & varies), np.random.default_rng(0)
    if unusual[:, chosen].any(1).mean() < RARE:
        return None
    axes = np.eye(len(chosen))
    if len(chosen) > DISCRETE_COLUMNS:
        axes = np.linalg.qr(random.normal(size=(len(chosen), DISCRETE_COLUMNS)))[0]
    discrete = np.zeros((len(spreads), axes.shape[1]))
    discrete[chosen] = axes / noise[chosen, None]

    others = np.flatnonzero(~recurs & varies)
    standard = (outcomes - outcomes.mean(0))[:, others] / spreads[others]
    following = np.square(standard.T @ skills.reshape(len(skills), -1)).sum(1)
    others = others[np.argsort(-following)[:CONTINUOUS_COLUMNS]]
    continuous = np.zeros((len(spreads), len(others)))
    continuous[others, np.arange(len(others))] = 1 / spreads[others]
    hashes = random.integers(1, 2**62, contexts.shape[1]) * _recurs(contexts)
    return Sketch(discrete, continuous, hashes)


def _by_outcome_entry(spec: Spec, flags: np.ndarray, join: Callable[..., Any]) -> np.ndarray:
    """Spreads a flag for each entry of a `reading` over the outcome entries that come from it."""
    if spec.summary:  # Each component of a wide observation mixes all of its entries.
        return np.repeat(join(flags, -1, keepdims=True), spec.summary, -1)
    sizes = [(math.prod(part.layout), part.image) for part in spec.observations.parts]
    return np.repeat(flags, np.concatenate([[n] if image else [1] * n for n, image in sizes]), -1)


def _recurs(rows: np.ndarray) -> np.ndarray:
    """Returns, for each column, whether nearly all of its values occur more than once."""
    changes = np.pad(np.diff(np.sort(rows, 0), axis=0) != 0, ((1, 1), (0, 0)), constant_values=True)
    return (changes[1:] & changes[:-1]).mean(0) < NOVEL
