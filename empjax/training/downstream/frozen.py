"""A finished run, and the results that downstream tasks keep beside it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import jax
from ml_collections import ConfigDict

from ...agent import Agent
from ...agent.own_networks import attach_encoder
from ...devices import parallel
from ...envs import registry
from ...envs.task import Task
from ...errors import EmpjaxError
from ...storage import snapshots
from ...storage.directory import RunDirectory
from ...storage.files import PathLike
from ...storage.identity import constants, digest
from ...types import Environment, EnvParams, Json, Key, Line
from .. import reopen
from ..result import Run
from ..worlds import code_of


@dataclasses.dataclass(frozen=True)
class Frozen:
    """A finished run.

    Attributes:
        config: The run's.
        task: The world of the downstream task.
        agent: The trained agent.
        workdir: The run directory, if there is one.
        pretraining_steps: The environment steps that the run took.
        world: A hash of the world, if it is not the one that the agent was trained in.
    """

    config: ConfigDict
    task: Task
    agent: Agent
    workdir: Path | None
    pretraining_steps: int
    world: str | None = None

    @classmethod
    def of(
        cls,
        run: Run | PathLike,
        world: str | None,
        history: str | None,
        env: Environment | None,
        params: EnvParams | None,
    ) -> "Frozen":
        """Opens a run. The arguments are those of `empjax.downstream`."""
        if world and env is not None:
            raise EmpjaxError("Give world= or env=, and not both.")
        if params is not None and env is None:
            raise EmpjaxError("env_params= needs the env= that they belong to.")
        function = registry.import_named(history) if history else None
        if isinstance(run, Run):
            config, agent, workdir = run.config, jax.device_get(run.agent), run.workdir
            steps = _real_steps(run.metrics)
            if env is None and not _is_other(world, config):
                if run.task is None:
                    raise EmpjaxError("This run learned from data. Give it a world, as env=.")
                return cls(config, run.task, agent, workdir, steps)
            if run.task is not None and callable(run.task.history):
                function = run.task.history
        elif isinstance(run, str | Path):
            folder = RunDirectory(run)
            config, workdir = folder.config(), folder.path
            same = env is None and not _is_other(world, config)
            found = reopen.world_of(folder, world, history) if same else None
            agent, steps = _finished(folder), _real_steps(folder.metrics())
            if found:
                return cls(config, reopen.task_for(agent, *found), agent, workdir, steps)
        else:
            raise EmpjaxError(
                f"downstream takes what train returns, or a directory, not {run!r:.80}."
            )
        env = registry.find(str(world)) if env is None else registry.adopt(env)
        other = digest((code_of(env), constants(code_of(env)), params))
        task = reopen.task_for(agent, env, params, function)
        return cls(config, task, agent, workdir, steps, other)

    def untrained(self, key: Key) -> Agent:
        """Returns the agent with fresh weights."""
        spec, statistics = self.agent.spec, self.agent.statistics
        create = parallel.jit(lambda key: Agent.create(key, spec, statistics), once=True)
        return jax.device_get(create(key))


def kept(folder: RunDirectory | None, file: str, frozen: Frozen, make: Callable[[], Json]) -> Json:
    """Returns the result in `file`. If there is none yet, makes it and writes it there."""
    origin = {"agent": digest((frozen.agent.params, frozen.agent.posterior)), "world": frozen.world}
    if not folder:
        return make() | origin
    if not folder.has(file):
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.write(file, found := make() | origin)
        return found
    found = folder.read(file)
    for name in (name for name in origin if found.get(name) != origin[name]):
        raise EmpjaxError(f"{folder.path / file} is of another {name}. Give another output.")
    return found


def _is_other(world: str | None, config: ConfigDict) -> bool:
    return bool(world) and str(world).rpartition(":")[2] != config.world.name.rpartition(":")[2]


def _real_steps(metrics: list[Line]) -> int:
    return max((int(line["env_steps"]) for line in metrics), default=0)


def _finished(folder: RunDirectory) -> Agent:
    (agent, iteration), total = snapshots.load_agent(folder), folder.config().iterations
    if iteration < total:
        raise EmpjaxError(
            f"{folder.path} is unfinished, at iteration {iteration} of {total}. "
            "Run its training command again first."
        )
    return jax.device_get(attach_encoder(agent, None))
