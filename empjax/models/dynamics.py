"""The network of p(o′ | h, a), and the distribution that it gives. Both are for one sample."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from ..networks.layers import Affine
from ..types import Key
from .scales import ALIKE, UNUSED, Scales

GAUSSIANS = 3
LEAST_NOISE = 1e-3  # Of an entry's usual change.
LOGIT_GAIN, IMPOSSIBLE = 3.0, -1e4


class Memory(NamedTuple):
    """h: gated units, and the latest observations as they were."""

    units: jax.Array
    recent: jax.Array


class Dynamics(nn.Module):
    """From the history, the latest observation and an action to the outputs for a `Prediction`.

    Attributes:
        outputs: Their number.
        width: Of the hidden layers. The memory has half as many units.
        lags: This many of the latest observations are inputs too, each times the action. Whether
            an action matches an earlier cue is then linear, which gated units are slow to learn.
        clock: The network is told the time, up to this step.
    """

    outputs: int
    width: int
    lags: int
    clock: int

    def blank(self, inputs: int) -> Memory:
        return Memory(jnp.zeros(self.width // 2), jnp.zeros((self.lags, inputs)))

    @nn.compact
    def __call__(
        self, memory: Memory, seen: jax.Array, action: jax.Array, time: jax.Array
    ) -> tuple[Memory, jax.Array]:
        size, recent = self.width // 2, jnp.vstack([seen, memory.recent])[: self.lags]
        inputs = [memory.units, seen, action, jax.nn.one_hot(time, self.clock)]
        x = nn.silu(Affine(self.width, gain=2)(*inputs, jnp.outer(recent, action).ravel()))
        gate = (1 + jnp.tanh(Affine(size, gain=0.5)(x) + np.linspace(-2, 1, size, dtype="f"))) / 2
        units = memory.units + gate * (jnp.tanh(Affine(size)(x)) - memory.units)
        x = nn.silu(Affine(self.width, gain=2)(x, units))
        return Memory(units, recent), Affine(self.outputs, gain=0)(x, seen, action)


class Prediction(NamedTuple):
    """For each entry, a mixture of exact values and Gaussians. An entry is a column.

    The exact values are the present one and those of `Scales`. A Gaussian alone would give a frozen
    position or a flag a little noise that depends on the action, and skills would write z into it.

    Attributes:
        logs: The log of the weight of each exact value, and then of each Gaussian.
        points: The exact values.
        means: Two Gaussians are centred near the present value, and the third anywhere.
        spreads: Their standard deviations.
        step: Each entry's usual change.
        end: The log-odds that the episode ends with this step.
    """

    logs: jax.Array
    points: jax.Array
    means: jax.Array
    spreads: jax.Array
    step: jax.Array
    end: jax.Array

    @staticmethod
    def size(scales: Scales) -> int:
        """Returns the number of outputs that `of` takes."""
        return len(scales.step) * (1 + len(scales.values) + len(scales.changes) + 3 * GAUSSIANS) + 1

    @classmethod
    def of(cls, outputs: jax.Array, now: jax.Array, scales: Scales) -> "Prediction":
        rows = outputs[:-1].reshape(-1, len(now))
        offsets, widths, logits = jnp.split(rows, [GAUSSIANS, 2 * GAUSSIANS])
        points = jnp.vstack([now, scales.values, now[None] + scales.changes])
        unused = jnp.pad(points > UNUSED / 2, ((0, GAUSSIANS), (0, 0)))
        logs = nn.log_softmax(jnp.where(unused, IMPOSSIBLE, LOGIT_GAIN * logits), 0)
        units = jnp.stack([scales.step, scales.step / 4, scales.spread])
        means = jnp.stack([now, now, scales.centre]) + units * offsets
        spreads = LEAST_NOISE * scales.step[None] + units * jnp.exp(
            jnp.minimum(2 * widths - 0.5, 1)
        )
        return cls(
            logs, points, means, spreads, jnp.asarray(scales.step), LOGIT_GAIN * outputs[-1] - 3
        )

    def log_prob(self, after: jax.Array) -> jax.Array:
        """Returns each entry's log-probability if it took an exact value, or else its density's."""
        exact = jnp.abs(self.points - after[None]) <= ALIKE * self.step[None]
        widths = self.spreads * math.sqrt(2 * math.pi) / self.step[None]
        densities = -jnp.square((after[None] - self.means) / self.spreads) / 2 - jnp.log(widths)
        terms = jnp.vstack(
            [
                jnp.where(exact, 0, IMPOSSIBLE),
                jnp.where(exact.any(0, keepdims=True), IMPOSSIBLE, densities),
            ]
        )
        return nn.logsumexp(self.logs + terms, 0)

    def sample(self, key: Key) -> tuple[jax.Array, jax.Array]:
        """Returns the next vector, and whether the episode ends.

        Nearby predictions give nearby samples from one key, which antithetic pairs rely on.
        """
        draws = jax.random.uniform(key, (2 * len(self.step) + 1,), minval=1e-6, maxval=1 - 1e-6)
        which, noise = draws[:-1].reshape(2, -1)
        noise = math.sqrt(2) * jax.lax.erf_inv(2 * noise - 1)
        options = [*self.points, *(self.means + self.spreads * noise[None])]
        found, total = options[0], jnp.zeros_like(which)
        for log, option in zip(self.logs, options[1:], strict=False):
            total += jnp.exp(log)
            found = jnp.where(which >= total, option, found)
        return found, draws[-1] < nn.sigmoid(self.end)
