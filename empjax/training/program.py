"""The compiled training loop.

The seed, the method's rates, the world's parameters and the number of iterations are all arguments
of the program, so one compilation serves a sweep over any of them.
"""

import contextlib
import functools
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent
from ..devices import parallel
from ..envs import checks
from ..envs.task import Task
from ..errors import EmpjaxError
from ..methods import Method, Schedule
from ..storage.snapshots import Snapshot
from ..types import LearnerState, Line, Metrics, PyTree
from . import seeds
from .problem import Problem

MOST_METRICS, KEPT_PROGRAMS = 32, 4
State = tuple[Agent, LearnerState]


def initial(method: Method, task: Task, blank: Agent, seed: jax.Array) -> State:
    """Returns the agent that a run starts from, and its learner. `blank` may have no weights."""
    agent = first_agent(blank, seed)
    return agent, method.init(seeds.first_keys(seed)[1], task, agent)


def first_agent(blank: Agent, seed: jax.Array) -> Agent:
    key = seeds.first_keys(seed)[0]
    return blank if blank.params else Agent.create(key, blank.spec, blank.statistics)


def advance(
    shared: tuple[Method, Task], seed: jax.Array, state: State, first: jax.Array, end: jax.Array
) -> tuple[State, Metrics]:
    """Takes the iterations from `first` up to `end`. Returns the state, and each metric's sum."""
    method, task = shared
    names: list[str] = []

    def iterate(iteration: jax.Array, carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
        key, schedule = seeds.training_key(seed, iteration), Schedule.at(method.settings, iteration)
        agent, learner, metrics = method.step(key, task, *carry[0], schedule)
        # The metrics' names are known only once `step` is traced, so the sums have spare places.
        names[:], values = metrics, jnp.array(list(metrics.values()), jnp.float32)
        if values.ndim > 1 or len(values) > MOST_METRICS:
            raise EmpjaxError(f"A method's step may return up to {MOST_METRICS} scalar metrics.")
        return (agent, learner), carry[1].at[: len(values)].add(values)

    sums = jnp.zeros(MOST_METRICS, jnp.float32)
    state, sums = jax.lax.fori_loop(first, end, iterate, (state, sums))
    return state, dict(zip(names, sums[: len(names)], strict=True))


class Trainer:
    """Trains `plan.size` seeds of a problem at a time, for agents in the form of `blank`.

    Building one traces the method and starts to compile it in the background. `shared` is a method
    and a task to train with, in place of the problem's.
    """

    def __init__(
        self,
        problem: Problem,
        blank: Agent,
        plan: parallel.Plan,
        shared: tuple[Method, Task] | None = None,
    ):
        self.problem, self.plan = problem, plan
        self.shared = shared or (problem.method, problem.task)
        own = problem.config.method == "own"
        with checks.tracing(type(problem.method).__name__) if own else contextlib.nullcontext():
            self.shapes = _initial().eval_shape(*self.shared, blank, np.uint32(0))
            held = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(self.shapes))
            self._check_memory(2 * held * plan.size)
            self._compiling = _compile(plan, (self.shared, *self._stacked_shapes()))

    @functools.cached_property
    def program(self) -> parallel.Program:
        """`advance`, once it is compiled."""
        self._check_memory(parallel.buffer_bytes(program := self._compiling.result()))
        return program

    def untrained(self, seed: int, blank: Agent) -> Snapshot:
        """Returns what the run of `seed` starts from."""
        state = _initial()(*self.shared, blank, np.uint32(seed))
        agent, learner = jax.device_get(state)
        return Snapshot(agent, learner, [], 0)

    def advance(
        self, runs: Sequence[tuple[int, Snapshot, int]]
    ) -> list[tuple[State, dict[str, float]]]:
        """Takes each (seed, snapshot, end) up to the iteration `end`, and sums its metrics."""
        return self.run(
            [
                (seed, (x.agent.replace(posterior=None), x.learner), x.iteration, end)
                for seed, x, end in runs
            ]
        )

    def run(
        self, runs: Sequence[tuple[int, State, int, int]]
    ) -> list[tuple[State, dict[str, float]]]:
        """Calls the compiled loop for each (seed, state, first iteration, end)."""
        # A place that no seed takes repeats the first seed's work.
        rows = [
            (np.uint32(seed), state, *np.array(ends, np.int32))
            for seed, state, *ends in (runs[index % len(runs)] for index in range(self.plan.size))
        ]
        with parallel.one_blas_thread(), self.shared[1].simulator.running():
            found = self.program(self.shared, *jax.tree.map(lambda *x: np.stack(x), *rows))
            states, sums = jax.device_get(found)
        return [
            (
                jax.tree.map(lambda x, i=i: x[i, ...], states),
                {k: float(x[i]) for k, x in sums.items()},
            )
            for i in range(len(runs))
        ]

    def progress(self, iteration: int, state: State) -> Line:
        """Returns what a line of metrics says of the steps so far."""
        return {"env_steps": iteration * self.problem.method.env_steps(self.shared[1], state[0])}

    def in_model(self, state: State) -> tuple[Task, Agent] | None:
        """Returns the learned model that training uses, if any, and the agent as it acts there."""
        return None

    def _stacked_shapes(self) -> PyTree:
        one = np.uint32(0), self.shapes, np.int32(0), np.int32(0)
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.plan.size, *x.shape), x.dtype), one
        )

    def _check_memory(self, needed: int) -> None:
        if needed > (present := parallel.device_memory()):
            raise EmpjaxError(
                f"An iteration needs at least {needed / 2**30:.1f} GiB on each device, and each "
                f"has {present / 2**30:.1f}: {self.problem.method.if_too_large}."
            )


@functools.cache
def _initial() -> parallel.Program:
    return parallel.jit(initial, once=True)


def _compile(plan: parallel.Plan, arguments: PyTree) -> Future[parallel.Program]:
    """Starts to compile `advance`, unless a recent run had arguments of the same shapes."""
    shapes, structure = jax.tree.flatten(jax.eval_shape(lambda x: x, arguments))
    key = plan, structure, tuple(shapes)
    if key not in programs:
        lowered, pool = plan.jit(advance).lower(*arguments), ThreadPoolExecutor(1)
        programs[key] = pool.submit(lowered.compile)
        pool.shutdown(wait=False)
        if len(programs) > KEPT_PROGRAMS:
            del programs[next(iter(programs))]
    return programs[key]


programs: dict[PyTree, Future[parallel.Program]] = {}
