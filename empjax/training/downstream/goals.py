"""Reaching goals with a finished run's frozen agent."""

import functools
import time
from collections.abc import Callable

import jax
from ml_collections import ConfigDict

from ... import figures
from ...agent import Agent
from ...devices import parallel
from ...envs import checks
from ...envs.task import Task
from ...errors import EmpjaxError, unknown
from ...evaluation.goals import LEARNERS, zero_shot
from ...evaluation.goals.learning import GoalLearner
from ...storage.directory import RunDirectory
from ...types import Json, Key
from .frozen import Frozen, kept

ENOUGH, KEPT_PATHS = 0.95, 8


def solve(
    frozen: Frozen,
    names: list[str] | None,
    folder: RunDirectory | None,
    callback: Callable[[str, Json], object],
    updates: int,
) -> dict[str, Json]:
    """Returns each agent's result. The arguments are those of `empjax.downstream`."""
    config, task, results = frozen.config, frozen.task, {}
    checks.require_copies(task, "The goal task")
    if not task.abilities.position:
        raise EmpjaxError(
            f"{config.world.name} has no notion of a goal. Give its class a method "
            "position(state), which returns (x, y), or pass a goal's observation to "
            "agent.skill_for."
        )
    key = jax.random.key(config.seed)
    for name in _names(names, task, config):
        if name in LEARNERS:
            file, make = f"{name}-{updates}", functools.partial(_learn, key, name, frozen, updates)
        else:
            file, make = name, functools.partial(_look_up, key, task, frozen.agent)
        results[name] = kept(folder, f"{file}.json", frozen, make)
        callback(name, results[name])
    if folder and not task.history_steps:
        figures.save(folder.path, figures.of_goals(task, results))
    return results


def _names(names: list[str] | None, task: Task, config: ConfigDict) -> list[str]:
    allowed = ["skill_for"] if task.history_steps else [*LEARNERS, "skill_for"]
    names = allowed if names is None else names
    for name in (name for name in names or [""] if name not in allowed):
        if name not in LEARNERS:
            raise unknown("agent", name, allowed)
        raise EmpjaxError(
            f"{config.world.name} has no goal task for {name!r} to learn, since its skills follow "
            "a history. Ask for skill_for, or use a run with no history."
        )
    return names


def _learn(key: Key, name: str, frozen: Frozen, updates: int) -> Json:
    keys, curve = jax.random.split(key), []
    agent = frozen.untrained(keys[0]) if name == "random" else frozen.agent
    kind = name == "pixels", name == "skills"
    learner = GoalLearner(frozen.config, frozen.task, agent, *kind, updates)
    for line, trials in learner.run(keys[1]):
        curve.append(line | _means(trials))
    enough = next((line for line in curve if line["success"] >= ENOUGH), None)
    return curve[-1] | {"first_at_95": enough, "curve": curve} | _some_paths(trials)


def _look_up(key: Key, task: Task, agent: Agent) -> Json:
    began, (one_skill, goal_task) = time.perf_counter(), _programs()
    result: Json = {name: float(x) for name, x in one_skill(key, task, agent).items()}
    if not task.history_steps:
        trials = jax.device_get(goal_task(key, task, agent))
        result |= _means(trials) | _some_paths(trials)
    return result | {"seconds": time.perf_counter() - began}


@functools.cache
def _programs() -> tuple[parallel.Program, parallel.Program]:
    return parallel.jit(zero_shot.in_one_skill), parallel.jit(zero_shot.in_goal_task)


def _means(trials: Json) -> Json:
    return {name: float(trials[name].mean()) for name in ("success", "return")}


def _some_paths(trials: Json) -> Json:
    """Returns the first trials' targets and paths. A path stops where its trial did."""
    paths, targets = (trials[x][:KEPT_PATHS].astype(float).round(2) for x in ("paths", "targets"))
    ends = 2 - trials["return"][:KEPT_PATHS].astype(int)
    return {
        "paths": [path[:end].tolist() for path, end in zip(paths, ends, strict=True)],
        "targets": targets.tolist(),
    }
