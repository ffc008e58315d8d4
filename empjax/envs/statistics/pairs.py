"""Pairs of episodes that differ in one way, so that their difference shows that way's effect."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from ...devices import parallel
from ...errors import EmpjaxError
from ...types import Key
from .. import checks
from ..actions import Actions
from ..episodes import Episodes, play_plan
from ..observations import Observations
from ..task import Task

FEWEST_PAIRS, MOST_PAIRS = 64, 4096
USUAL_VALUES, MOST_VALUES, MOST_STEPS = 2**23, 2**26, 2**18
MOST_STEPS_ON_HOST = 2**14


class Pairs(NamedTuple):
    """Pairs of episodes in which the simulator gave no NaN.

    Attributes:
        values: (pairs, 2, 1 + steps, entries), the flat observations from the reset on.
        live: (pairs, 2, steps), whether the episode was still going before each step.
        kept: (pairs,), the index of each in the plans that were played.
    """

    values: np.ndarray
    live: np.ndarray
    kept: np.ndarray


@dataclasses.dataclass(frozen=True)
class Player:
    """Plays planned actions in each of `tasks`, which have the same spaces and history."""

    tasks: Sequence[Task]
    actions: Actions
    observations: Observations
    random: np.random.Generator = dataclasses.field(
        default_factory=lambda: np.random.default_rng(0)
    )

    @property
    def history_steps(self) -> int:
        return self.tasks[0].history_steps

    def count(self, steps: int) -> int:
        """Returns how many pairs to play. Each discrete action is owed several, memory allowing."""
        steps = 2 * (1 + self.history_steps + steps)
        values = steps * self.observations.size
        most_steps = MOST_STEPS_ON_HOST if self.tasks[0].abilities.host_batch else MOST_STEPS
        usual = min(USUAL_VALUES // values, most_steps // steps)
        owed = min(8 * self.actions.size * self.actions.discrete, MOST_VALUES // values)
        return int(np.clip(max(usual, owed), FEWEST_PAIRS, MOST_PAIRS))

    def deal(self, *shape: int) -> np.ndarray:
        """Returns random actions. Every discrete action comes once before any comes again."""
        count, actions = int(np.prod(shape)), self.actions
        if actions.discrete:
            decks = np.tile(np.arange(actions.size, dtype=np.int32), (-(-count // actions.size), 1))
            return self.random.permuted(decks, axis=1).ravel()[:count].reshape(shape)
        dealt = self.random.uniform(actions.low, actions.high, (count, actions.size))
        dealt = np.round(dealt) if actions.integer else dealt
        return dealt.astype(np.float32).reshape(*shape, *actions.shape)

    def play(
        self, plans: np.ndarray, same_start: bool = True, same_noise: bool = True, together: int = 1
    ) -> Pairs:
        """Plays `plans`, (pairs, 2, steps, …). A pair shares its start and its noise, or not.

        Each run of `together` pairs has the same starts and noise as its first.
        """
        pair, side = np.indices(plans.shape[:2]).reshape(2, -1)
        pair //= together
        seeds = np.stack([pair + len(plans) * side * (not x) for x in (same_start, same_noise)], 1)
        found = [
            self._play(task, seeds, plans.reshape(-1, *plans.shape[2:])) for task in self.tasks
        ]
        values, live, failed = (
            np.concatenate(x).reshape(-1, 2, *x[0].shape[1:]) for x in zip(*found, strict=True)
        )
        kept = np.flatnonzero(~failed.any(1))
        if len(kept) < len(failed):
            values, live = values[kept], live[kept]
        if not live[:, :, self.history_steps].any():
            raise EmpjaxError(
                f"Every episode of {self.tasks[0].name} ends within the history's "
                f"{self.history_steps} steps, so no skill would start. Lower world.history_steps, "
                "or raise max_steps_in_episode."
            )
        return Pairs(values, live, kept % len(plans))

    def _play(self, task: Task, seeds: np.ndarray, plans: np.ndarray) -> list[np.ndarray]:
        program = _program(self.actions, self.observations)
        with checks.tracing(task.name), task.simulator.running():
            values, live, failed = jax.device_get(program(task, seeds, plans))
        # Plans can be longer than a skill, and what happens after its end does not matter.
        within = failed & (live.sum(1) <= task.episode_steps)
        if checks.too_many_failures(within.sum(), len(within)):
            raw = jax.device_get(program(task.replace(checked=False), seeds, plans)[0])
            step, entry = np.argwhere(~np.isfinite(raw).all(0))[0]
            first = f"entry {self.observations.names()[entry]}, "
            first += f"at step {step}" if step else "at the reset"
            raise checks.common_failures(task, within.mean(), f"under random actions ({first})")
        return [values, live, within]


@functools.lru_cache(maxsize=8)
def _program(actions: Actions, observations: Observations) -> parallel.Program:
    def one(task: Task, item: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, ...]:
        keys: list[Key] = [jax.random.fold_in(jax.random.key(n), item[0][n]) for n in (0, 1)]
        episode: Episodes = play_plan(keys[0], keys[1], task, actions, item[1])
        return jax.vmap(observations.flatten)(episode.from_reset()), episode.live, episode.failed

    def play(task: Task, seeds: jax.Array, plans: jax.Array) -> tuple[jax.Array, ...]:
        return parallel.sharded_map(functools.partial(one, task), (seeds, plans), task.chunk(256))

    return parallel.jit(play, once=True)
