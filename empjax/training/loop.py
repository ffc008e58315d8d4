"""The training loop: one `lax.scan` over iterations, which the host runs in chunks.

Iteration i uses the key fold_in(key, i), so a run that stops and resumes repeats an unbroken one
bit for bit. The seed is an argument of every program, so one compilation serves all seeds.
"""

import functools
import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent
from ..devices import parallel
from ..errors import EmpjaxError
from ..evaluation import evaluator
from ..methods import METHODS
from ..methods.common import Metrics, Schedule
from .problem import Problem

CHUNKS, LONGEST_CHUNK = 40, 500
_INIT, _TRAIN, _EVALUATE = range(3)
_TIMES = ("seconds", "compile_seconds", "train_seconds")


class Snapshot(NamedTuple):
    """A run between two chunks: all that is needed to go on.

    A run's snapshots share one growing list of `lines`, of which the first `length` are this one's.
    """

    agent: Agent
    learner: Any
    lines: list[dict[str, Any]]
    length: int

    @property
    def metrics(self) -> list[dict[str, Any]]:
        return self.lines[: self.length]

    @property
    def line(self) -> dict[str, Any]:
        return self.lines[self.length - 1]

    @property
    def iteration(self) -> int:
        return self.line["iteration"] if self.length else 0


def evaluation_key(seed: int, iteration: int) -> jax.Array:
    return jax.random.fold_in(_key(np.uint32(seed), _EVALUATE), iteration)


def first_keys(seed: Any) -> jax.Array:
    """Returns the keys of the untrained agent and of its learner."""
    return jax.random.split(_key(seed, _INIT))


def _key(seed: Any, use: int) -> jax.Array:
    return jax.random.wrap_key_data(jnp.array([use, seed], jnp.uint32), impl="threefry2x32")


class Trainer:
    """The compiled parts of a problem, for `seeds` seeds. `plan.size` of them train at a time."""

    def __init__(self, problem: Problem, seeds: int = 1):
        self.problem, self.config, self.plan = problem, problem.config, parallel.plan(seeds)
        self.method = METHODS[self.config.method](self.config, problem.task, problem.posterior)
        iterations = self.config.iterations
        self.chunk = self.config.log_every or min(math.ceil(iterations / CHUNKS), LONGEST_CHUNK)
        # Measuring and tracing now find any fault before a file is written or memory is taken.
        _ = problem.spec, problem.survey
        self._init = parallel.jit(self.init, once=True)
        self.shapes = self._init.eval_shape(np.uint32(0))
        held = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self.shapes))
        self._check_memory(2 * held * self.plan.size)

    def init(self, seed: jax.Array) -> tuple[Agent, Any]:
        """Returns an untrained agent, and its learner."""
        keys = first_keys(seed)
        agent = self.problem.untrained(keys[0])
        return agent, self.method.init(keys[1], agent)

    def advance(self, seed: jax.Array, state: Any, first: jax.Array) -> tuple[Any, Metrics]:
        """Takes a chunk of iterations from `first`. Returns the state and the method's metrics."""
        key = _key(seed, _TRAIN)

        def iterate(state: Any, iteration: jax.Array) -> tuple[Any, Metrics]:
            def step() -> tuple[Any, Metrics]:
                schedule = Schedule.at(self.config, iteration)
                agent, learner, metrics = self.method.step(
                    jax.random.fold_in(key, iteration), state[0], state[1], schedule
                )
                return (agent, learner), metrics

            if self.config.iterations % self.chunk == 0:
                return step()
            zeros = {name: jnp.zeros(()) for name in self.method.metrics}
            return jax.lax.cond(iteration < self.config.iterations, step, lambda: (state, zeros))

        return jax.lax.scan(iterate, state, first + jnp.arange(self.chunk))

    def untrained(self, seed: int) -> Snapshot:
        """Returns what the run of `seed` starts from."""
        agent, learner = jax.device_get(self._init(np.uint32(seed)))
        return Snapshot(agent, learner, [], 0)

    @functools.cached_property
    def program(self) -> Future[Any]:
        """`advance` for the arguments that `stack` gives, compiling in the background."""
        one = np.uint32(0), self.shapes, np.int32(0)
        shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.plan.size, *x.shape), x.dtype), one
        )
        lowered, pool = self.plan.jit(self.advance).lower(*shapes), ThreadPoolExecutor(1)
        program = pool.submit(lowered.compile)
        pool.shutdown(wait=False)
        return program

    def stack(self, runs: Sequence[tuple[int, Snapshot]]) -> Any:
        """Returns the arguments of `program`. Places that no seed takes repeat another's work."""
        rows = [
            (np.uint32(seed), (x.agent.replace(posterior=None), x.learner), np.int32(x.iteration))
            for seed, x in (runs[index % len(runs)] for index in range(self.plan.size))
        ]
        return jax.tree.map(lambda *x: np.stack(x), *rows)

    def run(self, starts: dict[int, Snapshot | None]) -> Iterator[tuple[int, Any]]:
        """Trains up to `plan.size` seeds together, each from its snapshot if it has one.

        Yields a seed with its snapshot at iteration 0 and after every chunk, or with the
        `EmpjaxError` that ended it.
        """
        began, program, total = time.perf_counter(), self.program, self.config.iterations
        live = {seed: start or self.untrained(seed) for seed, start in starts.items()}
        spent = dict.fromkeys(_TIMES, 0.0)
        before = {seed: start.line if start else dict(spent) for seed, start in starts.items()}

        def record(seed: int, iteration: int, state: Any, means: dict[str, float]) -> Any:
            last = live.pop(seed)
            try:
                line, posterior = self.measure(seed, iteration, state, means, last.agent.posterior)
            except EmpjaxError as error:
                return seed, error
            spent["seconds"] = time.perf_counter() - began
            last.lines.append(line | {name: before[seed][name] + spent[name] for name in _TIMES})
            agent = state[0].replace(posterior=posterior or last.agent.posterior)
            snapshot = Snapshot(agent, state[1], last.lines, last.length + 1)
            live.update({seed: snapshot} if iteration < total else {})
            return seed, snapshot

        # The loop compiles on one core while the evaluator compiles and scores on another.
        for seed in (seed for seed, start in starts.items() if not start):
            yield record(seed, 0, live[seed][:2], {})
        advance = program.result()
        self._check_memory(parallel.buffer_bytes(advance))
        spent["compile_seconds"] = time.perf_counter() - began

        while runs := list(live.items()):
            started = time.perf_counter()
            with parallel.one_blas_thread():
                states, metrics = jax.device_get(advance(*self.stack(runs)))
            spent["train_seconds"] += time.perf_counter() - started
            for index, (seed, last) in enumerate(runs):
                taken = min(self.chunk, total - last.iteration)
                state = jax.tree.map(lambda x, index=index: x[index, ...], states)
                means = {name: float(x[index, :taken].mean()) for name, x in metrics.items()}
                yield record(seed, last.iteration + taken, state, means)

    def measure(
        self, seed: int, iteration: int, state: Any, means: dict[str, float], earlier: Any
    ) -> tuple[dict[str, Any], Any]:
        """Returns a line of metrics and, at a point of the curve, the evaluator's posterior."""
        _check_finite(iteration, (state, means))
        steps = iteration * self.method.env_steps(state[0])
        line = {"iteration": iteration, "env_steps": steps, **means}
        if not (rounds := self.rounds_at(iteration)):
            return line, None
        key = evaluation_key(seed, iteration)
        # A point's short fit goes on from the one before. The final score's is fresh.
        first = earlier if iteration < self.config.iterations else None
        score = evaluator.evaluate(key, self.problem.evaluation_task, state[0], rounds, first)
        _check_finite(iteration, score.nats)
        line.setdefault("train_nats", score.nats)
        return line | {"eval_nats": score.nats, "eval_stderr": score.stderr}, score.posterior

    def rounds_at(self, iteration: int) -> int:
        """Returns the evaluator's rounds at `iteration`: 0 between the curve's points."""
        settings, total = self.config.evaluation, self.config.iterations
        if iteration == total:
            return settings.rounds
        point, before = (
            i * settings.curve_points // total for i in (iteration, iteration - self.chunk)
        )
        return settings.curve_rounds if point > before else 0

    def _check_memory(self, needed: int) -> None:
        if needed > (present := parallel.device_memory()):
            other = "use the `direct` variant, or " * (self.config.method == "ensemble")
            raise EmpjaxError(
                f"An iteration needs at least {needed / 2**30:.1f} GiB on each device, and each "
                f"has {present / 2**30:.1f}: {other}lower the batch or the networks' sizes."
            )


def _check_finite(iteration: int, tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise EmpjaxError(
            f"Training stopped: a loss or a parameter was not finite by iteration {iteration}. "
            "Every checkpoint is from before that. Lower the learning rates, or check that the "
            "world gives no NaN."
        )
