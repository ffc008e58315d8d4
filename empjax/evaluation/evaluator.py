"""The score: one evaluator for every method.

It freezes the agent, fits a fresh posterior on evaluation episodes (mean contexts, noise-free
actions), and reports I^V = E[log q(z | c0, o_n) − log p(z)] on episodes that the fit never saw.
q is a normalised density, so the score is a lower bound on the mutual information. Where
outcomes are discrete, `reweighting.py` then tightens that bound.
"""

import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, Spec, rollout
from ..devices import parallel
from ..envs import checks
from ..envs.task import Task
from ..networks.optimizer import Trainable
from ..types import ArrayLike, Key, Params, PyTree
from . import discrete, forward, reweighting

# Each round draws a block of new episodes and passes over it a few times, so memory is constant
# and the posterior cannot learn a sample by heart.
BLOCK, BATCH, PASSES, RATE, WARM_UP = 4096, 256, 4, 0.01, 30
HELD_OUT_BLOCKS = 4
CHUNK = 256
# Where steps are costly, a fixed sample is split into these shares, for the fit and for choosing
# when to stop it. The rest is held out. The fit passes over its share about `SMALL_PASSES` times.
FIT_SHARE, STOP_SHARE, SMALL_PASSES, FEWEST_ROUNDS = 0.6, 0.1, 60, 4
PRIOR_SHARES = (0.003, 0.03, 0.3, 0.999)
# Reweighting takes this many held-out episodes for each round of the fit, and a third of them fit
# its classifier. A fit of under `FEWEST_ROUNDS` gets none.
REWEIGHTED_PER_ROUND = 48
progress = logging.getLogger("empjax.progress")

_Played = tuple[rollout.Ending, jax.Array | None]  # With each one's `discrete.reading`.


@dataclasses.dataclass(frozen=True)
class Score:
    """I^V in nats, its standard error, and the weights of the posterior that gave it.

    `dropped_episodes` held a NaN or an infinity. They taught the posterior nothing, and scored 0.
    `network_nats` is the bound from that posterior alone. It is below `nats` in a discrete world.
    `episodes` is the number that were played.
    """

    nats: float
    stderr: float
    posterior: Params = dataclasses.field(repr=False, compare=False)
    dropped_episodes: int = dataclasses.field(default=0, repr=False)
    network_nats: float | None = dataclasses.field(default=None, repr=False)
    episodes: int = dataclasses.field(default=0, repr=False)


@parallel.one_blas_thread()
def evaluate(
    key: Key,
    task: Task,
    agent: Agent,
    rounds: int,
    first: Params = None,
    episodes: int | None = None,
) -> Score:
    """Scores `agent`.

    Args:
        key: Decides the episodes and the posterior's first weights.
        task: The world.
        agent: The agent.
        rounds: The length of the fit.
        first: Weights for the fit to go on from.
        episodes: Plays only this many, for the fit and the score together.
    """
    programs, dropped, played, tighter = _programs(agent.spec), 0, 0, None
    neighbours: forward.Neighbours | None = None  # Only if some of the outcome is discrete.
    task, agent = jax.device_get((task, agent.as_scored().replace(posterior=None)))
    posterior = programs.start(key)
    posterior = posterior if first is None else posterior.replace(params=first)

    def blocks(count: int, size: int) -> Iterator[rollout.Ending]:
        nonlocal dropped, played, neighbours
        earliest: list[_Played] = []
        for index in range(count):
            with task.simulator.running():  # Waiting also keeps the queue, and the memory, short.
                block, readings = jax.block_until_ready(_collector(size)(key, index, task, agent))
            dropped += size - int(np.sum(jax.device_get(block.valid)))
            if checks.too_many_failures(dropped, played := (index + 1) * size):
                raise checks.common_failures(task, dropped / played, "under this agent's skills")
            if episodes or index:  # The fit compiles between the first block and the second.
                progress.debug("scoring", extra={"steps": size * task.episode_steps})
            if readings is not None and rounds >= FEWEST_ROUNDS and index * size < discrete.ROWS:
                earliest.append((block, readings))
                if played >= discrete.ROWS:
                    sketch = discrete.sketch_of(agent, *_joined(earliest))
                    neighbours = forward.Neighbours(sketch) if sketch else None
            yield block

    if episodes is None:
        fresh = blocks(rounds + HELD_OUT_BLOCKS, BLOCK)
        for index, block in zip(range(rounds), fresh, strict=False):
            posterior = programs.fit(posterior, block, index, rounds)
            if neighbours:
                neighbours.add(block)
        weights, held_out = posterior.params, list(fresh)
        nats = np.concatenate([programs.measure(weights, x) for x in held_out], dtype=float)
        if neighbours:
            tighter = _with_twins(key, task, agent, weights, neighbours, held_out, rounds)
    else:
        size = min(episodes, jax.device_count() * (task.abilities.host_batch or CHUNK))
        sample = _joined(list(blocks(episodes // size, size)))
        weights, nats = _from_sample(programs, posterior, sample, rounds)
        if neighbours:
            tighter = _with_neighbours(key, agent.spec, weights, neighbours, sample)
    best = nats if tighter is None else tighter
    stderr = float(best.std() / len(best) ** 0.5)
    weights = jax.device_get(weights)
    return Score(float(best.mean()), stderr, weights, dropped, float(nats.mean()), played)


def _with_twins(
    key: Key,
    task: Task,
    agent: Agent,
    weights: Params,
    neighbours: forward.Neighbours,
    held_out: list[rollout.Ending],
    rounds: int,
) -> np.ndarray | None:
    """Reweights a part of the first held-out block. The other blocks serve as its twins."""
    third = max(1, min(BLOCK, REWEIGHTED_PER_ROUND * rounds) // (3 * forward.ITEMS)) * forward.ITEMS
    keys = [_episode_keys(key, rounds + index, BLOCK) for index in range(len(held_out))]
    contexts = np.concatenate([block.context for block in held_out[1:]])
    twins = forward.Twins(task, agent, neighbours.sketch, jnp.concatenate(keys[1:]), contexts)
    sample = _rows(jax.device_get(held_out[0]), np.arange(3 * third))
    models = neighbours, None if task.abilities.host_batch else twins
    return reweighting.reweighted(key, agent.spec, weights, sample, third, *models, keys[0])


def _with_neighbours(
    key: Key, spec: Spec, weights: Params, neighbours: forward.Neighbours, sample: rollout.Ending
) -> np.ndarray | None:
    """Reweights the held-out part of a fixed sample, if there are enough episodes."""
    fitted, stopping, held_out = _parts(len(sample.context))
    if len(stopping) < forward.ITEMS:
        return None
    neighbours.add(_rows(sample, fitted))
    stopping, held_out = stopping[: BLOCK // 4], held_out[: BLOCK // 2]
    sample = _rows(sample, np.concatenate([stopping, held_out]))
    return reweighting.reweighted(key, spec, weights, sample, len(stopping), neighbours)


def _parts(count: int) -> list[np.ndarray]:
    """Returns the rows of a fixed sample for the fit, for stopping it, and for the score."""
    ends = [int(share * count) for share in (FIT_SHARE, FIT_SHARE + STOP_SHARE)]
    return np.split(np.arange(count), ends)


def _rows(sample: rollout.Ending, rows: np.ndarray) -> rollout.Ending:
    return jax.tree.map(lambda x: x[rows], sample)


def _joined(blocks: list[PyTree]) -> PyTree:
    return jax.tree.map(lambda *x: np.concatenate(x), *blocks)


def _from_sample(
    programs: "_Programs", posterior: Trainable, sample: rollout.Ending, rounds: int
) -> tuple[Params, np.ndarray]:
    """Fits to a part of `sample`. Returns the best weights, and their nats on a held-out part."""
    (fitted, stopping, held_out), random = _parts(len(sample.context)), np.random.default_rng(0)

    def nats(params: Params, rows: np.ndarray) -> np.ndarray:
        blocks = np.resize(rows, (-(-len(rows) // BLOCK), BLOCK))
        found = [programs.measure(params, _rows(sample, block)) for block in blocks]
        return np.concatenate(found, dtype=float)[: len(rows)]

    rounds = min(rounds, max(FEWEST_ROUNDS, SMALL_PASSES * len(fitted) // (BLOCK * PASSES)))
    best = -np.inf, posterior.params
    # With few episodes, a network can learn each c0 by heart. So a second fit gets the contexts of
    # other episodes, and learns to do without them.
    for shuffled in (False, True):
        trained = posterior
        for index in range(rounds):
            block = _rows(sample, np.resize(random.permutation(fitted), BLOCK))
            if shuffled:
                block = block._replace(context=block.context[random.permutation(BLOCK)])
            trained = programs.fit(trained, block, index, rounds)
            found = nats(trained.params, stopping).mean(), trained.params
            best = max(best, found, key=lambda x: x[0])
    # Mixing in the prior keeps q normalised, and bounds the cost of what the fit got wrong.
    stopped = nats(best[1], stopping)
    share = max(PRIOR_SHARES, key=lambda share: _with_prior(stopped, share).mean())
    return best[1], _with_prior(nats(best[1], held_out), share)


def _with_prior(nats: np.ndarray, share: float) -> np.ndarray:
    return np.logaddexp(np.log1p(-share) + nats, np.log(share))


def information(spec: Spec, params: Params, ending: rollout.Ending) -> jax.Array:
    """Returns log q − log p. For an episode that held a NaN, q is the prior."""
    density = spec.posterior_module().apply(params, ending.context, ending.outcome)
    return ending.valid * density.information(ending.skill)


def fresh_posterior(spec: Spec, key: Key) -> Trainable:
    blank = jnp.zeros(spec.feature_size()), jnp.zeros(spec.outcome_size())
    return Trainable.create(
        spec.posterior_module().init(jax.random.fold_in(key, 0), *blank), "soap"
    )


def fit_round(
    spec: Spec, posterior: Trainable, block: rollout.Ending, index: ArrayLike, rounds: ArrayLike
) -> Trainable:
    """Passes over one block, at the learning rates of round `index` out of `rounds`."""
    batches = len(block.context) // BATCH

    def step(posterior: Trainable, count: jax.Array) -> tuple[Trainable, None]:
        first = count % batches * BATCH
        batch = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, BATCH), block)
        grads, _ = parallel.sharded_grad(
            lambda params, ending: (-information(spec, params, ending), ()), posterior.params, batch
        )
        progress = (index + count / (batches * PASSES)) / rounds
        warm = jnp.minimum(1, index + (count + 1) / WARM_UP)
        return posterior.descend(grads, RATE * warm * (1 - progress) ** 1.5), None

    return jax.lax.scan(step, posterior, jnp.arange(batches * PASSES))[0]


@functools.cache
def _collector(size: int) -> parallel.Program:
    return parallel.jit(functools.partial(_collect, size))


def _collect(size: int, key: Key, index: jax.Array, task: Task, agent: Agent) -> _Played:
    def ending(key: Key) -> _Played:
        keys = rollout.Keys.split(key)
        episode = rollout.play(keys, task, agent)
        found = rollout.ending_of(keys.outcome, agent, episode)
        if task.abilities.scales:  # The papers' worlds move continuously.
            return found, None
        return found, discrete.reading(agent.spec.observations, episode.last)

    return parallel.sharded_map(ending, _episode_keys(key, index, size), task.chunk(CHUNK))


def _episode_keys(key: Key, index: ArrayLike, size: int) -> Key:
    return jax.random.split(jax.random.fold_in(key, index + 1), size)


def _measure(spec: Spec, params: Params, block: rollout.Ending) -> jax.Array:
    return parallel.sharded_map(functools.partial(information, spec, params), block, CHUNK)


class _Programs(NamedTuple):
    start: parallel.Program
    fit: parallel.Program
    measure: parallel.Program


@functools.lru_cache(maxsize=16)
def _programs(spec: Spec) -> _Programs:
    return _Programs(
        parallel.jit(functools.partial(fresh_posterior, spec), once=True),
        parallel.jit(functools.partial(fit_round, spec)),
        parallel.jit(functools.partial(_measure, spec), once=not spec.observations.images),
    )
