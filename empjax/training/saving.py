"""Between the loop's snapshots and a run directory."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from flax import serialization

from ..agent import Agent, Spec
from ..errors import EmpjaxError
from ..storage import checkpoints, migrations
from ..storage.directory import RunDirectory
from .loop import Snapshot, Trainer

SAVE_EVERY_SECONDS = 60


def load_agent(folder: RunDirectory) -> tuple[Agent, int]:
    """Returns the newest whole agent, and its iteration."""
    try:
        spec = Spec.from_json(folder.description()["agent"])
    except (KeyError, TypeError) as error:
        raise EmpjaxError(
            f"{folder.path / 'agent.json'} is damaged ({error}). Put back a copy."
        ) from None
    items, metrics = checkpoints.restore(folder.checkpoints, ("agent", "posterior"))
    return _agent(spec, items), metrics[-1]["iteration"]


def rewind(folder: RunDirectory) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """Winds the files back to the newest whole checkpoint, if any, and returns what it holds."""
    if not checkpoints.iterations(folder.checkpoints):
        if folder.has("result.json"):
            raise EmpjaxError(
                f"{folder.path} has a result but no checkpoints. Start anew with --fresh."
            )
        folder.write_metrics([])
        return None
    items, metrics = checkpoints.restore(folder.checkpoints, ("agent", "posterior", "learner"))
    checkpoints.set_aside_after(folder.checkpoints, metrics[-1]["iteration"])
    folder.write_metrics(metrics)
    return items, metrics


def assemble(trainer: Trainer, items: dict[str, Any], metrics: list[dict[str, Any]]) -> Snapshot:
    """Returns the snapshot that a checkpoint was saved from."""
    agent = _agent(trainer.problem.spec, items)
    return Snapshot(agent, _learner(trainer.shapes[1], items["learner"]), metrics, len(metrics))


def _learner(template: Any, item: dict[str, np.ndarray]) -> Any:
    if "words" in item:
        return migrations.learner_from_words(template, item["words"])

    def fitted(wanted: jax.ShapeDtypeStruct, found: np.ndarray) -> np.ndarray:
        if found.shape != wanted.shape:
            raise ValueError(f"an array has shape {found.shape}, not {wanted.shape}")
        return found.astype(wanted.dtype)

    try:
        learner = serialization.from_bytes(template, item["msgpack"].tobytes())
        return jax.tree.map(fitted, template, learner)
    except ValueError as error:
        raise EmpjaxError(
            f"The saved learner does not fit this run's method ({error}). Resume it with the code "
            "that started it, or start a new run from its agent with init_from."
        ) from None


class Saver:
    """Writes each snapshot's line, and saves at each point of the curve and once a minute.

    However its `with` block ends, by Ctrl-C or by an error, the last snapshot is saved.
    """

    def __init__(self, folder: RunDirectory, resumed: Snapshot | None):
        self.folder, self.resumed, self.latest, self.saved = folder, resumed, resumed, resumed
        self.saved_at = time.monotonic()
        # Python delivers Ctrl-C to the main thread only, so it cannot cut a save short.
        self.pool = ThreadPoolExecutor(1)
        self.pending: Future[None] = self.pool.submit(lambda: None)

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *error: Any) -> None:
        with self.pool:
            self.flush()

    def keep(self, snapshot: Snapshot) -> None:
        self.latest = snapshot
        self.folder.append_metrics(snapshot.line)
        if "eval_nats" in snapshot.line or time.monotonic() > self.saved_at + SAVE_EVERY_SECONDS:
            self._start(snapshot)

    def flush(self) -> None:
        """Returns once the last snapshot is on the disk."""
        if self.latest and self.latest is not self.saved:
            self._start(self.latest)
        self.pending.result()

    def _start(self, snapshot: Snapshot) -> None:
        self.pending.result()
        self.pending = self.pool.submit(_save, self.folder, snapshot, self.saved is self.resumed)
        self.saved, self.saved_at = snapshot, time.monotonic()


def _save(folder: RunDirectory, snapshot: Snapshot, read_back: bool) -> None:
    agent, learner = jax.device_get((snapshot.agent, snapshot.learner))
    items = {
        "agent": {"params": agent.params, "statistics": agent.statistics},
        # One item, since the learner has hundreds of arrays and orbax's time goes by their number.
        "learner": {"msgpack": np.frombuffer(serialization.to_bytes(learner), np.uint8)},
        "posterior": agent.posterior,
    }
    folder.upgrade()
    checkpoints.save(folder.checkpoints, snapshot.iteration, items, snapshot.metrics)
    if read_back:  # A run that could never be opened should stop now, and not after training.
        found, _ = checkpoints.restore(folder.checkpoints, tuple(items))
        if not jax.tree.all(jax.tree.map(np.array_equal, items, found)):
            raise OSError(f"The checkpoint in {folder.checkpoints} does not read back as written")


def _agent(spec: Spec, items: dict[str, Any]) -> Agent:
    return Agent(spec, items["agent"]["params"], items["agent"]["statistics"], items["posterior"])
