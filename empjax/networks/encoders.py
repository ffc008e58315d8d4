"""Encoders: p_η(c′ | c, a, o′).

Each is a linen module with `__call__(carry, action, observation, noise) -> (carry, features)`.
`observation` is a vector: an image has been embedded. The carry is None at the start of an
episode. Given standard normal noise an encoder samples, and given None it returns the mean.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..envs.observations import Observations
from ..types import PyTree
from .layers import Affine

Noise = jax.Array | None
Encoded = tuple[PyTree, jax.Array]

START_STD = 0.01
GATE_GAIN = 3.0  # A gate needs large weights to shut tight, so it learns faster.
# The kinds of unit in a `mixed` memory: (share, gate biases, feedback, rotation). The first keeps a
# sequence, the second latches on a cue, and the third holds a value.
MIXTURE = ((0.5, (3, 3), 1.1, True), (0.2, (0, 2), 2.0, False), (0.3, (-2, -1), 0.0, False))


def _sample(noise: Noise, mean: jax.Array, log_std: jax.Array) -> jax.Array:
    return mean if noise is None else mean + START_STD * jnp.exp(log_std) * noise


class GatedEncoder(nn.Module):
    """The observation, beside a gated memory: h′ = h + u · (tanh(W x) − h), with u = σ(U x + b).

    W has no bias. With no input, the memory therefore treats h and −h alike, and even a faint
    trace of a cue keeps its sign.

    Attributes:
        size: The units of memory.
        gate_bias: b starts spread over this range. Closed gates hold a value, and open ones let
            a sequence pass.
        feedback: The gain of W from the memory to itself at the start. Above 1, units latch.
        rotate: That part of W starts as a random rotation, which keeps a sequence's order, in
            place of the identity.
        recurrent: If false, the units see the present observation only.
        mixed: For a world that nobody has tuned to, the units start as `MIXTURE`, in place of what
            the three settings above say.
    """

    size: int
    gate_bias: tuple[float, float]
    feedback: float
    rotate: bool
    recurrent: bool
    mixed: bool = False

    @nn.compact
    def __call__(
        self, carry: PyTree, action: jax.Array, observation: jax.Array, noise: Noise
    ) -> Encoded:
        log_std = self.param("log_std", nn.initializers.zeros, (self.size,))
        if not self.recurrent:
            units = _sample(noise, jnp.tanh(Affine(self.size)(observation)), log_std)
            return None, jnp.concatenate([observation, units])
        memory = jnp.zeros(self.size) if carry is None else carry
        x = jnp.concatenate([memory, action, observation])
        # Two matrices, not one split in two: XLA does not vectorise a tanh of a slice.
        value = jnp.tanh(x @ self.param("value", self._start_value, len(action), len(observation)))
        gate = jnp.tanh(GATE_GAIN * jnp.append(x, 1) @ self.param("gate", self._start_gate, len(x)))
        memory += (1 + gate) / 2 * (value - memory)  # σ(x) = (1 + tanh(x / 2)) / 2
        memory = _sample(noise, memory, log_std)
        return memory, jnp.concatenate([observation, memory])

    def _start_value(self, key: jax.Array, actions: int, entries: int) -> jax.Array:
        size = self.size
        normal = jax.random.normal(key, (size + actions + entries, size))
        loops = [
            feedback * (jnp.linalg.qr(normal[:count, :count])[0] if rotate else jnp.eye(count))
            for count, _, feedback, rotate in self._groups()
        ]
        gains = np.repeat([0.05, 0.5], [actions, entries])[:, None]
        return jnp.vstack([jax.scipy.linalg.block_diag(*loops), gains * normal[size:]])

    def _start_gate(self, key: jax.Array, inputs: int) -> jax.Array:
        biases = np.concatenate([np.linspace(x[0], x[1], n) for n, x, *_ in self._groups()])
        return jnp.vstack([jnp.zeros((inputs, self.size)), biases / 2 / GATE_GAIN])

    def _groups(self) -> list[tuple[Any, ...]]:
        if not self.mixed:
            return [(self.size, self.gate_bias, self.feedback, self.rotate)]
        ends = np.round(np.cumsum([0, *(kind[0] for kind in MIXTURE)]) * self.size).astype(int)
        return [(n, *kind[1:]) for n, kind in zip(np.diff(ends), MIXTURE, strict=True) if n]


class PlainEncoder(nn.Module):
    """The papers' encoder: an MLP that gives the mean and the spread of the whole context."""

    size: int
    hidden: tuple[int, ...]
    recurrent: bool = True

    @nn.compact
    def __call__(
        self, carry: PyTree, action: jax.Array, observation: jax.Array, noise: Noise
    ) -> Encoded:
        x = observation
        if self.recurrent:
            x = jnp.concatenate([jnp.zeros(self.size) if carry is None else carry, action, x])
        for width in self.hidden:
            x = jnp.tanh(Affine(width)(x))
        context = _sample(noise, *jnp.split(Affine(2 * self.size)(x), 2))
        return context if self.recurrent else None, context


class LinearEncoder(nn.Module):
    """A linear map of the observation alone. A narrow one must learn what to leave out."""

    size: int

    @nn.compact
    def __call__(
        self, carry: PyTree, action: jax.Array, observation: jax.Array, noise: Noise
    ) -> Encoded:
        log_std = self.param("log_std", nn.initializers.zeros, (self.size,))
        return None, _sample(noise, Affine(self.size, gain=0.3)(observation), log_std)


class IdentityEncoder(nn.Module):
    """c = o."""

    def __call__(
        self, carry: PyTree, action: jax.Array, observation: jax.Array, noise: Noise
    ) -> Encoded:
        return None, observation


class OwnEncoder(nn.Module):
    """A user's module. It gets the normalised observation in its own shape, and is not sampled."""

    module: nn.Module
    observations: Observations

    def __call__(
        self, carry: PyTree, action: jax.Array, observation: jax.Array, noise: Noise
    ) -> Encoded:
        return self.module(carry, action, self.observations.unflatten(observation))
