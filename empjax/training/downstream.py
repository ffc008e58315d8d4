"""`downstream`: from a finished run to the results of reaching goals with it."""

import functools
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import jax
from ml_collections import ConfigDict

from .. import figures
from ..agent import Agent
from ..agent.own_networks import attach_encoder
from ..config.kinds import TEXT, count, several
from ..devices import parallel
from ..envs import checks
from ..envs.task import Task
from ..errors import EmpjaxError, unknown
from ..evaluation.goals import LEARNERS, UPDATES, zero_shot
from ..evaluation.goals.learning import GoalLearner
from ..storage import snapshots
from ..storage.directory import RunDirectory
from ..storage.files import PathLike
from ..storage.identity import digest
from ..types import Json, Key
from . import reopen
from .result import Run

ENOUGH, KEPT_PATHS = 0.95, 8


def downstream(
    run: Run | PathLike,
    agents: str | Iterable[str] | None = None,
    *,
    updates: int = UPDATES,
    output: PathLike | None = None,
    callback: Callable[[str, Json], object] | None = None,
    world: str | None = None,
    history: str | None = None,
) -> dict[str, Json]:
    """Reaches goals with a finished run's frozen agent. docs/goals.md explains the results.

    Args:
        run: What `train` returned, or a run directory.
        agents: Any of "representation", "skills", "random", "pixels" and "skill_for". By default,
            all that the world allows.
        updates: The length of each learner's training.
        output: Where results are kept, and found again. By default, `downstream/` in the run
            directory, if there is one.
        callback: Called with each agent's name and result.
        world: For a directory of a run in your own world, that world as `module:Class`.
        history: For a directory of a run with your own history function, `module:function`.
    """
    updates = count(1, 10**7).checked("updates", updates)
    config, task, agent, workdir = _open(run, world, history)
    checks.require_copies(task, "downstream")
    if not task.abilities.position:
        raise EmpjaxError(
            f"{config.world.name} has no notion of a goal. Give its class a method "
            "position(state), which returns (x, y), or pass a goal's observation to "
            "agent.skill_for."
        )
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
        figures.save(folder.path, figures.of_goals(task, results))
    return results


def _open(
    run: Run | PathLike, world: str | None, history: str | None
) -> tuple[ConfigDict, Task, Agent, Path | None]:
    if isinstance(run, Run):
        return run.config, run.task, jax.device_get(run.agent), run.workdir
    if not isinstance(run, str | Path):
        raise EmpjaxError(f"downstream takes what train returns, or a directory, not {run!r:.80}.")
    folder = RunDirectory(run)
    config, found = folder.config(), reopen.world_of(folder, world, history)
    agent, iteration = snapshots.load_agent(folder)
    if iteration < config.iterations:
        raise EmpjaxError(
            f"{folder.path} is unfinished, at iteration {iteration} of {config.iterations}. "
            "Run its training command again first."
        )
    agent = jax.device_get(attach_encoder(agent, None))
    return config, reopen.task_for(agent, *found), agent, folder.path


def _names(agents: str | Iterable[str] | None, task: Task, config: ConfigDict) -> list[str]:
    allowed = ["skill_for"] if task.history_steps else [*LEARNERS, "skill_for"]
    names = allowed if agents is None else several(TEXT).checked("agents", agents)
    for name in (name for name in names or [""] if name not in allowed):
        if name not in LEARNERS:
            raise unknown("agent", name, allowed)
        raise EmpjaxError(
            f"{config.world.name} has no goal task for {name!r} to learn, since its skills follow "
            "a history. Ask for skill_for, or use a run with no history."
        )
    return list(dict.fromkeys(names))


def _learn(key: Key, name: str, config: ConfigDict, task: Task, agent: Agent, updates: int) -> Json:
    keys, curve = jax.random.split(key), []
    if name == "random":
        create = parallel.jit(
            lambda key: Agent.create(key, agent.spec, agent.statistics), once=True
        )
        agent = jax.device_get(create(keys[0]))
    learner = GoalLearner(config, task, agent, name == "pixels", name == "skills", updates)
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
