"""What the learned representation holds: linear probes, scored on held-out episodes.

The true state is used here, after training, and by nothing that learns a skill.
"""

import functools
from typing import NamedTuple

import jax
import numpy as np

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from ..types import Key

EPISODES = 2000


class Traces(NamedTuple):
    """Evaluation episodes. `units` is (episodes, 1 + history + skill steps, learned units)."""

    units: np.ndarray
    hidden: dict[str, np.ndarray]  # The true quantities when the skill starts.


def applies(task: Task, agent: Agent) -> bool:
    """Returns whether the world names hidden quantities, and the agent has learned units."""
    return task.abilities.hidden is not None and agent.spec.encoder != "identity"


def trace(task: Task, *agents: Agent) -> list[Traces]:
    """Runs each agent on the same histories and skills, and records its learned units."""
    found = []
    for agent in agents:
        features, hidden, failed = jax.device_get(
            _program()(jax.random.key(1), task, agent.replace(posterior=None))
        )
        units = features[~failed][..., agent.spec.learned_units()]
        found.append(Traces(units, {name: x[~failed] for name, x in hidden.items()}))
    return found


def predict(units: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fits `target` by least squares on the first half of the rows, and predicts the second."""
    x, half = np.column_stack([units, np.ones(len(units))]), len(units) // 2
    return x[half:] @ np.linalg.lstsq(x[:half], target[:half])[0]


def r_squared(units: np.ndarray, target: np.ndarray) -> float:
    """Returns the share of the variance of `target` that `predict` explains, or 0 if none."""
    held_out = target[len(target) // 2 :]
    error, variance = np.square(predict(units, target) - held_out).mean(), held_out.var(0).mean()
    return float(1 - error / variance) if np.ptp(held_out, axis=0).any() else 0.0


def scores(traces: Traces, time: int) -> dict[str, float]:
    """Returns R² from the units at `time` to each true quantity."""
    return {name: r_squared(traces.units[:, time], x) for name, x in traces.hidden.items()}


@functools.cache
def _program() -> parallel.Program:
    def record(key: Key, task: Task, agent: Agent) -> tuple:
        def one(key: Key) -> tuple:
            episode = rollout.play(rollout.Keys.split(key), task, agent)
            return episode.features, episode.hidden, episode.failed

        return parallel.sharded_map(one, jax.random.split(key, EPISODES), 256)

    return parallel.jit(record, once=True)
