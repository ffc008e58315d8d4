"""The host's side of training: it runs the compiled loop in chunks, and measures between them."""

import time
from collections.abc import Iterator

from ..errors import EmpjaxError
from ..evaluation.evaluator import progress
from ..storage.snapshots import Snapshot
from . import curve
from .program import State, Trainer

_TIMES = ("seconds", "compile_seconds", "train_seconds")

Event = tuple[int, Snapshot | EmpjaxError]


def train(trainer: Trainer, starts: dict[int, Snapshot], began: float) -> Iterator[Event]:
    """Trains up to `trainer.plan.size` seeds together, each from its snapshot.

    Yields a seed with its snapshot, at iteration 0 and after every chunk, or with the error that
    ended it. Times are counted from `began`, a value of `time.perf_counter`.
    """
    problem, live, spent = trainer.problem, dict(starts), dict.fromkeys(_TIMES, 0.0)
    total, chunk = problem.config.iterations, curve.chunk(problem.config)
    before = {seed: start.line if start.length else dict(spent) for seed, start in starts.items()}

    def record(seed: int, iteration: int, state: State, sums: dict[str, float]) -> Event:
        last = live.pop(seed)
        try:
            line, posterior = curve.measure(trainer, seed, last, iteration, state, sums)
        except EmpjaxError as error:
            return seed, error
        spent["seconds"] = time.perf_counter() - began
        last.lines.append(line | {name: before[seed][name] + spent[name] for name in _TIMES})
        agent = state[0].replace(posterior=posterior)
        snapshot = Snapshot(agent, state[1], last.lines, last.length + 1)
        if iteration < total:
            live[seed] = snapshot
        return seed, snapshot

    steps = sum(curve.planned_steps(problem, x.agent, x.iteration) for x in starts.values())
    progress.debug("planned", extra={"steps": steps})
    # The loop compiles on one core while the evaluator scores the untrained agent on another.
    for seed, start in starts.items():
        if not start.length:
            yield record(seed, 0, (start.agent, start.learner), {})
    _ = trainer.program
    spent["compile_seconds"] = time.perf_counter() - began

    while runs := [(seed, x, min(x.iteration + chunk, total)) for seed, x in live.items()]:
        started = time.perf_counter()
        found = trainer.advance(runs)
        spent["train_seconds"] += time.perf_counter() - started
        for (seed, _, end), (state, sums) in zip(runs, found, strict=True):
            yield record(seed, end, state, sums)
