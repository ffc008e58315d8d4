"""What the learned representation holds: linear probes, scored on held-out episodes.

The true state is used here, after training, and by nothing that learns a skill.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs import registry
from ..envs.task import Task

EPISODES = 2000


class Traces(NamedTuple):
    """Evaluation episodes. `units` is (episodes, 1 + history + skill steps, learned units)."""

    units: Any
    hidden: dict[str, np.ndarray]  # The true quantities when the skill starts.


def applies(task: Task, agent: Agent) -> bool:
    """Returns whether the world names hidden quantities, and the agent has learned units."""
    return registry.is_shipped(task.env) and agent.spec.encoder != "identity"


def trace(task: Task, *agents: Agent) -> list[Traces]:
    """Runs each agent on the same histories and skills, and records its learned units."""
    record, key = _recorder(), jax.random.key(1)
    inputs = ((key, task, agent.replace(posterior=None)) for agent in agents)
    return [jax.device_get(record(*x)) for x in inputs]


def predict(units: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Fits `target` by least squares on the first half of the rows, and predicts the second."""
    x, half = np.column_stack([units, np.ones(len(units))]), len(units) // 2
    return x[half:] @ np.linalg.lstsq(x[:half], target[:half])[0]


def r_squared(units: np.ndarray, target: np.ndarray) -> float:
    """Returns the share of the variance of `target` that `predict` explains."""
    held_out = target[len(target) // 2 :]
    return float(1 - np.square(predict(units, target) - held_out).mean() / held_out.var(0).mean())


def scores(traces: Traces, time: int) -> dict[str, float]:
    """Returns R² from the units at `time` to each true quantity."""
    return {name: r_squared(traces.units[:, time], x) for name, x in traces.hidden.items()}


@functools.cache
def _recorder() -> Any:
    return parallel.jit(_record, once=True)


def _record(key: jax.Array, task: Task, agent: Agent) -> Traces:
    def episode(key: jax.Array) -> Any:
        keys = rollout.Keys.split(key)
        history = rollout.run_history(keys.history, task, agent)
        start, contexts = rollout.encode_history_steps(agent, history)
        skill, skillset = rollout.draw_skill(keys.skill, agent), agent.skillset(start.context)
        _, steps = rollout.run_skill(keys.steps, task, agent, start, skillset, skill)
        features = jnp.vstack(
            [contexts.features, start.context.features, steps.after.context.features]
        )
        hidden = task.env.hidden(start.state.world, start.observation)
        return Traces(features[:, agent.spec.learned_units()], hidden)

    return parallel.sharded_map(episode, jax.random.split(key, EPISODES), 256)
