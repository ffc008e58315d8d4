"""How an episode's log q becomes a reward for each step, and what the critic sees of it."""

from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from ...agent import Agent, Context, rollout
from ...envs.episodes import Episodes
from ...networks.policies import aiming_inputs
from ...types import Key, Params


class Credit(NamedTuple):
    """One skill of n steps.

    Attributes:
        rewards: (n,).
        inputs: (n + 1, …), for the critic.
        outcome: What the network posterior is fitted to, if there is one.
        nats: That posterior's log q − log p or, for the linear one, the rise in log q.
    """

    rewards: jax.Array
    inputs: jax.Array
    outcome: jax.Array | None
    nats: jax.Array


def by_progress(agent: Agent, contexts: Context, skill: jax.Array) -> Credit:
    """For the linear posterior. Step t gets log q(z | o_t+1) − log q(z | o_t).

    These rewards sum to log q(z | o_n), less a term that the policy cannot change.
    """
    errors = skill[None] - (contexts.place - contexts.place[:1])

    def inputs(features: jax.Array, error: jax.Array) -> jax.Array:
        # The speed towards the target, which decides the value, is linear in these products.
        seen = aiming_inputs(features, error)
        direction = seen[len(features) : -1] / 2
        return jnp.append(seen, jnp.outer(direction, seen[: len(features)]))

    rewards = -jnp.diff(jnp.linalg.norm(errors, axis=1))
    return Credit(rewards, jax.vmap(inputs)(contexts.features, errors), None, rewards.sum())


def at_the_end(
    key: Key,
    agent: Agent,
    posterior: nn.Module,
    params: Params,
    blur: jax.Array,
    contexts: Context,
    episode: Episodes,
) -> Credit:
    """For the network posterior. The last step gets log q(z | c0, o_n) − log p(z).

    The critic sees how far each earlier observation is from naming the skill, and so its values
    spread that reward over the steps.
    """
    keys, start, steps = rollout.Keys.split(key), contexts.features[0], len(contexts.features) - 1
    observations = jax.tree.map(lambda x: x[-steps - 1 :], episode.from_reset())
    outcomes = jax.vmap(partial(agent.outcome, start, key=keys.outcome))(observations)
    outcomes = jax.vmap(agent.embed)(outcomes)
    outcomes += blur * jax.random.normal(keys.blur, (1, outcomes.shape[1]))
    assert episode.skill is not None
    density, skill = partial(posterior.apply, params, start), agent.spec.skills.embed(episode.skill)

    def inputs(features: jax.Array, outcome: jax.Array, phase: jax.Array) -> jax.Array:
        seen = aiming_inputs(features, skill - density(outcome).mean())
        return jnp.concatenate([seen, start, skill, phase[None]])

    nats = density(outcomes[-1]).information(episode.skill)
    seen = jax.vmap(inputs)(contexts.features, outcomes, jnp.linspace(-2, 2, steps + 1))
    return Credit(jnp.zeros(steps).at[-1].set(nats), seen, outcomes[-1], nats)
