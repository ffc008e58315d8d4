"""The linear posterior of long skills, and the running scales that go with it.

The posterior's peak is (o − o_0) @ map, with Laplace tails. Each entry is measured in units of its
change in one random step. Entries that can keep changing, such as a position, then outgrow those
that cannot, such as a joint's angle, and the map finds them without being told.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...agent import Agent
from ...types import ArrayLike

MAP_MEMORY, SCALE_MEMORY = 300, 1000  # In episodes.
OUTCOME_RANGE = 2.5  # In standard deviations.


class Moments(NamedTuple):
    """Running moments of the skill z and of y, the change over a skill in units of a step."""

    cross: jax.Array  # Cov(y, z)
    square: jax.Array  # E[y yᵀ]
    updates: jax.Array

    @classmethod
    def create(cls, agent: Agent) -> "Moments":
        entries, size = agent.statistics["map"].shape
        return cls(jnp.zeros((entries, size)), jnp.zeros((entries, entries)), jnp.zeros(()))


def refit(
    agent: Agent,
    moments: Moments,
    observations: jax.Array,
    skills: jax.Array,
    valid: jax.Array,
    reach: ArrayLike,
) -> tuple[Agent, Moments]:
    """Moves the map and the agent's scales towards a batch of skills.

    Args:
        agent: The one that played them.
        moments: Those so far.
        observations: (episodes, skill steps + 1, entries), flat.
        skills: (episodes, d).
        valid: (episodes,), whether each held no NaN.
        reach: Targets lie this many times further out than skills now get, so that going further
            always pays.
    """
    old, (count, size) = agent.statistics, skills.shape
    weights = valid / jnp.maximum(valid.sum(), 1)
    per_step = old["outcome"] / old["step_size"]
    change = (observations[:, -1] - observations[:, 0]) * per_step[None]
    weighted = (change * weights[:, None]).T
    share = jnp.clip(count / MAP_MEMORY, 1 / (moments.updates + 1), 1)
    cross = moments.cross + share * (weighted @ (skills - (weights @ skills)[None]) - moments.cross)
    square = moments.square + share * (weighted @ change - moments.square)
    left, _, right = jnp.linalg.svd(cross, full_matrices=False)
    axes = left @ right  # With unequal singular values, one entry of z would die.
    spread = jnp.sqrt(3 * jnp.trace(axes.T @ square @ axes) / size) + 1e-6

    share = jnp.minimum(1, count / SCALE_MEMORY)
    # In units of the old scale, and shrunk where far out, so that one bad reading moves little.
    seen = jnp.clip((observations - old["centre"][None, None]) / old["scale"][None, None], -30, 30)
    centre = old["centre"] + share * old["scale"] * (weights @ seen.mean(1))
    scale = old["scale"] * jnp.sqrt(1 + share * (weights @ jnp.square(seen).mean(1) - 1))
    scale = jnp.maximum(scale, old["step_size"] / 10)
    new = {"centre": centre, "outcome_centre": centre, "scale": scale}
    new |= {
        "outcome_scale": OUTCOME_RANGE * scale,
        "map": axes * per_step[:, None] / (reach * spread),
    }
    new = {name: x.astype(old[name].dtype) for name, x in new.items()}
    return agent.replace(statistics=old | new), Moments(cross, square, moments.updates + 1)
