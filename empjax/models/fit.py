"""Fitting each member of the ensemble to windows of real episodes, by maximum likelihood."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ..devices import parallel
from ..errors import EmpjaxError
from ..networks.optimizer import Trainable
from ..types import Params, PyTree
from .dynamics import Memory, Prediction
from .log import Log
from .world import LearnedWorld, Model

BATCH, WARM_UP = 32, 30
FOLDS, CHECKS, CHECKED_WINDOWS = 10, 10, 512
MOST_PASSES = 200  # Over the data, in one fit.


class Table(NamedTuple):
    """A log's rows, as the fit reads them. `left` counts the steps to the episode's end."""

    vectors: np.ndarray
    actions: np.ndarray
    times: np.ndarray
    left: np.ndarray
    ended: np.ndarray

    @classmethod
    def of(cls, log: Log, vectors: np.ndarray) -> "Table":
        times, left = (x.astype(np.int32) for x in log.times())
        return cls(vectors, log.actions, times, left, log.ended)

    def window_starts(self, window: int, from_the_reset: bool) -> np.ndarray:
        """Returns the rows at which windows start. In an episode longer than one, any row does.

        With `from_the_reset`, first rows are repeated until they are half of them all.
        """
        firsts = np.flatnonzero((self.times == 0) & (self.left > 0))
        others = np.flatnonzero(
            (self.times > 0) & (self.left > 0) & (self.times + self.left > window)
        )
        return np.append(np.resize(firsts, max(len(firsts), len(others) * from_the_reset)), others)


def require_starts(rows: np.ndarray, world: LearnedWorld) -> None:
    if not len(rows):
        raise EmpjaxError(
            f"Every real episode ends within the history's {world.history_steps} steps, so no "
            "skill would start. Lower world.history_steps."
        )


def fit(
    random: np.random.Generator,
    world: LearnedWorld,
    model: Model,
    table: Table,
    places: int,
    most_steps: int,
    rate: float,
) -> tuple[Params, float]:
    """Goes on from the model's weights. Each member keeps those that did best on held-out episodes.

    Args:
        random: Draws the batches.
        world: The network's shape.
        model: The present weights, and the scales.
        table: The data.
        places: The table is padded to this many rows, so that every round shares one program.
        most_steps: Of the optimiser, for each member.
        rate: Its learning rate, which falls to 0.

    Returns:
        The weights, and the mean log-likelihood of a held-out step.
    """
    starts = table.window_starts(world.window, world.history_steps > 0)
    steps = min(most_steps, MOST_PASSES * int((table.left > 0).sum()) // (BATCH * world.window))
    # A member holds out its own tenth of the rows, in stretches, since neighbours are alike.
    stretch = min(16 * (world.window + 1), max(1, starts.max() // (2 * FOLDS)))
    folds = np.unique(starts // stretch, return_inverse=True)[1] % FOLDS
    batches, checked = [], []
    for member in range(len(jax.tree.leaves(model.weights)[0])):
        held = folds == member % FOLDS
        batches.append(random.choice(starts[~held], (most_steps, BATCH)))
        checked.append(np.resize(random.permutation(starts[held]), CHECKED_WINDOWS))
    padded = jax.tree.map(lambda x: np.resize(x, (places, *x.shape[1:])), table)
    members = model.weights, np.array(batches, np.int32), np.array(checked, np.int32)
    with parallel.one_blas_thread():
        found = _program(world)(model.scales, padded, members, -(-steps // CHECKS), rate)
        weights, losses = jax.device_get(found)
    return weights, -float(losses.mean())


def loss(
    world: LearnedWorld, scales: PyTree, table: PyTree, weights: Params, start: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Returns minus the log-likelihood of the window from the row `start`, and its steps."""
    rows = start + jnp.minimum(jnp.arange(world.window + 1), table.left[start])
    vectors, taken = table.vectors[rows], rows[1:] > rows[:-1]
    seen = jax.vmap(functools.partial(world.inputs, scales))(vectors[:-1])
    actions = jax.vmap(world.actions.to_features)(table.actions[rows[:-1]])

    def step(memory: Memory, inputs: PyTree) -> tuple[Memory, jax.Array]:
        return world.network().apply(weights, memory, *inputs)

    def one(outputs: jax.Array, now: jax.Array, after: jax.Array, ends: jax.Array) -> jax.Array:
        prediction = Prediction.of(outputs, now, scales)
        ending = optax.sigmoid_binary_cross_entropy(prediction.end, ends)
        return ending - prediction.log_prob(after).sum()

    _, outputs = jax.lax.scan(step, world.blank_memory(), (seen, actions, table.times[rows[:-1]]))
    skipped = slice(world.replayed, None)
    found = outputs, vectors[:-1], vectors[1:], table.ended[rows[1:]]
    return taken[skipped] @ jax.vmap(one)(*(x[skipped] for x in found)), taken[skipped].sum()


def _fit_member(
    world: LearnedWorld, scales: PyTree, table: PyTree, period: jax.Array, rate: float, own: PyTree
) -> tuple[Params, jax.Array]:
    """Takes `CHECKS` times `period` steps, and looks at the held-out windows after each period."""
    first, batches, checked = own

    def mean_loss(weights: Params, starts: jax.Array) -> jax.Array:
        totals, steps = jax.vmap(functools.partial(loss, world, scales, table, weights))(starts)
        return totals.sum() / jnp.maximum(steps.sum(), 1)

    def descend(index: jax.Array, weights: Trainable) -> Trainable:
        share = jnp.minimum((index + 1) / WARM_UP, 1 - index / (CHECKS * period))
        grads = jax.grad(mean_loss)(weights.params, batches[index % len(batches)])
        return weights.descend(grads, share * rate)

    def check(index: jax.Array, carry: PyTree) -> PyTree:
        weights, best = carry
        weights = jax.lax.fori_loop(index * period, (index + 1) * period, descend, weights)
        found = weights.params, mean_loss(weights.params, checked)
        return weights, optax.tree.where(found[1] < best[1], found, best)

    start = Trainable.create(first, "soap"), (first, jnp.float32(jnp.inf))
    return jax.lax.fori_loop(0, CHECKS, check, start)[1]


@functools.lru_cache(maxsize=8)
def _program(world: LearnedWorld) -> parallel.Program:
    def fit_all(scales: PyTree, table: PyTree, members: PyTree, *settings: PyTree) -> PyTree:
        each = functools.partial(_fit_member, world, scales, table, *settings)
        return parallel.sharded_map(each, members, 1)

    return parallel.jit(fit_all)
