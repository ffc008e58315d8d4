"""`Reward`: what a baseline pays for each step of one skill."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Reward(NamedTuple):
    """The reward of step t is features[t] · weights.

    Attributes:
        features: (n, K).
        weights: (K,).
        loss: What the module's own parameters minimise.
        nats: A lower bound on the information about z, from the module's own networks.
    """

    features: jax.Array
    weights: jax.Array
    loss: jax.Array
    nats: jax.Array

    def plus(self, extra: jax.Array) -> "Reward":
        """Returns the reward with `extra`, (n,), added to that of each step."""
        features = jnp.column_stack([self.features, extra])
        return self._replace(features=features, weights=jnp.append(self.weights, 1))
