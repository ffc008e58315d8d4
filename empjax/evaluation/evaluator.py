"""The score: one evaluator for every method.

It freezes the agent, fits a fresh posterior on evaluation episodes (mean contexts, noise-free
actions), and reports I^V = E[log q(z | c0, o_n) − log p(z)] on episodes that the fit never saw.
q is a normalised density, so the score is a lower bound on the mutual information.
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
from ..types import ArrayLike, Key, Params

# Each round draws a block of new episodes and passes over it a few times, so memory is constant
# and the posterior cannot learn a sample by heart.
BLOCK, BATCH, PASSES, RATE, WARM_UP = 4096, 256, 4, 0.01, 30
HELD_OUT_BLOCKS = 4
CHUNK = 256
# Where steps are costly, a fixed sample is split into these shares, for the fit and for choosing
# when to stop it. The rest is held out. The fit passes over its share about `SMALL_PASSES` times.
FIT_SHARE, STOP_SHARE, SMALL_PASSES, FEWEST_ROUNDS = 0.6, 0.1, 60, 4
PRIOR_SHARES = (0.003, 0.03, 0.3, 0.999)
progress = logging.getLogger("empjax.progress")


@dataclasses.dataclass(frozen=True)
class Score:
    """I^V in nats, its standard error, and the weights of the posterior that gave it.

    `dropped_episodes` held a NaN or an infinity. They taught the posterior nothing, and scored 0.
    """

    nats: float
    stderr: float
    posterior: Params = dataclasses.field(repr=False, compare=False)
    dropped_episodes: int = dataclasses.field(default=0, repr=False)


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
    programs, dropped = _programs(agent.spec), 0
    task, agent = jax.device_get((task, agent.as_scored().replace(posterior=None)))
    posterior = programs.start(key)
    posterior = posterior if first is None else posterior.replace(params=first)

    def blocks(count: int, size: int) -> Iterator[rollout.Ending]:
        nonlocal dropped
        for index in range(count):
            with task.simulator.running():  # Waiting also keeps the queue, and the memory, short.
                block = jax.block_until_ready(_collector(size)(key, index, task, agent))
            dropped += size - int(np.sum(jax.device_get(block.valid)))
            if checks.too_many_failures(dropped, played := (index + 1) * size):
                raise checks.common_failures(task, dropped / played, "under this agent's skills")
            progress.debug("scoring", extra={"steps": size * task.episode_steps})
            yield block

    if episodes is None:
        fresh = blocks(rounds + HELD_OUT_BLOCKS, BLOCK)
        for index, block in zip(range(rounds), fresh, strict=False):
            posterior = programs.fit(posterior, block, index, rounds)
        weights = posterior.params
        nats = np.concatenate([programs.measure(weights, x) for x in fresh], dtype=float)
    else:
        size = min(episodes, jax.device_count() * (task.abilities.host_batch or CHUNK))
        sample = jax.tree.map(lambda *x: np.concatenate(x), *blocks(episodes // size, size))
        weights, nats = _from_sample(programs, posterior, sample, rounds)
    stderr = float(nats.std() / len(nats) ** 0.5)
    return Score(float(nats.mean()), stderr, jax.device_get(weights), dropped)


def _from_sample(
    programs: "_Programs", posterior: Trainable, sample: rollout.Ending, rounds: int
) -> tuple[Params, np.ndarray]:
    """Fits to a part of `sample`. Returns the best weights, and their nats on a held-out part."""
    count, random = len(sample.context), np.random.default_rng(0)
    ends = [int(share * count) for share in (FIT_SHARE, FIT_SHARE + STOP_SHARE)]
    fitted, stopping, held_out = np.split(np.arange(count), ends)

    def nats(params: Params, rows: np.ndarray) -> np.ndarray:
        blocks = np.resize(rows, (-(-len(rows) // BLOCK), BLOCK))
        found = [
            programs.measure(params, jax.tree.map(lambda x, b=b: x[b], sample)) for b in blocks
        ]
        return np.concatenate(found, dtype=float)[: len(rows)]

    rounds = min(rounds, max(FEWEST_ROUNDS, SMALL_PASSES * len(fitted) // (BLOCK * PASSES)))
    best = -np.inf, posterior.params
    # With few episodes, a network can learn each c0 by heart. So a second fit gets the contexts of
    # other episodes, and learns to do without them.
    for shuffled in (False, True):
        trained = posterior
        for index in range(rounds):
            rows = np.resize(random.permutation(fitted), BLOCK)
            block = jax.tree.map(lambda x, rows=rows: x[rows], sample)
            if shuffled:
                block = block._replace(context=random.permutation(block.context))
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


def _collect(size: int, key: Key, index: jax.Array, task: Task, agent: Agent) -> rollout.Ending:
    def ending(key: Key) -> rollout.Ending:
        keys = rollout.Keys.split(key)
        return rollout.ending_of(keys.outcome, agent, rollout.play(keys, task, agent))

    keys = jax.random.split(jax.random.fold_in(key, index + 1), size)
    return parallel.sharded_map(ending, keys, task.chunk(CHUNK))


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
