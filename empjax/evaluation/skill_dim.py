"""Whether d, the number of entries in a skill, suits the world."""

import functools
import logging
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from ..types import Json, Key

PLAIN, GROUPS, TRIES, MOST_STEPS_ON_HOST = 256, 8, 32, 20_000
NOISE = 0.1  # Small enough that the outcome answers to it almost linearly.
USED, MOVES = 0.5, 0.1
log = logging.getLogger("empjax")


class Played(NamedTuple):
    skills: jax.Array
    guesses: jax.Array  # The posterior's mean.
    outcomes: jax.Array  # Without the noise that sets the resolution.
    resolved: jax.Array  # With it.


def applies(task: Task, agent: Agent) -> bool:
    """Discrete actions and pixels have no directions to count. The papers' worlds fix d."""
    spec, steps = agent.spec, (PLAIN + GROUPS * TRIES) * task.episode_steps
    if task.abilities.scales or (task.abilities.host_batch and steps > MOST_STEPS_ON_HOST):
        return False
    whole = spec.actions.discrete or spec.actions.integer or spec.skill_count
    return not (whole or spec.observations.images)


def measure(key: Key, task: Task, agent: Agent) -> Json:
    """Returns two counts for result.json, and logs a notice if d should be another.

    Returns:
        used_dims: The directions of z of whose variance the posterior explains at least `USED`.
        controllable_dims: The directions in which noise on the actions moves the outcome, with the
            history, the skill and the world's own noise held fixed.
    """
    with task.simulator.running():
        played = jax.device_get(_program()(key, task, agent))
    errors = (played.skills - played.guesses)[:PLAIN]
    used = int((np.linalg.eigvalsh(errors.T @ errors / PLAIN) < (1 - USED) / 3).sum())
    # Full-size actions would move the outcome about 1 / NOISE times as far.
    floor = NOISE * (played.resolved - played.outcomes).std(0).max()
    groups = played.outcomes[PLAIN:].reshape(GROUPS, TRIES, -1)
    spreads = np.linalg.svd(groups - groups.mean(1, keepdims=True), compute_uv=False) / TRIES**0.5
    counts = (spreads > np.maximum(MOVES * spreads[:, :1], floor)).sum(1)
    # Noise does not move an action that is clipped, so this count can fall short of `used`.
    controllable, size = max(used, int(np.median(counts))), agent.skill_dim
    if used == size < controllable:
        advice = "too small: actions move the outcome in %d directions, so more would score more"
        log.warning(f"agent.skill_dim=%d may be {advice}.", size, controllable)
    elif 0 < controllable < size:
        advice = "too large: the directions in which actions move the outcome number only %d"
        log.warning(f"agent.skill_dim=%d may be {advice}.", size, controllable)
    return {"used_dims": used, "controllable_dims": controllable}


@functools.cache
def _program() -> parallel.Program:
    return parallel.jit(_play, once=True)


def _play(key: Key, task: Task, agent: Agent) -> Played:
    """Plays `PLAIN` evaluation episodes, and then groups that differ only by their action noise."""

    def one(item: tuple[jax.Array, jax.Array]) -> Played:
        own, shared = (rollout.Keys.split(jax.random.fold_in(key, index)) for index in item)
        keys, scale = shared._replace(noise=own.noise), NOISE * (item[0] >= PLAIN)
        episode = rollout.play(keys, task, agent, scale)
        ending = rollout.ending_of(own.outcome, agent, episode)
        guess = agent.density(ending.context, ending.outcome).mean()
        return Played(
            ending.skill, guess, agent.outcome(ending.context, episode.last), ending.outcome
        )

    agent, episodes = agent.as_scored(), jnp.arange(PLAIN + GROUPS * TRIES)
    groups = jnp.where(episodes < PLAIN, episodes, episodes // TRIES * TRIES)
    return parallel.sharded_map(one, (episodes, groups), task.chunk(256))
