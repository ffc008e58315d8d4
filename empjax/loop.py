"""The training loop: one `lax.scan` over iterations, which the host runs in chunks.

Iteration i uses the key fold_in(key, i), so a run that stops and resumes repeats an unbroken one
bit for bit.
"""

import functools
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from . import evaluator, parallel, worlds
from .agent import Agent, Spec
from .agent.spaces import Actions
from .errors import EmpjaxError
from .methods import METHODS
from .methods.common import Schedule
from .worlds.task import Task

CHUNKS, LONGEST_CHUNK = 40, 500
_INIT, _TRAIN, _EVALUATE = range(3)
_TIMES = ("seconds", "compile_seconds", "train_seconds")


class Snapshot(NamedTuple):
    """A run between two chunks: all that is needed to go on. `metrics` has every line so far."""

    agent: Agent
    learner: Any
    metrics: list[dict[str, Any]]

    @property
    def iteration(self) -> int:
        return self.metrics[-1]["iteration"]


def evaluation_key(config: ConfigDict, iteration: int) -> jax.Array:
    return jax.random.fold_in(_key(config, _EVALUATE), iteration)


def _key(config: ConfigDict, use: int) -> jax.Array:
    return jax.random.wrap_key_data(
        jnp.asarray(np.array([use, config.seed], np.uint32)), impl="threefry2x32"
    )


def tasks(config: ConfigDict) -> tuple[Task, Task]:
    """Returns the tasks of a resolved config: for training, and for evaluation."""
    env, params = worlds.make(config.world.name)
    params = params.replace(**config.world.params)
    plain = params.replace(curriculum=False) if "curriculum" in config.world.params else params
    return env.task(params), env.task(plain)


class Trainer:
    """The compiled parts of one run."""

    def __init__(self, config: ConfigDict):
        self.config = config
        self.task, self.evaluation_task = tasks(config)
        self.method = METHODS[config.method](config, self.task)
        env, params = self.task.env, self.task.params
        self.spec = Spec(
            observation_shape=tuple(env.observation_space(params).shape),
            actions=Actions.of(env.action_space(params)),
            history_steps=self.task.history_steps,
            skill_steps=self.task.skill_steps,
            **config.agent,
        )
        self.chunk = config.log_every or min(math.ceil(config.iterations / CHUNKS), LONGEST_CHUNK)
        self._init = parallel.jit(self.init, once=True)
        # Tracing now finds any fault before a file is written.
        self.learner_shapes = self._init.eval_shape(parallel.replicate(_key(config, _INIT)))[1]

    def init(self, key: jax.Array) -> tuple[Agent, Any]:
        """Returns an untrained agent, and its learner."""
        env, keys = self.task.env, jax.random.split(key)
        centre, scale = (
            jnp.asarray(x, jnp.float32) for x in (env.observation_centre, env.observation_scale)
        )
        agent = Agent.create(keys[0], self.spec, {"centre": centre, "scale": scale})
        return agent, self.method.init(keys[1], agent)

    def advance(self, key: jax.Array, state: Any, first: jax.Array) -> tuple[Any, jax.Array]:
        """Takes a chunk of iterations from `first`. Returns the state and the training scores."""

        def iterate(state: Any, iteration: jax.Array) -> tuple[Any, jax.Array]:
            def step() -> tuple[Any, jax.Array]:
                schedule = Schedule.at(self.config, iteration)
                agent, learner, nats = self.method.step(
                    jax.random.fold_in(key, iteration), state[0], state[1], schedule
                )
                return (agent, learner), nats

            if self.config.iterations % self.chunk == 0:
                return step()
            return jax.lax.cond(
                iteration < self.config.iterations, step, lambda: (state, jnp.zeros(()))
            )

        return jax.lax.scan(iterate, state, first + jnp.arange(self.chunk))

    def untrained(self) -> tuple[Agent, Any]:
        """Returns the agent and the learner that this run starts from."""
        return self._init(parallel.replicate(_key(self.config, _INIT)))

    def compile(self, state: Any) -> Callable[[], Callable[[Any, int], Any]]:
        """Starts to compile `advance` in the background. Returns a function that waits for it."""
        key, pool = parallel.replicate(_key(self.config, _TRAIN)), ThreadPoolExecutor(1)
        program = pool.submit(parallel.jit(self.advance).lower(key, state, 0).compile)
        pool.shutdown(wait=False)
        return lambda: functools.partial(parallel.check_memory(program.result()), key)

    def run(self, resumed: Snapshot | None = None) -> Iterator[Snapshot]:
        """Trains, and yields a snapshot at iteration 0 and after every chunk."""
        times = {name: resumed.metrics[-1][name] if resumed else 0.0 for name in _TIMES}
        began = time.perf_counter()
        origin = began - times["seconds"]
        snapshot = resumed or Snapshot(*self.untrained(), [])
        state = parallel.replicate((snapshot.agent.replace(posterior=None), snapshot.learner))

        def record(iteration: int, train_nats: float | None) -> Snapshot:
            line, posterior = self.measure(iteration, state, train_nats)
            line |= times | {"seconds": time.perf_counter() - origin}
            agent = state[0].replace(posterior=posterior or snapshot.agent.posterior)
            return Snapshot(agent, state[1], [*snapshot.metrics, line])

        # The loop compiles on one core while the evaluator compiles and scores on another.
        compiled = self.compile(state)
        if not resumed:
            yield (snapshot := record(0, None))
        advance = compiled()
        times["compile_seconds"] += time.perf_counter() - began

        for first in range(snapshot.iteration, self.config.iterations, self.chunk):
            started, last = time.perf_counter(), min(first + self.chunk, self.config.iterations)
            with parallel.one_blas_thread():
                state, nats = jax.block_until_ready(advance(state, first))
            times["train_seconds"] += time.perf_counter() - started
            yield (snapshot := record(last, float(np.asarray(nats)[: last - first].mean())))

    def measure(
        self, iteration: int, state: Any, train_nats: float | None
    ) -> tuple[dict[str, Any], Any]:
        """Returns a line of metrics and, at a point of the curve, the evaluator's posterior."""
        _check_finite(iteration, (state, train_nats))
        steps = iteration * self.method.env_steps(state[0])
        line = {"iteration": iteration, "env_steps": steps, "train_nats": train_nats}
        if not (rounds := self.rounds_at(iteration)):
            return line, None
        key = evaluation_key(self.config, iteration)
        score = evaluator.evaluate(key, self.evaluation_task, state[0], rounds)
        _check_finite(iteration, score.nats)
        line["train_nats"] = score.nats if train_nats is None else train_nats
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


def _check_finite(iteration: int, tree: Any) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.device_get(jax.tree.leaves(tree))):
        raise EmpjaxError(
            f"Training stopped: a loss or a parameter was not finite by iteration {iteration}. "
            "Every checkpoint is from before that. Lower the learning rates, or check that the "
            "world gives no NaN."
        )
