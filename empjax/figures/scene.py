"""The episodes that a picture of skills shows: many skills after one history."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Region, Task
from ..types import Key, Observation

END_POINTS, SKILLS, TRIES = 1000, 4, 5
HISTORIES, MOST_STEPS_ON_HOST = 64, 10_000


class Scene(NamedTuple):
    """`SKILLS` skills with `TRIES` tries each, and then up to `END_POINTS` random skills.

    Attributes:
        skills: Each episode's skill, embedded.
        guesses: A sample of the posterior for each.
        paths: (episodes, skill steps + 1, bodies, 2) if the world has a position. Otherwise it is
            (episodes, skill steps + 1, entries): the observations, with images embedded.
        outcomes: (episodes, entries), normalised and embedded.
        regions: The floor.
    """

    skills: np.ndarray
    guesses: np.ndarray
    paths: np.ndarray
    outcomes: np.ndarray
    regions: list[Region]


def sample(task: Task, agent: Agent, number: int = 0) -> Scene:
    """Plays a scene. Each `number` gives another history."""
    with task.simulator.running():
        return jax.device_get(_program()(jax.random.key(number), *jax.device_get((task, agent))))


@functools.cache
def _program() -> parallel.Program:
    return parallel.jit_locally(_sample)


def _sample(key: Key, task: Task, agent: Agent) -> Scene:
    keys, space = rollout.Keys.split(key), agent.spec.skills
    # After a history that has already ended, every skill would stay on one spot.
    histories = jax.random.split(keys.history, 1 if task.abilities.endless else HISTORIES)

    def start(key: Key) -> tuple[jax.Array, list[Region]]:
        state = rollout.run_history(key, task, agent)[0]
        return state.done, jax.tree.map(jnp.asarray, task.regions(state))

    done, regions = parallel.sharded_map(start, histories, task.chunk(256))
    chosen = jnp.argmin(done)
    count, steps = END_POINTS, task.episode_steps
    if task.abilities.host_batch:
        count = int(np.clip(MOST_STEPS_ON_HOST // steps, 44, count))
    skills = jax.vmap(space.sample)(jax.random.split(keys.skill, SKILLS + count))
    skills = jnp.concatenate([jnp.repeat(skills[:SKILLS], TRIES, 0), skills[SKILLS:]])

    def run(item: tuple[Key, Key, jax.Array]) -> tuple[jax.Array, ...]:
        own, skill = rollout.Keys.split(item[0])._replace(history=item[1]), item[2]
        episode = rollout.play(own, task, agent, skill=skill)
        ending, path = rollout.ending_of(own.outcome, agent.as_scored(), episode), episode.bodies
        if path is None:
            path = jax.vmap(functools.partial(_shown, agent))(episode.from_reset())
        guess = space.embed(agent.density(ending.context, ending.outcome).sample(own.noise))
        return space.embed(skill), guess, path[-task.skill_steps - 1 :], agent.embed(ending.outcome)

    # Each episode plays the history again, since not every world's state can be copied.
    items = (
        jax.random.split(keys.steps, len(skills)),
        histories[jnp.full(len(skills), chosen)],
        skills,
    )
    found = parallel.sharded_map(run, items, task.chunk(256))
    return Scene._make((*found, jax.tree.map(lambda x: x[chosen], regions)))


def _shown(agent: Agent, observation: Observation) -> jax.Array:
    """Returns an observation in the user's units, with each image replaced by its embedding."""
    observations, normalised = agent.spec.observations, agent.normalise(observation)
    flat = observations.flatten(observation)
    if normalised.shape != flat.shape:  # The networks get a summary of a wide observation.
        return normalised
    return agent.embed(jnp.where(observations.pixels(), normalised, flat))
