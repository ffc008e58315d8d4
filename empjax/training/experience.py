"""The real episodes behind one seed's model: the user's data, or rounds that the run collects."""

import functools
import io

import jax
import numpy as np

from ..agent import Agent
from ..devices import hosts, parallel
from ..envs import statistics
from ..envs.statistics import Statistics
from ..errors import EmpjaxError
from ..models import collect, files
from ..models.log import Log
from ..storage.directory import RunDirectory
from . import seeds
from .problem import Problem

MOST_VALUES, MOST_EPISODES = 2**23, 4096  # That the statistics are taken from.
_CHOICE = ("left_out", "outcome", "resolution")
_UNITS = ("outcome_centre", "outcome_scale", "start_entries", "start_weights")


class Experience:
    """Each round is saved as soon as it is played, so a resumed run takes no real step again."""

    def __init__(self, problem: Problem, seed: int, folder: RunDirectory | None):
        self.problem, self.seed, self.folder = problem, seed, folder
        self.rounds = 1 if problem.data else problem.config.model.rounds

    @functools.cached_property
    def first(self) -> tuple[Log, int]:
        """The data or else the round of random actions, and its real steps."""
        data = self.problem.data
        return (data, data.steps) if data else self.played(0, None)

    def played(self, index: int, agent: Agent | None) -> tuple[Log, int]:
        """Returns the episodes of a round and their steps. `agent` plays any that are not saved."""
        if saved := self.saved(index):
            return saved
        key, most = seeds.model_key(self.seed, index), self.problem.config.model.real_steps
        log, steps = collect.collect(key, self.problem.task, agent, most // self.rounds)
        if self.folder and hosts.is_first():
            files.write(file := io.BytesIO(), log, real_steps=steps)
            self.folder.write_bytes(_name(index), file.getvalue())
        return log, steps

    def again(self, index: int) -> Log:
        """Returns the episodes of a round that a checkpoint has learned from."""
        if not (saved := self.first if self.problem.data else self.saved(index)):
            raise EmpjaxError(f"This run's {_name(index)} is missing. Put back a copy.")
        return saved[0]

    def saved(self, index: int) -> tuple[Log, int] | None:
        def read() -> tuple[Log, int] | None:
            if not (self.folder and self.folder.has(_name(index))):
                return None
            log = files.read(path := self.folder.path / _name(index))
            with np.load(path) as file:
                return log, int(file["real_steps"])

        return hosts.on_first(read)

    @functools.cached_property
    def statistics(self) -> Statistics:
        """Those of a new agent. It learns only from counted steps, and the score has its own."""
        problem, world, score = (
            self.problem,
            self.problem.config.world,
            self.problem.config.evaluation,
        )
        if problem.task.abilities.scales:
            return problem.statistics
        spec, inherited = problem.spec, problem.init_from.statistics if problem.init_from else {}
        measured = functools.partial(statistics.from_episodes, *self._sample(), spec.observations)
        found = measured(world.outcome, world.resolution, spec.skills.size if spec.aims else None)
        found |= {name: inherited[name] for name in ("centre", "scale", "map") if name in inherited}
        if problem.has_world:  # So the score means the same with a model as without one.
            scored = statistics.for_score(problem.measured(found))
        else:
            scored = measured(
                score.outcome or world.outcome, score.resolution or world.resolution, None
            )
            statistics.tell(statistics.report(scored, spec.observations, world.outcome))
        names = _CHOICE + (() if spec.aims else _UNITS)  # The units of one that aims change.
        return found | {f"score_{name}": scored[name] for name in names if name in scored}

    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the flat observations and the actions of stretches of an episode's length."""
        log, spec, steps = self.first[0], self.problem.spec, self.problem.task.episode_steps
        times, left = log.times()
        starts = np.flatnonzero((times % steps == 0) & (left > 0))
        count = np.clip(MOST_VALUES // (steps * spec.observations.size), 64, MOST_EPISODES)
        starts = np.random.default_rng(0).permutation(starts)[:count, None]
        rows = starts + np.minimum(np.arange(steps + 1), left[starts])
        taken = log.actions[np.minimum(rows[:, :-1], rows[:, -1:] - 1)]

        def flat(seen: jax.Array, taken: jax.Array) -> tuple[jax.Array, jax.Array]:
            observations, actions = spec.observations, spec.actions
            return jax.vmap(observations.flatten)(seen), jax.vmap(actions.to_features)(taken)

        return jax.device_get(parallel.jit_locally(jax.vmap(flat))(log.at(rows), taken))


def _name(index: int) -> str:
    return f"episodes/round-{index}.npz"
