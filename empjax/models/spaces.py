"""The spaces of logged data: taking them from the data, or holding the data to a world's."""

import dataclasses
import math

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from ..config.settings import NO_WORLD
from ..envs.actions import Actions
from ..envs.observations import Observations, Part, by_name
from ..envs.task import Simulator, Task
from ..errors import EmpjaxError
from ..types import EnvParams, Key, Observation, PyTree, Space
from .log import Log

FEWEST_EPISODES, MOST_ACTIONS = 16, 2**16


@dataclasses.dataclass(frozen=True, eq=False)
class NoWorld(Simulator):
    """Stands where an environment would. It has the spaces of `log`, and no dynamics."""

    log: Log
    name = NO_WORLD

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, None]:
        return jax.tree.map(jnp.asarray, self.log.at(0)), None

    def step(self, key: Key, state: None, action: jax.Array, params: EnvParams) -> PyTree:
        raise EmpjaxError("This run has data and no environment. Pass one too, as env=.")

    def action_space(self, params: EnvParams) -> Space:
        """One integer is a choice among actions. Anything else is a box around the logged ones."""
        taken = self.log.actions[~self.log.last]
        if taken.dtype.kind == "f" or taken[0].size > 1 or taken.min() < 0:
            kind = np.float32 if taken.dtype.kind == "f" else np.int32
            low, high = (np.asarray(x, kind) for x in (taken.min(0), taken.max(0)))
            return gymnasium.spaces.Box(low, high, dtype=kind)  # type: ignore[arg-type]
        if taken.max() >= MOST_ACTIONS:
            raise EmpjaxError(
                f"`actions` holds integers up to {taken.max():,}, which is too many discrete "
                "actions. If they are amounts, save them as floats."
            )
        return gymnasium.spaces.Discrete(int(taken.max()) + 1)


def require_enough(log: Log, steps: int) -> None:
    """Checks that the data holds several episodes of `steps`, or long ones that add up to them."""
    lengths = log.times()[1][np.roll(log.last, 1)]
    if lengths.max() < steps:
        raise EmpjaxError(
            f"The longest episode in the data has {lengths.max()} steps, and a history and a skill "
            f"take {steps}. Lower world.history_steps or world.skill_steps, or check `terminals`."
        )
    if (count := (lengths // steps).sum()) < FEWEST_EPISODES:
        raise EmpjaxError(
            f"The data has too few episodes: {count} of {steps} steps, counting each such stretch "
            f"of a longer one. A model needs at least {FEWEST_EPISODES}, so log more."
        )


def conformed(log: Log, task: Task, observations: Observations, actions: Actions) -> Log:
    """Returns `log` in the shapes and types of `task`, which has these spaces."""
    parts = {part.name: _part_like(log, task, part) for part in observations.parts}
    taken = log.actions
    if taken[0].size != math.prod(actions.shape):
        raise EmpjaxError(
            f"The data has actions of shape {taken.shape[1:]}, and {task.name} takes "
            f"{actions.shape}. Give the world that the data came from, or none."
        )
    if actions.discrete and not np.isin(taken, np.arange(actions.size)).all():
        raise EmpjaxError(
            f"{task.name} takes the actions 0 to {actions.size - 1}, and the data has others. "
            "Give the world that the data came from, or none."
        )
    taken = taken.reshape(-1, *actions.shape).astype(np.int32 if actions.discrete else np.float32)
    return log._replace(observations=parts, actions=taken)


def _part_like(log: Log, task: Task, part: Part) -> np.ndarray:
    def sides(shape: tuple[int, ...]) -> list[int]:
        return [side for side in shape if side > 1]

    values = log.observations.get(part.name)
    if values is None or sides(values.shape[1:]) != sides(part.shape):
        found = {name: x.shape[1:] for name, x in log.observations.items()}
        raise EmpjaxError(
            f"The data has observations of shape {found.get('', found)}, and {task.name} has "
            f"{task.observations().shapes}. Give the world that the data came from, or none."
        )
    values = values.reshape(-1, *part.shape)
    if part.image and not part.integer and values.dtype.kind != "f":
        with task.simulator.running():
            example = by_name(jax.jit(Task.start)(task, jax.random.key(0)).observation)[part.name]
        # A world's pixels in [0, 1] are usually logged as bytes.
        return values / np.float32(255 if example.max() <= 1 < values.max() else 1)
    return values
