"""`Snapshot`, and how one is written to a run directory and read back."""

from typing import NamedTuple

import jax
import numpy as np
from flax import serialization

from ..agent import Agent, Spec
from ..errors import EmpjaxError
from ..types import LearnerState, Line
from . import checkpoints, migrations
from .directory import RunDirectory


class Snapshot(NamedTuple):
    """A run between two chunks of iterations: all that is needed to go on.

    A run's snapshots share one growing list of `lines`, of which the first `length` are this one's.
    """

    agent: Agent
    learner: LearnerState
    lines: list[Line]
    length: int

    @property
    def metrics(self) -> list[Line]:
        return self.lines[: self.length]

    @property
    def line(self) -> Line:
        return self.lines[self.length - 1]

    @property
    def iteration(self) -> int:
        return self.line["iteration"] if self.length else 0


class Stored(NamedTuple):
    """What a checkpoint holds, before it is fitted to a spec and a method."""

    items: checkpoints.Items
    metrics: list[Line]

    @property
    def iteration(self) -> int:
        return self.metrics[-1]["iteration"]

    @property
    def predates_format_4(self) -> bool:
        return "words" in self.items["learner"]

    def agent(self, spec: Spec) -> Agent:
        return Agent(spec, **self.items["agent"], posterior=self.items["posterior"])

    def learner(self, template: LearnerState) -> LearnerState:
        """Returns the learner, in the containers, shapes and types of `template`."""
        if self.predates_format_4:
            return migrations.learner_from_words(template, self.items["learner"]["words"])
        try:
            found = serialization.from_bytes(template, self.items["learner"]["msgpack"].tobytes())
            return jax.tree.map(_fitted, template, found)
        except ValueError as error:
            raise EmpjaxError(
                f"The saved learner does not fit this run's method ({error}). Resume it with the "
                "code that started it, or start a new run from its agent with init_from."
            ) from None


def save(folder: RunDirectory, snapshot: Snapshot, read_back: bool) -> None:
    """Writes a checkpoint. With `read_back`, raises if it does not then read as it was written."""
    agent, learner = jax.device_get((snapshot.agent, snapshot.learner))
    items = {
        "agent": {"params": agent.params, "statistics": agent.statistics},
        # One item, since the learner has hundreds of arrays and orbax's time goes by their number.
        "learner": {"msgpack": np.frombuffer(serialization.to_bytes(learner), np.uint8)},
        "posterior": agent.posterior,
    }
    folder.upgrade()
    checkpoints.save(folder.checkpoints, snapshot.iteration, items, snapshot.metrics)
    if read_back:
        found, _ = checkpoints.restore(folder.checkpoints, tuple(items))
        if not jax.tree.all(jax.tree.map(np.array_equal, items, found)):
            raise OSError(f"The checkpoint in {folder.checkpoints} does not read back as written")


def load_spec(folder: RunDirectory) -> Spec:
    try:
        return Spec.from_json(folder.description()["agent"])
    except (KeyError, TypeError) as error:
        raise EmpjaxError(
            f"{folder.path / 'agent.json'} is damaged ({error}). Put back a copy."
        ) from None


def load_agent(folder: RunDirectory) -> tuple[Agent, int]:
    """Returns the agent in the newest intact checkpoint, and its iteration."""
    spec = load_spec(folder)
    stored = Stored(*checkpoints.restore(folder.checkpoints, ("agent", "posterior")))
    return stored.agent(spec), stored.iteration


def rewind(folder: RunDirectory) -> Stored | None:
    """Winds the files back to the newest intact checkpoint, if any, and returns what it holds."""
    if not checkpoints.iterations(folder.checkpoints):
        if folder.has("result.json"):
            raise EmpjaxError(
                f"{folder.path} has a result but no checkpoints. Put back a copy, or move that "
                "run aside."
            )
        folder.write_metrics([])
        return None
    stored = Stored(*checkpoints.restore(folder.checkpoints, ("agent", "posterior", "learner")))
    checkpoints.set_aside_after(folder.checkpoints, stored.iteration)
    folder.write_metrics(stored.metrics)
    return stored


def _fitted(wanted: jax.ShapeDtypeStruct, found: np.ndarray) -> np.ndarray:
    if found.shape != wanted.shape:
        raise ValueError(f"an array has shape {found.shape}, not {wanted.shape}")
    return found.astype(wanted.dtype)
