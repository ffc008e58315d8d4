"""Taking the seeds of a problem from their directories, through the loop, to their results."""

import contextlib
import dataclasses
import functools
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import jax

from ..agent import Agent, Spec
from ..config import override
from ..config.settings import SEEDS, SETTINGS
from ..devices import hosts, parallel
from ..errors import EmpjaxError
from ..storage import snapshots
from ..storage.directory import OtherRunError, RunDirectory
from ..storage.files import PathLike
from ..storage.saver import Saver
from ..storage.snapshots import Snapshot, Stored
from ..types import Json, Line, PyTree
from . import curve, loop, result
from .experience import Experience
from .problem import Problem
from .program import Trainer
from .result import Run
from .rounds import ModelTrainer

Callback = Callable[[Line], object]
log = logging.getLogger("empjax")


def run_one(
    problem: Problem, workdir: PathLike | None, fresh: bool, callback: Callback | None
) -> Run:
    """Does the work of `empjax.train`."""
    folders = {problem.config.seed: None if workdir is None else RunDirectory(workdir)}
    with contextlib.closing(problem):
        (run,) = _run(problem, folders, fresh, lambda _, line: callback and callback(line)).values()
    if isinstance(run, OtherRunError):
        raise OtherRunError(f"{run}\nWith --fresh, or fresh=True, that run is moved aside for you.")
    if isinstance(run, Exception):
        raise run
    return run


def run_several(
    problem: Problem, count: int, workdir: PathLike | None, fresh: bool, callback: Callback | None
) -> dict[int, Run | Exception]:
    """Does the work of `empjax.train_seeds`."""
    first, count = problem.config.seed, SEEDS.checked("seeds", count)
    SETTINGS["seed"][1].checked("The last seed", first + count - 1)
    if workdir is not None and RunDirectory(workdir).has("agent.json"):
        raise EmpjaxError(f"{workdir} holds a single run. Give the seeds another workdir.")
    folders = {
        seed: None if workdir is None else RunDirectory(Path(workdir, f"seed-{seed}"))
        for seed in range(first, first + count)
    }
    with contextlib.closing(problem):
        return _run(
            problem,
            folders,
            fresh,
            lambda seed, line: callback and callback(line | {"seed": seed}),
        )


class _Trainers:
    """Builds a trainer when one is first needed. A finished run needs none."""

    def __init__(self, problem: Problem, seeds: int):
        self.problem, self.plan = (
            problem,
            parallel.plan(1 if problem.config.model.enabled else seeds),
        )
        self._built: dict[PyTree, Trainer] = {}

    def for_agents_like(self, blank: Agent) -> Trainer:
        # Seeds that an earlier release began may have another form, and then train apart.
        if (structure := jax.tree.structure(blank)) not in self._built:
            self._built[structure] = Trainer(self.problem, blank, self.plan)
        return self._built[structure]


def _run(
    problem: Problem,
    folders: Mapping[int, RunDirectory | None],
    fresh: bool,
    report: Callable[[int, Line], object],
) -> dict[int, Run | Exception]:
    """Trains each seed of `folders`. One that fails gives its error, and the others go on."""
    began, trainers, waiting = time.perf_counter(), _Trainers(problem, len(folders)), list(folders)
    new = hosts.on_first(lambda: fresh or not all(x and x.holds_a_run() for x in folders.values()))
    if new and not problem.config.model.enabled:  # A model's real steps need a directory first.
        # Measuring and tracing now find any fault before a file is written.
        trainers.for_agents_like(problem.blank_agent(problem.statistics))
    ended: dict[int, Run | Exception] = {}
    while waiting:
        with contextlib.ExitStack() as stack:
            cohort: dict[int, _Seed] = {}
            while waiting and len(cohort) < trainers.plan.size:
                seed, held = waiting.pop(0), stack.enter_context(contextlib.ExitStack())
                try:
                    opened = _Seed(trainers, seed, folders[seed], fresh, held)
                except (EmpjaxError, OSError) as error:
                    ended[seed] = error
                    continue
                if opened.start.iteration == problem.config.iterations:
                    ended[seed] = opened.finish(opened.start)
                    held.close()
                else:
                    cohort[seed] = opened
            for trainer in dict.fromkeys(opened.trainer for opened in cohort.values()):
                starts = {seed: x.start for seed, x in cohort.items() if x.trainer is trainer}
                for seed, event in loop.train(trainer, starts, began):
                    if isinstance(event, Exception):
                        ended[seed] = event
                        continue
                    cohort[seed].keep(event)
                    report(seed, dict(event.line))
                    if event.iteration == problem.config.iterations:
                        ended[seed] = cohort[seed].finish(event)
                began = time.perf_counter()
    return {seed: ended[seed] for seed in folders}


class _Seed:
    """One seed and its directory, which stays locked until `stack` closes."""

    def __init__(
        self,
        trainers: _Trainers,
        seed: int,
        folder: RunDirectory | None,
        fresh: bool,
        stack: contextlib.ExitStack,
    ):
        self.trainers, self.problem = trainers, trainers.problem
        self.seed, self.folder = seed, folder
        self.config, self.saver = override(self.problem.config, {"seed": seed}), None
        spec, stored, self.result = self.problem.spec, None, None
        if folder:
            spec, stored, self.result = hosts.on_first(lambda: self._open(folder, fresh, stack))
            self.saver = stack.enter_context(Saver(folder)) if hosts.is_first() else None
        # A run that has begun keeps the spec and the statistics that it stored.
        spec = dataclasses.replace(spec, own_encoder=self.problem.spec.own_encoder)
        modelled = self.config.model.enabled
        self.experience = Experience(self.problem, seed, folder) if modelled else None
        statistics = (stored.agent(spec) if stored else self.experience or self.problem).statistics
        self.blank = self.problem.blank_agent(statistics, spec)
        if not stored:
            self.start = self.untrained
        elif self.result and stored.iteration == self.config.iterations:
            log.info("This run had already finished, at %s.", self.result.get("finished"))
            self.start = Snapshot(stored.agent(spec), None, stored.metrics, len(stored.metrics))
        else:
            self.start, self.result = self._resume(stored), None

    @functools.cached_property
    def trainer(self) -> Trainer:
        if self.experience:
            return ModelTrainer(self.experience, self.blank)
        return self.trainers.for_agents_like(self.blank)

    @functools.cached_property
    def untrained(self) -> Snapshot:
        return self.trainer.untrained(self.seed, self.blank)

    def keep(self, snapshot: Snapshot) -> None:
        if self.saver:
            self.saver.keep(snapshot)

    def finish(self, snapshot: Snapshot) -> Run:
        """Returns the run. One that has just ended is probed and, given a directory, drawn."""
        if not self.result:
            untrained = self.untrained.agent if self.folder else None
            self.result, traces = result.conclude(self.problem, self.seed, snapshot, untrained)
            if self.saver and self.folder:
                scene = self.problem.evaluation_task, snapshot.agent
                if not self.problem.has_world:
                    scene = self.trainer.in_model(snapshot[:2]) or scene
                result.draw(self.folder, *scene, snapshot, self.result, traces)
                self.saver.flush()
                self.folder.write("result.json", self.result)
        agent, path = result.detached(snapshot.agent), self.folder.path if self.folder else None
        task = self.problem.evaluation_task if self.problem.has_world else None
        return Run(agent, snapshot.metrics, self.result, self.config, path, task)

    def _open(
        self, folder: RunDirectory, fresh: bool, stack: contextlib.ExitStack
    ) -> tuple[Spec, Stored | None, Json | None]:
        spec, identity = self.problem.spec.to_json(), self.problem.identity
        stack.enter_context(folder.claim(self.config, spec, identity, fresh))
        stored = snapshots.rewind(folder)
        found = folder.read("result.json") if folder.has("result.json") else None
        return snapshots.load_spec(folder), stored, found

    def _resume(self, stored: Stored) -> Snapshot:
        if stored.iteration < self.config.iterations:
            log.info("Resuming seed %d from iteration %d.", self.seed, stored.iteration)
        learner, metrics = stored.learner(self.trainer.shapes[1]), stored.metrics
        if stored.predates_format_4:  # Its first point had a shorter fit than the last will.
            score = curve.score_at(self.problem, self.seed, 0, self.untrained.agent)
            metrics[0] |= {"eval_nats": score.nats, "eval_stderr": score.stderr}
            if self.saver and self.folder:
                self.folder.write_metrics(metrics)
        agent = stored.agent(self.blank.spec).replace(posterior=None)
        agent = jax.tree.map(lambda x, y: x.astype(y.dtype), agent, self.trainer.shapes[0])
        agent = agent.replace(posterior=stored.items["posterior"])
        return Snapshot(agent, learner, metrics, len(metrics))
