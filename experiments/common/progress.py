"""Training's progress: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import logging
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

FIRST_LINE_SECONDS, LINE_SECONDS = 10, 30
Line = dict[str, Any]


@contextlib.contextmanager
def progress(
    iterations: int, seeds: int = 1, quiet: bool = False
) -> Iterator[Callable[[Line], None]]:
    """Gives a callback for `empjax.train`, or for `empjax.train_seeds`. `quiet` has no lines."""
    display, source = _Display(iterations, seeds, quiet), logging.getLogger("empjax.progress")
    source.propagate = False
    source.setLevel(logging.DEBUG)
    source.addHandler(display)
    threading.Thread(target=display.tick, daemon=True).start()
    try:
        with display.bar, logging_redirect_tqdm([logging.getLogger("empjax")]):
            yield display.show
    finally:
        display.ended.set()
        source.removeHandler(display)


class _Display(logging.Handler):
    """Hears of training from lines of metrics, and of scoring from the library's log."""

    def __init__(self, iterations: int, seeds: int, quiet: bool):
        super().__init__()
        self.iterations, self.quiet, self.terminal = iterations, quiet, sys.stdout.isatty()
        size = shutil.get_terminal_size()
        self.bar = tqdm(
            total=iterations * seeds,
            desc="compiling",
            bar_format="{percentage:3.0f}%|{bar}| {n}/{total}  {desc}",
            file=sys.stdout,
            disable=not self.terminal,
            leave=False,
            ncols=size.columns - 1,
            nrows=size.lines,
        )
        self.scores: dict[str, str] = {}
        self.reached: dict[str, int] = {}
        self.status, self.ended = "compiling", threading.Event()
        self.due, self.estimated = time.monotonic() + FIRST_LINE_SECONDS, False
        self.planned, self.scored, self.began, self.first_due = 0, 0, 0.0, self.due

    def emit(self, record: logging.LogRecord) -> None:
        """Until training has begun, the speed of the first score gives the only estimate."""
        steps = vars(record)["steps"]
        if record.msg == "planned":
            self.planned, self.scored, self.began = steps, 0, 0.0
        elif not self.began:  # The time of the first block is mostly that of compiling.
            self.began, self.status = time.monotonic(), "scoring the untrained agent"
        elif not any(self.reached.values()):
            self.scored += steps
            left = (time.monotonic() - self.began) * (self.planned / self.scored - 1)
            self.status = f"scoring the untrained agent, roughly {tqdm.format_interval(left)} left"
            self.due, self.estimated = self.due if self.estimated else self.first_due, True

    def show(self, line: Line) -> None:
        seed = f"seed {line['seed']}, " if "seed" in line else ""
        done = self.reached[seed] = line["iteration"]
        score = self.scores.get(seed, "no score yet")
        if (nats := line.get("eval_nats", line.get("model_nats"))) is not None:
            score = f"{nats:z.2f} nats{'' if 'eval_nats' in line else ' in the model'}"
            self.scores[seed] = f"{score} at iteration {done}"
        left = (line["seconds"] - line["compile_seconds"]) * (self.iterations - done) / max(done, 1)
        status = f"{score}, {tqdm.format_interval(left)} left" if done else score
        where = "" if self.terminal else f"iteration {done}/{self.iterations}: "
        self.status, self.bar.n = seed + where + status, sum(self.reached.values())
        self._draw(now=nats is not None)

    def tick(self) -> None:
        while not self.ended.wait(1):
            self._draw(now=False)

    def _draw(self, now: bool) -> None:
        if self.terminal:
            self.bar.set_description_str(self.status)
        elif not self.quiet and (now or time.monotonic() > self.due):
            self.due = time.monotonic() + LINE_SECONDS
            print(f"{self.status}\n", end="")
