"""The learned empowerment of one history."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..agent import Agent, Context, rollout
from ..devices import parallel
from ..envs.task import Task
from ..types import Key, WorldState
from . import evaluator
from .any_step import AnyStepPosterior, random_ending


class Estimate(NamedTuple):
    """A mean over sampled skills, and its standard error."""

    nats: jax.Array
    stderr: jax.Array


@jax.jit
@parallel.full_precision()
def estimate(
    keys: Key,
    task: Task,
    agent: Agent,
    other: AnyStepPosterior,
    state: WorldState,
    context: Context,
) -> Estimate:
    """Runs a random skill for each key, and names it with the score's posterior or the `other`."""
    start = rollout.Carry(task.resume(state), context)

    def both(key: Key) -> tuple[jax.Array, jax.Array]:
        ending = random_ending(task, agent, start, key)
        return (
            evaluator.information(agent.spec, agent.posterior, ending),
            evaluator.information(agent.spec, other.params, other.view(ending)),
        )

    first, second = jax.lax.map(both, keys, batch_size=evaluator.BLOCK)
    # Each skill gets the posterior that did better on the others, so the mean stays a lower bound.
    lead = first - second
    nats = jnp.where(lead.sum() - lead > 0, first, second)
    return Estimate(nats.mean(), nats.std() / len(keys) ** 0.5)
