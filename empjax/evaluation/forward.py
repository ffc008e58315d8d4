"""Two forward models, which each give sample outcomes for a context and a skill.

Both draw on other episodes only. So they know nothing of an episode but its context, and a
posterior may use them.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from scipy.spatial import KDTree

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from ..types import Key
from .discrete import Sketch

NEIGHBOURS, FURTHEST = 64, 0.9  # The second is in units of z, and keeps discrete skills apart.
LARGEST_SKILL, MOST_ROWS = 4, 2**19  # Beyond these, a search for neighbours is too slow.
CONTEXTS_APART = 1e4
ITEMS, SKILLS = 128, 32  # A call of the program runs this many skills from this many histories.
COMPARED_FEATURES = 32


class Neighbours:
    """Episodes that were played, looked up by the discrete part of the context and by the skill."""

    def __init__(self, sketch: Sketch):
        self.sketch, self._rows = sketch, list[tuple[np.ndarray, ...]]()

    def add(self, block: rollout.Ending) -> None:
        if sum(len(row[0]) for row in self._rows) < MOST_ROWS:
            contexts, outcomes, skills, valid = (np.asarray(x) for x in block)
            found = self.sketch.keys(contexts), skills, outcomes @ self.sketch.matrix
            self._rows.append(tuple(x[valid] for x in found))

    def outcomes(self, contexts: np.ndarray, skills: np.ndarray) -> np.ndarray | None:
        """Returns (contexts, skills, neighbours, columns) sketches, nearest first, NaN if missing.

        Args:
            contexts: (contexts, features).
            skills: (contexts, skills, …).
        """
        if skills[0, 0].size > LARGEST_SKILL:
            return None
        known, tree, sketches = self._index
        keys = self.sketch.keys(contexts)
        places = np.searchsorted(known, keys).clip(0, len(known) - 1)
        places = np.where(known[places] == keys, places, -1).repeat(skills.shape[1])
        points = np.column_stack([CONTEXTS_APART * places, skills.reshape(len(places), -1)])
        rows = tree.query(points, NEIGHBOURS, distance_upper_bound=FURTHEST)[1]
        return sketches[rows].reshape(*skills.shape[:2], NEIGHBOURS, -1)

    @functools.cached_property
    def _index(self) -> tuple[np.ndarray, KDTree, np.ndarray]:
        keys, skills, sketches = (np.concatenate(x) for x in zip(*self._rows, strict=True))
        known, places = np.unique(keys, return_inverse=True)
        # A tree cannot split equal points, and would search through them all.
        skills = skills + 1e-6 * np.random.default_rng(0).normal(size=skills.shape)
        tree = KDTree(np.column_stack([CONTEXTS_APART * places, skills]))
        return known, tree, np.pad(sketches, ((0, 1), (0, 0)), constant_values=np.nan)


class Twins:
    """Runs skills in the worlds of other episodes, whose contexts are the nearest to a given one.

    Args:
        task: The world, whose state must be one that can be copied.
        agent: The agent, as it is scored.
        sketch: Of its outcomes.
        keys: The key of each episode that may serve as a twin.
        contexts: Their contexts.
    """

    def __init__(self, task: Task, agent: Agent, sketch: Sketch, keys: Key, contexts: np.ndarray):
        self.task, self.agent, self.sketch, self.keys = task, agent, sketch, keys
        self._random, size = np.random.default_rng(0), contexts.shape[1]
        normal = self._random.normal(size=(size, min(size, COMPARED_FEATURES)))
        self._axes, self._centre = np.linalg.qr(normal)[0].astype(np.float32), contexts.mean(0)
        self._points, self._hashed = self._projected(contexts), sketch.keys(contexts)

    def outcomes(
        self, keys: Key, contexts: np.ndarray, skills: np.ndarray, count: int
    ) -> np.ndarray:
        """Returns sketches of outcomes, (episodes, skills, `count` twins, columns).

        Args:
            keys: (`ITEMS`,), those of the episodes. They only serve to rebuild the contexts.
            contexts: (episodes, features).
            skills: (episodes, a multiple of `SKILLS`, …).
            count: The number of twins for each episode.
        """
        distances = np.square(self._points).sum(1) - 2 * self._projected(contexts) @ self._points.T
        distances += 100 * (self.sketch.keys(contexts)[:, None] != self._hashed)
        distances += 1e-4 * self._random.random(distances.shape, np.float32)  # Breaks ties.
        run = functools.partial(_program(), self.task, self.agent, self.sketch.matrix, keys)
        parts = np.split(skills, skills.shape[1] // SKILLS, 1)
        with self.task.simulator.running():
            found = [
                np.hstack([run(self.keys[twins], part) for part in parts])
                for twins in np.argpartition(distances, count)[:, :count].T
            ]
        return np.stack(found, 2)

    def _projected(self, contexts: np.ndarray) -> np.ndarray:
        return (contexts - self._centre) @ self._axes


@functools.cache
def _program() -> parallel.Program:
    return parallel.jit(_run_twins)


def _run_twins(
    task: Task, agent: Agent, matrix: jax.Array, keys: Key, twins: Key, skills: jax.Array
) -> jax.Array:
    def outcomes(item: tuple[Key, jax.Array]) -> jax.Array:
        both = jax.vmap(rollout.Keys.split)(item[0])
        starts = jax.vmap(lambda key: rollout.run_to_start(key, task, agent))(both.history)
        own, start = (jax.tree.map(lambda x, i=i: x[i], starts) for i in (0, 1))
        # The carry of a user's encoder may hold more than its features, which are all that q gets.
        if not agent.spec.own_encoder:
            start = start._replace(context=own.context)

        def outcome(skill: jax.Array) -> jax.Array:
            end, _ = rollout.run_skill(both.steps[1], task, agent, start, skill)
            return agent.outcome(own.context.features, end.state.observation) @ matrix

        return jax.vmap(outcome)(item[1])

    return parallel.sharded_map(outcomes, (jnp.stack([keys, twins], 1), skills), 8)
