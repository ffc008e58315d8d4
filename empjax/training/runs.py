"""Taking the seeds of a problem from their directories, through the loop, to their results."""

import contextlib
import dataclasses
import datetime
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from .. import __version__, figures
from ..agent import Agent
from ..config import override
from ..devices import hosts
from ..envs.task import Task
from ..errors import EmpjaxError
from ..evaluation import probes
from ..storage.directory import RunDirectory
from . import saving
from .loop import Snapshot, Trainer
from .problem import Problem

PathLike = str | os.PathLike[str]
log = logging.getLogger("empjax")


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. `metrics` and `result` are what metrics.jsonl and result.json hold."""

    agent: Agent
    metrics: list[dict[str, Any]] = dataclasses.field(repr=False)
    result: dict[str, Any]
    config: ConfigDict = dataclasses.field(repr=False)
    workdir: Path | None
    task: Task = dataclasses.field(repr=False)  # The one that the agent was scored on.


def run_seeds(
    problem: Problem,
    workdirs: Mapping[int, PathLike | None],
    fresh: bool,
    report: Callable[[int, dict[str, Any]], Any],
) -> dict[int, Run | Exception]:
    """Trains each seed of `workdirs`. One that fails gives its error, and the others go on."""
    trainer, waiting = Trainer(problem, len(workdirs)), list(workdirs)
    ended: dict[int, Run | Exception] = {}
    while waiting:
        with contextlib.ExitStack() as stack:
            cohort: dict[int, _Seed] = {}
            while waiting and len(cohort) < trainer.plan.size:
                seed, held = waiting.pop(0), stack.enter_context(contextlib.ExitStack())
                try:
                    opened = _Seed(trainer, seed, workdirs[seed], fresh, held)
                except (EmpjaxError, OSError) as error:
                    ended[seed] = error
                    continue
                if opened.start and opened.start.iteration == problem.config.iterations:
                    ended[seed] = opened.finish(opened.start)
                    held.close()
                else:
                    cohort[seed] = opened
            starts = {seed: opened.start for seed, opened in cohort.items()}
            for seed, event in trainer.run(starts) if starts else ():
                if isinstance(event, Exception):
                    ended[seed] = event
                    continue
                cohort[seed].keep(event)
                report(seed, dict(event.line))
                if event.iteration == problem.config.iterations:
                    ended[seed] = cohort[seed].finish(event)
    return {seed: ended[seed] for seed in workdirs}


class _Seed:
    """One seed's directory, which stays locked until `stack` closes. Without one, no files."""

    def __init__(
        self,
        trainer: Trainer,
        seed: int,
        workdir: PathLike | None,
        fresh: bool,
        stack: contextlib.ExitStack,
    ):
        self.trainer, self.problem = trainer, trainer.problem
        self.config = override(trainer.config, {"seed": seed})
        self.folder = None if workdir is None else RunDirectory(workdir)
        self.start, self.result, self.saver = None, None, None
        if not (folder := self.folder):
            return

        def open_folder() -> Any:
            spec, identity = self.problem.spec.to_json(), self.problem.identity
            stack.enter_context(folder.claim(self.config, spec, identity, fresh))
            saved = saving.rewind(folder)
            return saved, folder.read("result.json") if folder.has("result.json") else None

        saved, self.result = hosts.on_first(open_folder)
        self.start = saved and saving.assemble(trainer, *saved)
        if self.start and self.start.iteration < self.config.iterations:
            self.result = None
            log.info("Resuming seed %d from iteration %d.", seed, self.start.iteration)
        if hosts.is_first():
            self.saver = stack.enter_context(saving.Saver(folder, self.start))

    def keep(self, snapshot: Snapshot) -> None:
        if self.saver:
            self.saver.keep(snapshot)

    def finish(self, snapshot: Snapshot) -> Run:
        task, path = self.problem.evaluation_task, self.folder.path if self.folder else None
        if self.result:
            log.info("This run had already finished, at %s.", self.result.get("finished"))
        result = self.result or self._conclude(snapshot)
        return Run(detached(snapshot.agent), snapshot.metrics, result, self.config, path, task)

    def _conclude(self, snapshot: Snapshot) -> dict[str, Any]:
        """Probes the representation and, given a directory, draws and writes the result."""
        task, agents, traces = self.problem.evaluation_task, [snapshot.agent], []
        if probes.applies(task, snapshot.agent):
            agents += [self.trainer.untrained(self.config.seed).agent] if self.folder else []
            traces = probes.trace(task, *agents)
        result = _result(self.problem, self.config.seed, snapshot.line)
        result["probe"] = probes.scores(traces[0], task.history_steps) if traces else {}
        if self.folder:
            drawn = figures.of_run(task, snapshot.agent, snapshot.metrics, result, traces)
            if self.saver:
                self.saver.flush()
                figures.save(self.folder.figures, drawn)
                self.folder.write("result.json", result)
        return result


def detached(agent: Agent) -> Agent:
    """Takes the agent off the mesh, so that it goes with the user's own arrays on any device."""
    return jax.device_put(jax.device_get(agent))


def _result(problem: Problem, seed: int, last: dict[str, Any]) -> dict[str, Any]:
    config, env = problem.config, problem.task.env
    return {
        "world": config.world.name,
        "method": config.method,
        "variants": list(config.variants),
        "seed": seed,
        "nats": last["eval_nats"],
        "nats_stderr": last["eval_stderr"],
        "ceiling": env.ceiling if problem.shipped else None,
        "published": env.published if problem.shipped else None,
        **problem.survey.report,
        **{
            name: last[name]
            for name in ("env_steps", "compile_seconds", "train_seconds", "seconds")
        },
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "empjax": __version__,
        "jax": jax.__version__,
        "finished": datetime.datetime.now().astimezone().isoformat(" ", "seconds"),
    }
