"""`downstream`: from a finished run to the results of reaching goals with it."""

import functools
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax

from .. import figures
from ..agent import Agent
from ..agent.own_networks import attach_encoder
from ..config.kinds import TEXT, count, several
from ..devices import parallel
from ..envs import registry
from ..envs.task import Task
from ..envs.world_settings import parameters
from ..errors import EmpjaxError, unknown
from ..evaluation.goals import LEARNERS, UPDATES, zero_shot
from ..evaluation.goals.learning import GoalLearner
from ..storage.directory import RunDirectory
from ..storage.identity import digest
from . import saving
from .runs import PathLike, Run

ENOUGH, KEPT_PATHS = 0.95, 8
Result = dict[str, Any]


def downstream(
    run: Run | PathLike,
    agents: str | Iterable[str] | None = None,
    *,
    updates: int = UPDATES,
    output: PathLike | None = None,
    callback: Callable[[str, Result], Any] | None = None,
) -> dict[str, Result]:
    """Reaches goals with a finished run's frozen agent. docs/goals.md explains the results.

    Args:
        run: What `train` returned, or a run directory.
        agents: Any of "representation", "skills", "random", "pixels" and "skill_for". By default,
            all that the world allows.
        updates: The length of each learner's training.
        output: Where results are kept, and found again. By default, `downstream/` in the run
            directory, if there is one.
        callback: Called with each agent's name and result.
    """
    updates, (config, agent, workdir) = count(1, 10**7).checked("updates", updates), _open(run)
    env = registry.make(config.world.name)[0]
    task = env.task(parameters(config.world, env)[1])
    names, place = _names(agents, task, config), output or (workdir and workdir / "downstream")
    folder, results = place and RunDirectory(place), {}
    origin = {"agent": digest((agent.params, agent.posterior))}
    if folder:
        folder.path.mkdir(parents=True, exist_ok=True)
    for name in names:
        file = f"{name}-{updates}.json" if name in LEARNERS else f"{name}.json"
        if folder and folder.has(file):
            results[name] = folder.read(file)
            if results[name].get("agent") != origin["agent"]:
                raise EmpjaxError(f"{folder.path / file} is of another agent. Give another output.")
        else:
            key = jax.random.key(config.seed)
            if name in LEARNERS:
                results[name] = _learn(key, name, config, task, agent, updates) | origin
            else:
                results[name] = _look_up(key, task, agent) | origin
            if folder:
                folder.write(file, results[name])
        if callback:
            callback(name, results[name])
    if folder and not task.history_steps:
        figures.save(folder.path, figures.of_goals(env, results))
    return results


def _open(run: Run | PathLike) -> tuple[Any, Agent, Path | None]:
    if isinstance(run, Run):
        _require_goals(run.config)
        return run.config, jax.device_get(run.agent), run.workdir
    if not isinstance(run, str | Path):
        raise EmpjaxError(f"downstream takes what train returns, or a directory, not {run!r:.80}.")
    folder = RunDirectory(run)
    _require_goals(config := folder.config())
    parallel.use_all_cores()
    agent, iteration = saving.load_agent(folder)
    if iteration < config.iterations:
        raise EmpjaxError(
            f"{folder.path} is unfinished, at iteration {iteration} of {config.iterations}. "
            "Run its training command again first."
        )
    return config, jax.device_get(attach_encoder(agent, None)), folder.path


def _require_goals(config: Any) -> None:
    if config.world.name not in registry.WORLDS:
        raise EmpjaxError(
            f"{config.world.name} has no notion of a goal: only the shipped worlds say where the "
            "agent truly is. In your own world, pass a goal's observation to agent.skill_for."
        )


def _names(agents: Any, task: Task, config: Any) -> list[str]:
    allowed = ["skill_for"] if task.history_steps else [*LEARNERS, "skill_for"]
    names = allowed if agents is None else several(TEXT).checked("agents", agents)
    for name in (name for name in names or [""] if name not in allowed):
        if name not in LEARNERS:
            raise unknown("agent", name, allowed)
        raise EmpjaxError(
            f"{config.world.name} has no goal task for {name!r} to learn: its rules end with one "
            "skill. Ask for skill_for, or use a run in one of the rooms."
        )
    return list(dict.fromkeys(names))


def _learn(
    key: jax.Array, name: str, config: Any, task: Task, agent: Agent, updates: int
) -> Result:
    keys, curve = jax.random.split(key), []
    if name == "random":
        create = parallel.jit(
            lambda key: Agent.create(key, agent.spec, agent.statistics), once=True
        )
        agent = jax.device_get(create(keys[0]))
    learner = GoalLearner(
        config, task, None if name == "pixels" else agent, name == "skills", updates
    )
    for line, trials in learner.run(keys[1]):
        curve.append(line | _means(trials))
    enough = next((line for line in curve if line["success"] >= ENOUGH), None)
    return curve[-1] | {"first_at_95": enough, "curve": curve} | _some_paths(trials)


def _look_up(key: jax.Array, task: Task, agent: Agent) -> Result:
    began, (one_skill, goal_task) = time.perf_counter(), _programs()
    result: Result = {name: float(x) for name, x in one_skill(key, task, agent).items()}
    if not task.history_steps:
        trials = jax.device_get(goal_task(key, task, agent))
        result |= _means(trials) | _some_paths(trials)
    return result | {"seconds": time.perf_counter() - began}


@functools.cache
def _programs() -> tuple[Any, Any]:
    return parallel.jit(zero_shot.in_one_skill), parallel.jit(zero_shot.in_goal_task)


def _means(trials: dict[str, Any]) -> Result:
    return {name: float(trials[name].mean()) for name in ("success", "return")}


def _some_paths(trials: dict[str, Any]) -> Result:
    """Returns the first trials' targets and paths. A path stops where its trial did."""
    paths, targets = (trials[x][:KEPT_PATHS].astype(float).round(2) for x in ("paths", "targets"))
    ends = 2 - trials["return"][:KEPT_PATHS].astype(int)
    return {
        "paths": [path[:end].tolist() for path, end in zip(paths, ends, strict=True)],
        "targets": targets.tolist(),
    }
