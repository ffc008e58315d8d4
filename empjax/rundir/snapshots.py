"""Between the loop's snapshots and a run directory."""

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from ..agent import Agent, Spec
from ..errors import EmpjaxError
from ..loop import Snapshot, Trainer
from . import checkpoints
from .directory import RunDirectory

SAVE_EVERY_SECONDS = 60


def load_agent(folder: RunDirectory) -> tuple[Agent, int]:
    """Returns the newest whole agent, and its iteration."""
    description = folder.description()
    items, metrics = checkpoints.restore(folder.checkpoints, ("agent", "posterior"))
    try:
        spec = Spec.from_json(description["agent"])
    except (KeyError, TypeError) as error:
        raise EmpjaxError(
            f"{folder.path / 'agent.json'} is damaged ({error}). Put back a copy."
        ) from None
    return _agent(spec, items), metrics[-1]["iteration"]


def resume(folder: RunDirectory, trainer: Trainer) -> Snapshot | None:
    """Returns where the run goes on from, if anywhere, and winds its files back to there."""
    if not checkpoints.iterations(folder.checkpoints):
        if folder.has("result.json"):
            raise EmpjaxError(
                f"{folder.path} has a result but no checkpoints. Start anew with --fresh."
            )
        folder.write_metrics([])
        return None
    items, metrics = checkpoints.restore(folder.checkpoints, ("agent", "posterior", "learner"))
    shapes, structure = jax.tree.flatten(trainer.learner_shapes)
    parts = np.split(items["learner"]["words"], np.cumsum([x.size for x in shapes])[:-1])
    leaves = [part.view(x.dtype).reshape(x.shape) for part, x in zip(parts, shapes, strict=True)]
    snapshot = Snapshot(_agent(trainer.spec, items), jax.tree.unflatten(structure, leaves), metrics)
    checkpoints.set_aside_after(folder.checkpoints, snapshot.iteration)
    folder.write_metrics(metrics)
    return snapshot


@contextlib.contextmanager
def saver(folder: RunDirectory, resumed: Snapshot | None) -> Iterator[Callable[[Snapshot], None]]:
    """Gives a function to call with every snapshot.

    It writes the metrics line, and saves in the background at each point of the learning curve and
    once a minute. However the block ends, by Ctrl-C or by an error, the last snapshot is saved.
    """
    latest, saved, saved_at = resumed, resumed, time.monotonic()
    pending: Future[None] | None = None

    def save(snapshot: Snapshot) -> None:
        nonlocal saved, saved_at, pending
        if pending:
            pending.result()
        saved, saved_at, pending = snapshot, time.monotonic(), pool.submit(_save, folder, snapshot)

    def keep(snapshot: Snapshot) -> None:
        nonlocal latest
        latest = snapshot
        folder.append_metrics(snapshot.metrics[-1])
        if "eval_nats" in snapshot.metrics[-1] or time.monotonic() > saved_at + SAVE_EVERY_SECONDS:
            save(snapshot)

    # Python delivers Ctrl-C to the main thread only, so it cannot cut a save short.
    with ThreadPoolExecutor(1) as pool:
        try:
            yield keep
        finally:
            if latest and latest is not saved:
                save(latest)
            if pending:
                pending.result()


def _save(folder: RunDirectory, snapshot: Snapshot) -> None:
    agent, learner = jax.device_get((snapshot.agent, snapshot.learner))
    # The learner has hundreds of small 32-bit arrays, and orbax's time goes by their number.
    words = np.concatenate([leaf.ravel().view(np.uint32) for leaf in jax.tree.leaves(learner)])
    items = {
        "agent": {"params": agent.params, "statistics": agent.statistics},
        "learner": {"words": words},
        "posterior": agent.posterior,
    }
    checkpoints.save(folder.checkpoints, snapshot.iteration, items, snapshot.metrics)


def _agent(spec: Spec, items: dict[str, Any]) -> Agent:
    return Agent(spec, items["agent"]["params"], items["agent"]["statistics"], items["posterior"])
