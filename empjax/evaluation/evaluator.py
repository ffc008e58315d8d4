"""The score: one evaluator for every method.

It freezes the agent, fits a fresh posterior on evaluation episodes (mean contexts, noise-free
actions), and reports I^V = E[log q(z | c0, o_n) − log p(z)] on episodes that the fit never saw.
q is a normalised density, so the score is a lower bound on the mutual information.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, Spec, rollout
from ..devices import parallel
from ..envs.task import Task
from ..networks.optimizer import Trainable

# Each round draws a block of new episodes and passes over it a few times, so memory is constant
# and the posterior cannot learn a sample by heart.
BLOCK, BATCH, PASSES, RATE, WARM_UP = 4096, 256, 4, 0.01, 30
HELD_OUT_BLOCKS = 4
CHUNK = 256


@dataclasses.dataclass(frozen=True)
class Score:
    """I^V in nats, its standard error, and the weights of the posterior that gave it."""

    nats: float
    stderr: float
    posterior: Any = dataclasses.field(repr=False, compare=False)


@parallel.one_blas_thread()
def evaluate(key: jax.Array, task: Task, agent: Agent, rounds: int, first: Any = None) -> Score:
    """Scores `agent` on `task`, with a posterior fitted for `rounds` rounds, from any `first`."""
    collect, start, fit, measure = _programs(agent.spec)
    task, agent = jax.device_get((task, agent.replace(posterior=None)))
    posterior = start(key) if first is None else start(key).replace(params=first)
    for index in range(rounds):
        # Waiting keeps the queue of blocks, and so the memory, at one.
        posterior = jax.block_until_ready(
            fit(posterior, collect(key, index, task, agent), index, rounds)
        )
    held_out = (collect(key, rounds + index, task, agent) for index in range(HELD_OUT_BLOCKS))
    nats = np.concatenate([measure(posterior.params, block) for block in held_out], dtype=float)
    weights = jax.device_get(posterior.params)
    return Score(float(nats.mean()), float(nats.std() / len(nats) ** 0.5), weights)


@functools.lru_cache(maxsize=16)
def _programs(spec: Spec) -> tuple[Any, ...]:
    module = spec.posterior_module()

    def information(params: Any, ending: rollout.Ending) -> jax.Array:
        return module.apply(params, ending.context, ending.outcome).information(ending.skill)

    def collect(key: jax.Array, index: jax.Array, task: Task, agent: Agent) -> rollout.Ending:
        keys = jax.random.split(jax.random.fold_in(key, index + 1), BLOCK)
        return parallel.sharded_map(lambda key: rollout.run_episode(key, task, agent), keys, CHUNK)

    def start(key: jax.Array) -> Trainable:
        blank = jnp.zeros(spec.feature_size()), jnp.zeros(spec.observations.size)
        return Trainable.create(module.init(jax.random.fold_in(key, 0), *blank), "soap")

    def fit(
        posterior: Trainable, block: rollout.Ending, index: jax.Array, rounds: jax.Array
    ) -> Trainable:
        batches = BLOCK // BATCH

        def step(posterior: Trainable, count: jax.Array) -> tuple[Trainable, None]:
            first = count % batches * BATCH
            batch = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, BATCH), block)
            grads, _ = parallel.sharded_grad(
                lambda p, x: (-information(p, x), ()), posterior.params, batch
            )
            progress = (index + count / (batches * PASSES)) / rounds
            warm = jnp.minimum(1, index + (count + 1) / WARM_UP)
            return posterior.descend(grads, RATE * warm * (1 - progress) ** 1.5), None

        return jax.lax.scan(step, posterior, jnp.arange(batches * PASSES))[0]

    def measure(params: Any, block: rollout.Ending) -> jax.Array:
        return parallel.sharded_map(functools.partial(information, params), block, CHUNK)

    return (
        parallel.jit(collect),
        parallel.jit(start, once=True),
        parallel.jit(fit),
        parallel.jit(measure),
    )
