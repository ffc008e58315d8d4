"""The parts of PPO (Schulman et al. 2017) that know nothing of skills. Each is for one episode."""

import jax
import jax.numpy as jnp

from ...types import ArrayLike

CLIP = 1.2  # The ratio of probabilities counts only within [1 / CLIP, CLIP].
BOUND_COST = 0.01
MOST_RATE = 0.02


def advantages(
    rewards: jax.Array, values: jax.Array, discount: ArrayLike, trace: ArrayLike
) -> jax.Array:
    """Returns the generalised advantage of each of T steps, from T rewards and T + 1 values.

    >>> advantages(jnp.array([0.0, 1.0]), jnp.zeros(3), discount=0.5, trace=1.0).tolist()
    [0.5, 1.0]
    """

    def step(later: jax.Array, error: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (error + discount * trace * later,) * 2

    errors = rewards + discount * values[1:] - values[:-1]
    return jax.lax.scan(step, jnp.zeros((), errors.dtype), errors, reverse=True)[1]


def policy_loss(
    means: jax.Array, old_means: jax.Array, taken: jax.Array, spread: ArrayLike, gain: jax.Array
) -> jax.Array:
    """Returns the clipped loss of each step, for Gaussian raw actions with the s.d. `spread`."""
    shift, noise = (means - old_means) / spread, (taken - old_means) / spread
    ratio = jnp.exp(jnp.minimum(jnp.sum(shift * noise - shift**2 / 2, 1), 5))
    # Far past a bound, noise no longer changes the action, and the policy would stop learning.
    beyond = jnp.square(jnp.maximum(jnp.abs(means) - 1, 0)).sum(1)
    return BOUND_COST * beyond - jnp.minimum(ratio * gain, jnp.clip(ratio, 1 / CLIP, CLIP) * gain)


def divergence(means: jax.Array, old_means: jax.Array, spread: ArrayLike) -> jax.Array:
    """Returns the KL divergence between the old and the new policy at each step."""
    return jnp.square((means - old_means) / spread).sum(1) / 2


def steered(rate: jax.Array, found: jax.Array, wanted: jax.Array) -> jax.Array:
    """Returns a learning rate that brings the KL divergence of an update nearer to `wanted`."""
    return jnp.minimum(rate * jnp.clip((wanted / (found + 1e-12)) ** 0.25, 0.7, 1.3), MOST_RATE)
