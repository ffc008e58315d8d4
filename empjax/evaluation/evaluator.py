"""The score: one evaluator for every method.

It freezes the agent, fits a fresh posterior on evaluation episodes (mean contexts, noise-free
actions), and reports I^V = E[log q(z | c0, o_n) − log p(z)] on episodes that the fit never saw.
q is a normalised density, so the score is a lower bound on the mutual information.
"""

import dataclasses
import functools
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
def evaluate(key: Key, task: Task, agent: Agent, rounds: int, first: Params = None) -> Score:
    """Scores `agent`. The posterior is fitted for `rounds` rounds, from the weights `first`."""
    programs, dropped, nats = _programs(agent.spec), 0, []
    task, agent = jax.device_get((task, agent.replace(posterior=None)))
    posterior = programs.start(key)
    posterior = posterior if first is None else posterior.replace(params=first)
    for index in range(rounds + HELD_OUT_BLOCKS):
        block = programs.collect(key, index, task, agent)
        # Waiting for the block also keeps the queue of blocks, and so the memory, short.
        dropped += BLOCK - int(np.sum(jax.device_get(block.valid)))
        if checks.too_many_failures(dropped, played := (index + 1) * BLOCK):
            raise checks.common_failures(task, dropped / played, "under this agent's skills")
        if index < rounds:
            posterior = programs.fit(posterior, block, index, rounds)
        else:
            nats.append(programs.measure(posterior.params, block))
    scores, weights = np.concatenate(nats, dtype=float), jax.device_get(posterior.params)
    return Score(float(scores.mean()), float(scores.std() / len(scores) ** 0.5), weights, dropped)


def information(spec: Spec, params: Params, ending: rollout.Ending) -> jax.Array:
    """Returns log q − log p. For an episode that held a NaN, q is the prior."""
    density = spec.posterior_module().apply(params, ending.context, ending.outcome)
    return ending.valid * density.information(ending.skill)


def fresh_posterior(spec: Spec, key: Key) -> Trainable:
    blank = jnp.zeros(spec.feature_size()), jnp.zeros(spec.observations.size)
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


def _collect(key: Key, index: jax.Array, task: Task, agent: Agent) -> rollout.Ending:
    def ending(key: Key) -> rollout.Ending:
        keys = rollout.Keys.split(key)
        return rollout.ending_of(keys.outcome, agent, rollout.play(keys, task, agent))

    keys = jax.random.split(jax.random.fold_in(key, index + 1), BLOCK)
    return parallel.sharded_map(ending, keys, CHUNK)


def _measure(spec: Spec, params: Params, block: rollout.Ending) -> jax.Array:
    return parallel.sharded_map(functools.partial(information, spec, params), block, CHUNK)


class _Programs(NamedTuple):
    collect: parallel.Program
    start: parallel.Program
    fit: parallel.Program
    measure: parallel.Program


@functools.lru_cache(maxsize=16)
def _programs(spec: Spec) -> _Programs:
    return _Programs(
        parallel.jit(_collect),
        parallel.jit(functools.partial(fresh_posterior, spec), once=True),
        parallel.jit(functools.partial(fit_round, spec)),
        parallel.jit(functools.partial(_measure, spec)),
    )
