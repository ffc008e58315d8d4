"""An attention encoder and a mixture posterior, defined outside empjax.

usage: python examples/networks.py
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

import empjax


class Attention(nn.Module):
    """Keeps the last `window` steps as its carry, and attends to them from the newest."""

    window: int = 8
    width: int = 16

    @nn.compact
    def __call__(self, carry, action, observation):
        token = jnp.concatenate([action, observation])
        past = jnp.zeros((self.window, len(token))) if carry is None else carry
        past = jnp.vstack([past[1:], token])
        places = self.param("places", nn.initializers.normal(1.0), (self.window, self.width))
        keys = nn.Dense(self.width)(past) + places
        queries = nn.Dense(self.width)(observation).reshape(1, -1)
        weights = nn.softmax((queries * keys).reshape(self.window, 4, -1).sum(-1), axis=0)
        values = nn.Dense(self.width, use_bias=False)(past).reshape(self.window, 4, -1)
        read = (weights[..., None] * values).sum(0).ravel()
        return past, jnp.concatenate([observation, jnp.tanh(4 * read)])


class Gaussians(NamedTuple):
    log_weights: jax.Array
    means: jax.Array
    scales: jax.Array

    def log_prob(self, skill):
        each = jax.scipy.stats.norm.logpdf(skill[None], self.means, self.scales).sum(1)
        return jax.nn.logsumexp(self.log_weights + each)

    def mean(self):
        return jnp.exp(self.log_weights) @ self.means


class Mixture(nn.Module):
    skill_dim: int = 2
    components: int = 3

    @nn.compact
    def __call__(self, context, outcome):
        x = jnp.concatenate([context, outcome])
        x = jnp.concatenate([x, nn.silu(nn.Dense(32)(x))])
        small = nn.initializers.normal(0.01)
        raw = nn.Dense(self.components * (1 + 2 * self.skill_dim), kernel_init=small)(x)
        raw = raw.reshape(self.components, -1)
        means, scales = jnp.split(raw[:, 1:], 2, axis=1)
        return Gaussians(
            nn.log_softmax(raw[:, 0]), means, 1e-3 + 0.6 * jnp.exp(jnp.minimum(scales, 1))
        )


if __name__ == "__main__":
    config = empjax.load_config("password", "direct")
    config.seed = 10
    run = empjax.train(config, encoder=Attention(), posterior=Mixture())
    print(f"password: {run.result['nats']:.2f} nats")
