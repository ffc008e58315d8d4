"""Learning a world's own reward: with trained skills, untrained ones and primitive actions."""

import contextlib
import functools
import logging
import time
from collections.abc import Callable

import jax
import numpy as np

from ... import figures
from ...agent import Agent
from ...envs.task import Task
from ...errors import EmpjaxError, unknown
from ...evaluation.reward import LEARNERS, decisions, learning
from ...storage.directory import RunDirectory
from ...types import Json
from .. import seeds
from .frozen import Frozen, kept

LONGEST_EPISODE, LAST_SHARE, ENOUGH, NOTICES = 1000, 0.1, 0.9, 5
POINTS, FEWEST_BATCHES = 50, 4  # With fewer batches in a point, luck would cross the 90% line.
log = logging.getLogger("empjax")


def solve(
    frozen: Frozen,
    names: list[str] | None,
    folder: RunDirectory | None,
    callback: Callable[[str, Json], object],
    steps: int,
    skill_steps: int | None,
) -> dict[str, Json]:
    """Returns each learner's result. The arguments are those of `empjax.downstream`."""
    if frozen.task.abilities.endless:
        raise EmpjaxError(f"{frozen.task.name} has no reward. Its task is goals.")
    names = list(LEARNERS) if names is None else names
    for name in (name for name in names or [""] if name not in LEARNERS):
        raise unknown("agent", name, LEARNERS)
    length, results = skill_steps or frozen.agent.skill_steps, {}
    task = decisions.tallied(frozen.task.simulator, frozen.task.params, length, LONGEST_EPISODE)
    with contextlib.closing(task.simulator):
        for name in names:
            file = f"reward-{name}{'' if name == 'primitive' else length}-{steps}.json"
            learn = functools.partial(_learn, name, frozen, task, steps)
            results[name] = kept(folder, file, frozen, learn)
    enough = enough_return(results)
    if enough is None:
        log.warning("Every episode had the same return. Is the reward ever reached?")
    for name, result in results.items():
        reached = (x for x in result["curve"] if enough is not None and x["return"] >= enough)
        result["steps_to_90"] = next((point["env_steps"] for point in reached), None)
        callback(name, result)
    if folder:
        figures.save(folder.path, figures.of_reward(results, enough))
    return results


def enough_return(results: dict[str, Json]) -> float | None:
    """Returns 90% of the best final return or, if that is not positive, of the way up to it.

    >>> enough_return({"one": {"return": -10.0, "curve": [{"return": -110.0}]}})
    -20.0
    """
    best = max(result["return"] for result in results.values())
    returns = [point["return"] for result in results.values() for point in result["curve"]]
    if min(returns) == max(*returns, best):
        return None
    low = 0 if best > 0 else min(returns)
    return low + ENOUGH * (best - low)


def _learn(name: str, frozen: Frozen, task: Task, steps: int) -> Json:
    began, seed, batches = time.perf_counter(), frozen.config.seed, [(0, 0.0)]
    agent: Agent | None = None if name == "primitive" else frozen.agent.replace(posterior=None)
    if name == "untrained":
        agent = frozen.untrained(seeds.first_keys(np.uint32(seed))[0])
    for batch in learning.train(jax.random.key(seed), task, agent, steps):
        if batch[0] * NOTICES // steps > batches[-1][0] * NOTICES // steps:
            log.info(
                "%s, step %s of %s: return %.3g", name, f"{batch[0]:,}", f"{steps:,}", batch[1]
            )
        batches.append(batch)
    taken, returns = np.array(batches[1:]).T
    last = int((taken > (1 - LAST_SHARE) * steps).sum())
    count = np.clip(len(taken) // FEWEST_BATCHES, 1, POINTS)
    curve = [
        {"env_steps": int(taken[rows[-1]]), "return": float(returns[rows].mean())}
        for rows in np.array_split(np.arange(len(taken)), count)
    ]
    return {
        "return": float(returns[-max(FEWEST_BATCHES, last) :].mean()),
        "env_steps": int(taken[-1]),
        "pretraining_steps": frozen.pretraining_steps * (name == "skills"),
        "seconds": time.perf_counter() - began,
        "curve": curve,
    }
