"""The benchmark's measurements. Each runs in a process of its own, and returns one table row."""

import contextlib
import math
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

import empjax
from empjax.config import override
from empjax.devices import parallel
from empjax.training import loop
from empjax.training.problem import Problem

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


def baseline(world: str, variants: str, workdir: str) -> Row:
    """Trains seed 10, unless `workdir` holds it already."""
    result = empjax.train(
        override(empjax.load_config(world, variants), {"seed": 10}), workdir
    ).result
    return {name: result[name] for name in ("nats", "train_seconds")}


def sprint(world: str, variants: str, share: float, launched: float) -> Row:
    """Trains seed 10 with a `share` of the iterations and no curve, and then scores it."""
    config = empjax.load_config(world, variants)
    iterations = math.ceil(share * config.iterations)
    changes = {"iterations": iterations, "log_every": iterations}
    trainer = loop.Trainer(Problem(override(config, changes)))
    program, arguments = trainer.program, trainer.stack([(10, trainer.untrained(10))])
    advance, began = program.result(), time.perf_counter()
    with parallel.one_blas_thread():
        state = jax.tree.map(lambda x: x[0], jax.device_get(advance(*arguments)[0]))
    row = {
        "train_seconds": time.perf_counter() - began,
        "from_launch_seconds": time.time() - launched,
    }
    return {
        "share": share,
        "nats": trainer.measure(10, iterations, state, {}, None)[0]["eval_nats"],
    } | row


def iteration(
    world: str, variants: str, changes: dict[str, Any], repeats: int = 3, seeds: int = 1
) -> Row:
    """Compiles the loop, and times an iteration of all `seeds`."""
    trainer = loop.Trainer(Problem(override(empjax.load_config(world, variants), changes)), seeds)
    start = trainer.untrained(0)
    agent, arguments = start.agent, trainer.stack([(0, start)])
    began = time.perf_counter()
    advance = trainer.program.result()
    compile_seconds = time.perf_counter() - began
    with parallel.one_blas_thread():
        seconds = min(_seconds(lambda: advance(*arguments)) for _ in range(repeats))
    seconds *= -(-seeds // trainer.plan.size) / trainer.chunk
    size = parallel.buffer_bytes(advance) * jax.device_count()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {
        "devices": jax.device_count(),
        "parameters": optax.tree.size([agent.params[part] for part in ("encoder", "policy")]),
        "compile_seconds": compile_seconds,
        "iteration_seconds": seconds,
        "steps_per_second": seeds * trainer.method.env_steps(agent) / seconds,
        "buffers_mib": size / 2**20,
        "peak_mib": peak / 2**20,
    }


def world_alone(world: str) -> Row:
    """Times the world under random actions, each episode with noise of its own."""
    env, params = empjax.make(world)
    task, episodes, steps = env.task(params), 2**14, sum(env.lengths(params))

    def episode(key: jax.Array) -> jax.Array:
        def step(carry: Any, inputs: Any) -> Any:
            return task.step(inputs[0], carry[0], inputs[1])[:2], None

        keys = jax.random.split(key, steps + 2)
        actions = jax.random.uniform(keys[0], (steps, env.action_size), minval=-1)
        return jax.lax.scan(step, task.reset(keys[1]), (keys[2:], actions))[0][1].sum()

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
