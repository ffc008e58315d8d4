"""Exact empowerment of discrete worlds: the capacity of the channel from actions to outcomes."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import sparse, special

from ..envs import checks, registry
from ..envs.task import Task
from ..errors import EmpjaxError

MOST_ROLLOUTS = 2**25
PROBES = 2**15  # The fewest rollouts that must agree before a world counts as deterministic.
SAMPLES, CHUNK = 256, 2**12
TOLERANCE, MOST_STEPS = 1e-7, 20_000


def channel_capacity(channel: Any) -> float:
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


def exact_empowerment(
    env: Any,
    state: Any,
    steps: int,
    env_params: Any = None,
    key: jax.Array | None = None,
    *,
    outcome: Callable[[Any], Any] | None = None,
) -> float:
    """Returns the nats that `steps` actions from `state` can put into the last observation.

    Every sequence of actions is tried. In a deterministic world the result is exact: the log of
    the number of outcomes. In a stochastic one it is a lower bound, up to sampling error: a
    sequence cannot react as a skill can, and the channel is fitted on half of the samples and
    scored on the rest.

    Args:
        env: A gymnax environment with Discrete actions.
        state: Its state, from `reset` or `step`.
        steps: The length of a sequence.
        env_params: Its parameters; by default, `env.default_params`.
        key: For a stochastic world.
        outcome: Maps an observation to the part of it that counts. By default, all of it does.
    """
    registry.require_environment(env)
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise EmpjaxError(f"steps must be a whole number from 1, not {steps!r}.")
    task = Task(env, env.default_params if env_params is None else env_params, 0, int(steps))
    count = getattr(env.action_space(task.params), "n", None)
    if count is None:
        raise EmpjaxError(
            "Exact empowerment needs Discrete actions. For a Box, train an agent and call "
            "empjax.empowerment."
        )
    sequences, key = int(count) ** int(steps), jax.random.key(0) if key is None else key

    def sample(samples: int, why: str = "") -> np.ndarray:
        """Returns (sequences, samples) indices of outcomes."""
        if sequences * samples > MOST_ROLLOUTS:
            raise EmpjaxError(
                f"{count}^{steps} sequences{why} need more than {MOST_ROLLOUTS:,} rollouts. "
                "Take fewer steps, or train an agent and call empjax.empowerment."
            )
        total = sequences * samples
        with checks.tracing(f"{type(env).__name__}.step, from this state,"):
            hashes = [
                _roll_out(key, task, state, first, samples, int(count), outcome)
                for first in range(0, total, CHUNK)
            ]
        words = np.concatenate(hashes)[:total].view(np.uint64)
        return np.unique(words, return_inverse=True)[1].reshape(sequences, samples)

    found = sample(max(2, PROBES // sequences))
    if (found == found[:, :1]).all():
        return float(np.log(found.max() + 1))
    samples = max(SAMPLES, 8 * PROBES // sequences)
    return _held_out_bound(sample(samples, " of a stochastic world"))


@functools.partial(jax.jit, static_argnums=(5, 6))
def _roll_out(
    key: jax.Array, task: Task, state: Any, first: int, samples: int, count: int, outcome: Any
) -> jax.Array:
    """Runs a chunk of rollouts. Returns a 64-bit hash of each outcome, whatever its size."""
    blank = jax.tree.map(jnp.zeros_like, task.env.reset(key, task.params)[0])

    def one(index: jax.Array) -> jax.Array:
        def step(episode: Any, inputs: Any) -> Any:
            return task.step(inputs[0], episode, inputs[1])[0], None

        actions = index // samples // count ** jnp.arange(task.skill_steps) % count
        keys = jax.random.split(jax.random.fold_in(key, index), task.skill_steps)
        last = jax.lax.scan(step, task.episode(state, blank), (keys, actions))[0].observation
        leaves = jax.tree.leaves(outcome(last) if outcome else last)
        words = jnp.concatenate([_words(jnp.ravel(jnp.asarray(x))) for x in leaves])
        salts = jax.random.split(jax.random.key(0), len(words))
        return jax.random.key_data(jax.vmap(jax.random.fold_in)(salts, words)).sum(0)

    return jax.vmap(one)(first + jnp.arange(CHUNK))


def _words(values: jax.Array) -> jax.Array:
    if not jnp.issubdtype(values.dtype, jnp.floating):
        return values.astype(jnp.uint32)
    return jnp.where(values == 0, 0, values.astype(jnp.float32)).view(jnp.uint32)


def _held_out_bound(found: np.ndarray) -> float:
    """Returns E[log q(a | o) − log p(a)], with p and q from other samples than the mean."""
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


def _blahut_arimoto(channel: Any, tolerance: float = TOLERANCE) -> tuple[float, np.ndarray]:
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
