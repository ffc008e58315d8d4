"""The training loop: one `lax.scan` over iterations, which the host runs in chunks.

Iteration i uses the key fold_in(key, i), so a run that stops and resumes repeats an unbroken one
bit for bit.
"""

import math
import time
from collections.abc import Iterator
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


class Snapshot(NamedTuple):
    """A run between two chunks: all that is needed to go on. `metrics` has every line so far."""

    agent: Agent
    learner: Any
    metrics: list[dict[str, Any]]

    @property
    def iteration(self) -> int:
        return self.metrics[-1]["iteration"]


def evaluation_key(config: ConfigDict, iteration: int) -> jax.Array:
    return jax.random.fold_in(_key(config, 2), iteration)


def _key(config: ConfigDict, use: int) -> jax.Array:
    return jax.random.wrap_key_data(np.uint32([use, config.seed]), impl="threefry2x32")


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

    def init(self, key: jax.Array) -> tuple[Agent, Any]:
        """Returns an untrained agent, and its learner."""
        scale = jnp.asarray(self.task.env.observation_scale, jnp.float32)
        keys = jax.random.split(key)
        agent = Agent.create(keys[0], self.spec, {"centre": jnp.zeros_like(scale), "scale": scale})
        return agent, self.method.init(keys[1], agent)

    def advance(self, key: jax.Array, state: Any, first: jax.Array) -> tuple[Any, jax.Array]:
        """Takes a chunk of iterations from `first`. Returns the state, and their training scores."""

        def iterate(state: Any, iteration: jax.Array) -> tuple[Any, jax.Array]:
            def step() -> tuple[Any, jax.Array]:
                schedule = Schedule.at(self.config, iteration)
                agent, learner, nats = self.method.step(
                    jax.random.fold_in(key, iteration), *state, schedule
                )
                return (agent, learner), nats

            if self.config.iterations % self.chunk == 0:
                return step()
            return jax.lax.cond(
                iteration < self.config.iterations, step, lambda: (state, jnp.zeros(()))
            )

        return jax.lax.scan(iterate, state, first + jnp.arange(self.chunk))

    def state_shapes(self) -> tuple[Agent, Any]:
        return jax.eval_shape(self.init, _key(self.config, 0))

    def run(self, resumed: Snapshot | None = None) -> Iterator[Snapshot]:
        """Trains, and yields a snapshot at iteration 0 and after every chunk."""
        config, clock = self.config, time.perf_counter()
        metrics = resumed.metrics if resumed else []
        spent = {
            name: metrics[-1][name] if metrics else 0.0
            for name in ("seconds", "compile_seconds", "train_seconds")
        }
        clock -= spent["seconds"]
        key = parallel.replicate(_key(config, 1))
        if resumed:
            state = parallel.replicate((resumed.agent.replace(posterior=None), resumed.learner))
        else:
            state = parallel.jit(self.init, once=True)(parallel.replicate(_key(config, 0)))
        env_steps, posterior = self.method.env_steps(state[0]), resumed and resumed.agent.posterior

        def snapshot(iteration: int, train_nats: float | None) -> Snapshot:
            nonlocal metrics, posterior
            line: dict[str, Any] = {
                "iteration": iteration,
                "env_steps": iteration * env_steps,
                "train_nats": train_nats,
            }
            _check_finite(iteration, (state, train_nats))
            if rounds := self.rounds_at(iteration):
                score = evaluator.evaluate(
                    evaluation_key(config, iteration), self.evaluation_task, state[0], rounds
                )
                _check_finite(iteration, score.nats)
                line, posterior = (
                    line | {"eval_nats": score.nats, "eval_stderr": score.stderr},
                    score.posterior,
                )
            line["train_nats"] = line["eval_nats"] if train_nats is None else train_nats
            metrics = [*metrics, line | spent | {"seconds": time.perf_counter() - clock}]
            return Snapshot(state[0].replace(posterior=posterior), state[1], metrics)

        # The loop compiles on one core while the evaluator compiles and scores on another.
        with ThreadPoolExecutor(1) as pool:
            compiling = pool.submit(parallel.jit(self.advance).lower(key, state, 0).compile)
            if not resumed:
                yield snapshot(0, None)
            advance = compiling.result()
        spent["compile_seconds"] += time.perf_counter() - clock - spent["seconds"]

        for first in range(metrics[-1]["iteration"], config.iterations, self.chunk):
            started, last = time.perf_counter(), min(first + self.chunk, config.iterations)
            state, nats = jax.block_until_ready(advance(key, state, first))
            spent["train_seconds"] += time.perf_counter() - started
            yield snapshot(last, float(np.asarray(nats)[: last - first].mean()))

    def rounds_at(self, iteration: int) -> int:
        """Returns how many rounds the evaluator gets at `iteration`: 0 between the curve's points."""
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
            f"Training stopped: a loss or a parameter was not finite by iteration {iteration}. Any "
            "checkpoint is from before that. Lower the learning rates, or check that the world gives no NaN."
        )
