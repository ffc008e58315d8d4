"""Saving a run as it trains."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from . import snapshots
from .directory import RunDirectory
from .snapshots import Snapshot

SAVE_EVERY_SECONDS = 60


class Saver:
    """Writes each snapshot's line, and saves at each point of the curve and once a minute.

    However its `with` block ends, by Ctrl-C or by an error, the last snapshot is saved.
    """

    def __init__(self, folder: RunDirectory):
        self.folder, self.saved_at = folder, time.monotonic()
        self.unsaved: Snapshot | None = None
        self.pending: Future[None] | None = None
        # Python delivers Ctrl-C to the main thread only, so it cannot cut a save short.
        self.pool = ThreadPoolExecutor(1)

    def __enter__(self) -> "Saver":
        return self

    def __exit__(self, *error: object) -> None:
        with self.pool:
            self.flush()

    def keep(self, snapshot: Snapshot) -> None:
        if self.pending and self.pending.done():
            self.pending.result()  # A failed save stops the run now, and not at the next one.
        self.unsaved = snapshot
        self.folder.append_metrics(snapshot.line)
        scored = {"eval_nats", "model_nats"} & set(snapshot.line)
        if scored or time.monotonic() > self.saved_at + SAVE_EVERY_SECONDS:
            self._start(snapshot)

    def flush(self) -> None:
        """Returns once the last snapshot is on the disk."""
        if self.unsaved:
            self._start(self.unsaved)
        if self.pending:
            self.pending.result()

    def _start(self, snapshot: Snapshot) -> None:
        if earlier := self.pending:
            earlier.result()
        self.unsaved, self.saved_at = None, time.monotonic()
        # The first is read back: a run that could never be opened should not train for hours.
        self.pending = self.pool.submit(snapshots.save, self.folder, snapshot, not earlier)
