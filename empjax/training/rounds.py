"""Training inside a learned model. Between stretches of iterations, the model gets more data."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from ..agent import Agent
from ..devices import parallel
from ..envs.task import Task
from ..models import fit, latent
from ..models.log import Log
from ..models.support import Support
from ..models.world import InModel, LearnedWorld, Model, Starts, WorldParams
from ..storage.snapshots import Snapshot
from ..types import LearnerState, Line
from . import seeds
from .experience import Experience
from .program import State, Trainer, first_agent

LAST_ROUND = 0.6  # The share of training after which the last round is played.
LONGEST_WINDOW, MOST_STARTS = 32, 2**14


class ModelLearner(NamedTuple):
    inner: LearnerState  # The method's own.
    model: Model
    rounds: np.ndarray
    real_steps: np.ndarray
    log_likelihood: np.ndarray


class ModelTrainer(Trainer):
    """Trains the one seed of `experience`. Every round uses the same compiled programs."""

    def __init__(self, experience: Experience, blank: Agent):
        problem, self.experience, self.logs = experience.problem, experience, list[Log]()
        real, settings, data = problem.task, problem.config.model, problem.data
        # A history of zero actions need not be predicted, if it has one length: real ones serve.
        replays = real.history == "zero" and (not data or _only_watches(data, real))
        replays &= real.fewest_history_steps is None
        self.world = LearnedWorld(
            blank.spec.embedded().observations,
            blank.spec.actions,
            real.history_steps,
            real.history_steps * replays,
            real.history_steps + min(real.skill_steps, LONGEST_WINDOW),
            settings.width,
            bool(data) or not real.abilities.endless,
            real.abilities.scales,
        )
        episodes = settings.real_steps // real.episode_steps
        self.rows = len(data.last) if data else episodes * (real.episode_steps + 1)
        self.places = min(self.rows if data else episodes, MOST_STARTS)
        shares = LAST_ROUND * np.linspace(0, 1, experience.rounds) ** 2
        self.due = (shares * problem.config.iterations).astype(int)  # Each round's iteration.
        self.first: State | None = None
        self.served = 0  # The rounds that the task's parameters are from.

        method = InModel(problem.method, settings=problem.method.settings)
        task = real.replace(simulator=self.world, params=self._blank_params(blank))
        super().__init__(problem, latent.inside(blank), parallel.plan(1), (method, task))
        self.shapes = (
            jax.eval_shape(first_agent, blank, np.uint32(0)),
            self._learner(self.shapes[1], task.params.model),
        )

    def untrained(self, seed: int, blank: Agent) -> Snapshot:
        start = super().untrained(seed, latent.inside(blank))
        agent = start.agent
        if blank.spec.observations.images:
            agent = parallel.jit_locally(first_agent)(blank, np.uint32(seed))
        keys = jax.random.split(seeds.model_key(seed, -1), self.problem.config.model.members)
        weights = parallel.jit_locally(jax.vmap(self.world.first_weights))(keys)
        model = self.shared[1].params.model._replace(weights=weights)
        agent, learner = jax.device_get((agent, self._learner(start.learner, model)))
        return Snapshot(agent, learner, [], 0)

    def advance(
        self, runs: Sequence[tuple[int, Snapshot, int]]
    ) -> list[tuple[State, dict[str, float]]]:
        ((seed, start, end),) = runs
        (agent, learner), sums = start[:2], collections.Counter[str]()
        stops = sorted({start.iteration, end, *(x for x in self.due if start.iteration < x < end)})
        for first, last in zip(stops, stops[1:], strict=False):
            agent, learner = self._prepared((agent.replace(posterior=None), learner), first)
            ((state, found),) = self.run(
                [(seed, (latent.inside(agent), learner.inner), first, last)]
            )
            agent, learner = latent.outside(state[0], agent), learner._replace(inner=state[1])
            sums.update(found)
        return [((agent, learner), dict(sums))]

    def progress(self, iteration: int, state: State) -> Line:
        real, imagined = int(state[1].real_steps), super().progress(iteration, state)["env_steps"]
        line: Line = {"env_steps": real, "real_steps": real, "model_steps": imagined}
        return line | ({"model_log_likelihood": float(state[1].log_likelihood)} if real else {})

    def in_model(self, state: State) -> tuple[Task, Agent]:
        agent, _ = self._prepared((state[0].replace(posterior=None), state[1]), 0)
        return self.shared[1], latent.inside(agent)

    def _prepared(self, state: State, iteration: int) -> State:
        """Plays and fits the rounds that are due by `iteration`, and gives the task their model."""
        if not state[1].rounds:
            self.first = state = self.first or self._round(*state)
        while state[1].rounds < np.sum(self.due <= iteration):
            state = self._round(*state)
        agent, learner = state
        if self.served != learner.rounds:
            table = self._table(agent, learner.model, int(learner.rounds))
            support = Support.of(table.vectors) if self.problem.data else None
            params = WorldParams(learner.model, self._starts(table), support)
            self.shared = self.shared[0], self.shared[1].replace(params=params)
            self.served = int(learner.rounds)
        return state

    def _round(self, agent: Agent, learner: ModelLearner) -> State:
        experience, settings = self.experience, self.problem.config.model
        index, model = int(learner.rounds), learner.model
        log, steps = experience.played(index, agent) if index else experience.first
        if not index and model.axes and not self.problem.init_from:
            agent = latent.with_fitted_embedders(seeds.model_key(experience.seed, -2), agent, log)
        self._load(agent, index)
        self.logs[index:] = [log := latent.embedded(agent, log)]
        if not index:
            axes = {name: latent.principal_axes(log.observations[name]) for name in model.axes}
            model = model._replace(axes=axes)
        table = self._table(agent, model, index + 1)
        scales = model.scales if index else model.scales.measured(table.vectors, table.left == 0)
        model = model._replace(scales=scales.extended(table.vectors, table.left == 0))
        random = np.random.default_rng([experience.seed, index])
        budget = settings.fit_steps // experience.rounds + 1, settings.rate
        weights, likelihood = fit.fit(random, self.world, model, table, self.rows, *budget)
        counts = np.int32(index + 1), np.int32(learner.real_steps + steps), np.float32(likelihood)
        return agent, ModelLearner(
            learner.inner, model._replace(weights=weights), *map(np.array, counts)
        )

    def _load(self, agent: Agent, rounds: int) -> None:
        """Reads the rounds that were played before this run resumed."""
        for index in range(len(self.logs), rounds):
            self.logs.append(latent.embedded(agent, self.experience.again(index)))

    def _table(self, agent: Agent, model: Model, rounds: int) -> fit.Table:
        self._load(agent, rounds)
        log = Log.joined(self.logs[:rounds])
        return fit.Table.of(log, latent.vectors_of(log, self.world.observations, model.axes))

    def _starts(self, table: fit.Table) -> Starts:
        """Episodes start at real resets. With logged data and no history, they start anywhere."""
        rows = np.flatnonzero((table.times == 0) & (table.left > self.world.replayed))
        if self.problem.data and not self.world.history_steps:
            rows = table.window_starts(self.world.window, from_the_reset=False)
        fit.require_starts(rows, self.world)
        count = np.array(min(len(rows), self.places), np.int32)
        rows = np.resize(np.random.default_rng(0).permutation(rows), self.places)
        vectors = table.vectors[rows[:, None] + np.arange(self.world.replayed + 1)]
        return Starts(vectors, table.times[rows], count)

    def _blank_params(self, blank: Agent) -> WorldParams:
        """Returns zeros, with which the loop can compile while the first model is fitted."""
        world, scales = self.world, self.world.blank_scales()
        members, entries = self.experience.problem.config.model.members, len(scales.step)
        shapes = jax.eval_shape(world.first_weights, jax.random.key(0))
        weights = jax.tree.map(lambda x: np.zeros((members, *x.shape), x.dtype), shapes)
        size = len(blank.spec.embedder().labels())
        axes = {
            x.name: np.zeros((size, size + 1), np.float32) for x in blank.spec.observations.images
        }
        vectors = np.zeros((self.places, world.replayed + 1, entries), np.float32)
        starts = Starts(vectors, np.zeros(self.places, np.int32), np.ones((), np.int32))
        support = Support.of(vectors[:1, 0]) if self.experience.problem.data else None
        return WorldParams(Model(weights, scales, axes), starts, support)

    @staticmethod
    def _learner(inner: LearnerState, model: Model) -> ModelLearner:
        return ModelLearner(
            inner, model, *(np.zeros((), x) for x in (np.int32, np.int32, np.float32))
        )


def _only_watches(data: Log, task: Task) -> bool:
    """Returns whether the logged actions of the history's steps are those of a "zero" history."""
    watching = (data.times()[0] < task.history_steps) & ~data.last
    return bool((data.actions[watching] == np.asarray(task.actions().zero())).all())
