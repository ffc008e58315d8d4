"""The benchmark's measurements. Each runs in a process of its own, and returns one table row."""

import contextlib
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import psutil

import empjax
from empjax.config import override
from empjax.devices import parallel
from empjax.envs.registry import make_task
from empjax.training import curve
from empjax.training.problem import Problem
from empjax.training.program import Trainer

Row = dict[str, Any]


def _seconds(call: Callable[[], Any]) -> float:
    began = time.perf_counter()
    jax.block_until_ready(call())
    return time.perf_counter() - began


def _steady(call: Callable[[], Any], repeats: int = 5) -> float:
    """Returns the median time of a call, after one that compiles it."""
    return float(np.median([_seconds(call) for _ in range(repeats + 1)][1:]))


def time_to_score(world: str, variants: str, workdir: str, launched: float) -> Row:
    """Trains, and notes the first points of the curve that reach two scores."""
    lines: list[Row] = []
    config = override(empjax.load_config(world, variants), {"seed": 10})
    run = empjax.train(
        config, workdir, callback=lambda line: lines.append(line | {"wall": time.time() - launched})
    )
    row = {name: run.result[name] for name in ("nats", "compile_seconds", "train_seconds")}
    for name, goal in (
        ("paper", run.result["published"]),
        ("near_ceiling", run.result["ceiling"] - 0.5),
    ):
        line = next((line for line in lines if line.get("eval_nats", -np.inf) >= goal), {})
        for column, key in (
            ("from_launch_seconds", "wall"),
            ("train_seconds", "train_seconds"),
            ("env_steps", "env_steps"),
        ):
            row[f"{name}_{column}"] = line.get(key)
    return row


def shortened(
    world: str, variants: str, shares: list[float], seeds: list[int], launched: float | None = None
) -> list[Row]:
    """Trains each seed for each share of the iterations, with no curve. Returns means by share."""
    config, rows = empjax.load_config(world, variants), []
    for share in shares:
        iterations = math.ceil(share * config.iterations)
        problem = Problem(override(config, {"iterations": iterations}))
        blank = problem.blank_agent(problem.statistics)
        trainer, runs = Trainer(problem, blank, parallel.plan(1)), []
        for seed in seeds:
            start, _ = trainer.untrained(seed, blank), trainer.program
            began = time.perf_counter()
            (((agent, _), _),) = trainer.advance([(seed, start, iterations)])
            run = {"train_seconds": time.perf_counter() - began}
            run |= {"from_launch_seconds": time.time() - launched} if launched else {}
            runs.append(run | {"nats": curve.score_at(problem, seed, iterations, agent).nats})
        rows.append({"share": share} | {k: float(np.mean([x[k] for x in runs])) for k in runs[0]})
    return rows


def iteration(
    world: str, variants: str, changes: dict[str, Any], repeats: int = 3, seeds: int = 1
) -> Row:
    """Compiles the loop, and times an iteration of all `seeds`."""
    problem, plan = (
        Problem(override(empjax.load_config(world, variants), changes)),
        parallel.plan(seeds),
    )
    began, chunk = time.perf_counter(), curve.chunk(problem.config)
    trainer = Trainer(problem, blank := problem.blank_agent(problem.statistics), plan)
    size = parallel.buffer_bytes(trainer.program) * jax.device_count()
    compile_seconds, start = time.perf_counter() - began, trainer.untrained(0, blank)
    seconds = min(_seconds(lambda: trainer.advance([(0, start, chunk)])) for _ in range(repeats))
    seconds *= -(-seeds // plan.size) / chunk
    return {
        "devices": jax.device_count(),
        "parameters": optax.tree.size([start.agent.params[x] for x in ("encoder", "policy")]),
        "compile_seconds": compile_seconds,
        "iteration_seconds": seconds,
        "steps_per_second": seeds * problem.method.env_steps(problem.task, start.agent) / seconds,
        "buffers_mib": size / 2**20,
        "peak_mib": _peak_bytes() / 2**20,
    }


def _peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def world_alone(world: str) -> Row:
    """Times the world under random actions, each episode with noise of its own."""
    env, params = empjax.make(world)
    task, episodes, steps = make_task(env, params), 2**14, sum(env.lengths(params))

    def episode(key: jax.Array) -> jax.Array:
        def step(carry: Any, inputs: Any) -> Any:
            return task.step(inputs[0], carry, inputs[1]), None

        keys = jax.random.split(key, steps + 2)
        actions = jax.random.uniform(keys[0], (steps, env.action_size), minval=-1)
        return jax.lax.scan(step, task.start(keys[1]), (keys[2:], actions))[0].observation.sum()

    run = parallel.jit(
        lambda key: parallel.sharded_map(episode, jax.random.split(key, episodes), 256)
    )
    return {"steps_per_second": episodes * steps / _steady(lambda: run(jax.random.key(0)))}


def matmul() -> Row:
    matrix, square = (
        jnp.ones((2048, 2048)),
        jax.jit(lambda x: jnp.matmul(x, x, precision="highest")),
    )
    return {"float32_gflops": 2 * 2048**3 / _steady(lambda: square(matrix)) / 1e9}


def calls(workdir: str, world: str) -> Row:
    """Times the Python calls on a trained run."""
    load = empjax.load  # Imports first, so that they are not counted.
    env, params = empjax.make(world)
    row = {"load_seconds": _seconds(lambda: load(workdir))}
    agent = load(workdir)
    row["evaluate_seconds"] = _seconds(lambda: empjax.evaluate(agent, env, params))
    context = agent.begin(env.reset(jax.random.key(0), params)[0])
    skillset, skills = agent.skillset(context), jnp.zeros((10**6, agent.skill_dim))
    act, batched, skill = (
        jax.jit(agent.act),
        jax.jit(jax.vmap(agent.act, (None, None, 0))),
        skills[0],
    )
    row["act_microseconds"] = 1e6 * _steady(lambda: act(skillset, context, skill), 1000)
    row["million_acts_seconds"] = _steady(lambda: batched(skillset, context, skills))
    return row


def score(world: str, variants: str) -> Row:
    result = empjax.train(override(empjax.load_config(world, variants), {"seed": 10})).result
    return {
        "nats": result["nats"],
        "train_seconds": result["train_seconds"],
        "on_accelerator": not parallel.on_cpu(),
    }


def curve_within(world: str, variants: str, seconds: float) -> list[Row]:
    """Trains until `seconds` of training have passed. Returns the lines of metrics so far."""
    lines: list[Row] = []

    def keep(line: Row) -> None:
        lines.append(line)
        if line["train_seconds"] > seconds:
            raise TimeoutError

    with contextlib.suppress(TimeoutError):
        empjax.train(empjax.load_config(world, variants), callback=keep)
    return lines
