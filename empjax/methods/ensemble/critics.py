"""The members' critics Q_i(c0, δ), which estimate I^V with parameter i moved by δ.

Each kind has `init`, `fit` and `value`. `fit` takes a batch of antithetic pairs: `critic_inputs` of
length B, `deltas` (2,) and `nats` (2, B). `unit` is the present size of δ.
"""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...networks.layers import Affine
from ...networks.optimizer import Trainable
from ...types import Key, Params, PyTree
from ..settings import Settings
from .groups import CriticInput, reading

RIDGE = 0.1
LEVEL_WEIGHT = 0.01


class LinearCritic:
    """Q = V(c0) + δ · g(c0), with g linear in the hypernetwork's hidden layer.

    V cancels within an antithetic pair and gives the actor no gradient, so only g is kept.
    """

    def __init__(self, settings: Settings):
        self.rate = settings.critic_rate

    def init(self, key: Key, blank: CriticInput) -> PyTree:
        return jnp.zeros(len(blank.hidden) + 1)

    def fit(
        self,
        critic: PyTree,
        critic_inputs: CriticInput,
        deltas: jax.Array,
        nats: jax.Array,
        unit: jax.Array,
    ) -> PyTree:
        """Moves g part of the way to the batch's least-squares fit."""
        x = jnp.pad(critic_inputs.hidden, ((0, 0), (0, 1)), constant_values=1)
        slopes = (nats[0] - nats[1]) / (deltas[0] - deltas[1])
        projection = jnp.linalg.solve(x.T @ x + RIDGE * jnp.eye(x.shape[1]), x.T)
        return critic + self.rate * projection @ (slopes - x @ critic)

    def value(
        self, critic: PyTree, critic_input: CriticInput, delta: jax.Array, unit: jax.Array
    ) -> jax.Array:
        return delta * (jnp.append(critic_input.hidden, 1) @ critic)


class _Mlp(nn.Module):
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, context: jax.Array, delta: jax.Array) -> jax.Array:
        x = jnp.append(context, delta)
        for width in self.hidden:
            x = jnp.tanh(Affine(width)(x))
        return Affine(1, gain=0)(x)[0]


class MlpCritic:
    """As published: an MLP of c0 and its parameter, fitted by Adam to the squared error.

    A pair shares its noise, so its difference is known far better than its mean. Where the MLP
    reads the parameter's value, the mean's noise would drown the slope. The two errors are then
    weighted apart, as in generalised least squares.
    """

    def __init__(self, settings: Settings):
        self.rate, self.module = settings.critic_rate, _Mlp(settings.critic_hidden)

    def init(self, key: Key, blank: CriticInput) -> PyTree:
        return Trainable.create(self.module.init(key, blank.context, jnp.zeros(())), "adam")

    def fit(
        self,
        critic: PyTree,
        critic_inputs: CriticInput,
        deltas: jax.Array,
        nats: jax.Array,
        unit: jax.Array,
    ) -> PyTree:
        def loss(params: Params) -> jax.Array:
            batch = jax.vmap(partial(self._value, params), (0, None, None))
            errors = jax.vmap(batch, (None, 0, None))(critic_inputs, deltas, unit) - nats
            if critic_inputs.value is None:
                return jnp.square(errors).mean()
            slopes = (errors[0] - errors[1]) / (2 * unit)
            return jnp.mean(slopes**2 + LEVEL_WEIGHT * errors.mean(0) ** 2)

        return critic.descend(jax.grad(loss)(critic.params), self.rate)

    def value(
        self, critic: PyTree, critic_input: CriticInput, delta: jax.Array, unit: jax.Array
    ) -> jax.Array:
        return self._value(critic.params, critic_input, delta, unit)

    def _value(
        self, params: Params, inputs: CriticInput, delta: jax.Array, unit: jax.Array
    ) -> jax.Array:
        return self.module.apply(params, inputs.context, reading(inputs.value, delta, unit))


CRITICS: dict[str, type[LinearCritic | MlpCritic]] = {"linear": LinearCritic, "mlp": MlpCritic}
