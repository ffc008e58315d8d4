"""`train`, `load` and `evaluate`, which compose the rest."""

import dataclasses
import datetime
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from . import __version__, evaluator, figures, loop, parallel, probe
from .agent import Agent
from .agent.spaces import Actions
from .config import resolve
from .config.settings import DEFAULTS
from .errors import EmpjaxError
from .rundir import directory, snapshots
from .worlds.task import Task

log = logging.getLogger("empjax")


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. `metrics` and `result` are what metrics.jsonl and result.json hold."""

    agent: Agent
    metrics: list[dict[str, Any]] = dataclasses.field(repr=False)
    result: dict[str, Any]
    config: ConfigDict = dataclasses.field(repr=False)
    workdir: Path | None


def train(
    config: ConfigDict,
    workdir: str | os.PathLike[str] | None = None,
    *,
    fresh: bool = False,
    callback: Callable[[dict[str, Any]], Any] | None = None,
) -> Run:
    """Trains an agent, and scores it.

    Args:
        config: From `load_config`.
        workdir: The run directory. If it holds this run already, training resumes. Without one,
            nothing is written.
        fresh: Starts anew, and keeps the run that was in `workdir` beside it.
        callback: Called with each new line of metrics.
    """
    config = resolve(config)
    trainer = loop.Trainer(config)
    report = (lambda line: callback(dict(line))) if callback else (lambda line: None)
    if workdir is None:
        for snapshot in trainer.run():
            report(snapshot.metrics[-1])
        return _finish(trainer, snapshot, None)

    folder = directory.RunDirectory(workdir)
    with folder.claim(config, trainer.spec.to_json(), fresh):
        resumed = snapshots.resume(folder, trainer)
        if resumed and resumed.iteration == config.iterations:
            if not folder.has("result.json"):
                return _finish(trainer, resumed, folder)
            result = folder.read("result.json")
            log.info("This run had already finished, at %s.", result.get("finished"))
            return Run(_detached(resumed.agent), resumed.metrics, result, config, folder.path)
        if resumed:
            log.info("Resuming from iteration %d.", resumed.iteration)
        with snapshots.saver(folder, resumed) as keep:
            for snapshot in trainer.run(resumed):
                keep(snapshot)
                report(snapshot.metrics[-1])
        return _finish(trainer, snapshot, folder)


def load(workdir: str | os.PathLike[str]) -> Agent:
    """Returns the agent in a run directory's newest whole checkpoint. Changes nothing there."""
    parallel.use_all_cores()
    agent, _ = snapshots.load_agent(directory.RunDirectory(workdir))
    return _detached(agent)


def evaluate(
    agent: Agent,
    env: Any,
    env_params: Any = None,
    key: jax.Array | None = None,
    *,
    rounds: int = DEFAULTS["evaluation.rounds"],
) -> evaluator.Score:
    """Fits a fresh posterior to `agent` in `env`, and scores it on other episodes.

    Args:
        agent: From `train` or `load`.
        env: A gymnax environment with the agent's spaces. A shipped world sets the lengths of the
            history and the skill. In any other, they are those that the agent was trained with.
        env_params: Its parameters; by default, `env.default_params`.
        key: A JAX key; by default, that of seed 0.
        rounds: How long the posterior is fitted. More rounds give a tighter bound.
    """
    if not hasattr(env, "step_env"):
        raise EmpjaxError(f"Expected a gymnax environment, not {env!r}. Get one from empjax.make.")
    if rounds < 1:
        raise EmpjaxError(f"rounds must be at least 1, not {rounds}.")
    spec, params = agent.spec, env.default_params if env_params is None else env_params
    shape, actions = (
        getattr(env.observation_space(params), "shape", None),
        Actions.of(env.action_space(params)),
    )
    if (shape and tuple(shape), actions) != (spec.observation_shape, spec.actions):
        raise EmpjaxError(
            f"The agent takes observations of shape {spec.observation_shape} and gives "
            f"{spec.actions}, but {env.name} has {shape} and {actions}. "
            "Give a world with the agent's spaces."
        )
    from .worlds.base import World  # Late, because importing gymnax starts JAX's backend.

    own = isinstance(env, World)
    task = env.task(params) if own else Task(env, params, spec.history_steps, spec.skill_steps)
    score = evaluator.evaluate(jax.random.key(0) if key is None else key, task, agent, int(rounds))
    if not np.isfinite(score.nats):
        raise EmpjaxError(
            f"The score is not finite. Check that {env.name} gives no NaN or infinity."
        )
    return score


def _detached(agent: Agent) -> Agent:
    """Takes the agent off the mesh, so that it goes with the user's own arrays on any device."""
    return jax.device_put(jax.device_get(agent))


def _finish(
    trainer: loop.Trainer, snapshot: loop.Snapshot, folder: directory.RunDirectory | None
) -> Run:
    """Probes the representation and, given a directory, draws the figures and writes the result."""
    task, traces = trainer.evaluation_task, []
    if trainer.spec.encoder != "identity":
        traces = probe.trace(task, snapshot.agent, *(trainer.untrained()[:1] if folder else ()))
    result = _result(trainer, snapshot)
    result["probe"] = probe.scores(traces[0], task.history_steps) if traces else {}
    if folder:
        figures.draw_all(folder.figures, trainer, snapshot.agent, snapshot.metrics, traces)
        folder.write("result.json", result)
    path = folder.path if folder else None
    return Run(_detached(snapshot.agent), snapshot.metrics, result, trainer.config, path)


def _result(trainer: loop.Trainer, snapshot: loop.Snapshot) -> dict[str, Any]:
    config, env, last = trainer.config, trainer.task.env, snapshot.metrics[-1]
    return {
        "world": config.world.name,
        "method": config.method,
        "variants": list(config.variants),
        "seed": config.seed,
        "nats": last["eval_nats"],
        "nats_stderr": last["eval_stderr"],
        "ceiling": env.ceiling,
        "published": env.published,
        **{
            name: last[name]
            for name in ("env_steps", "compile_seconds", "train_seconds", "seconds")
        },
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "empjax": __version__,
        "jax": jax.__version__,
        "finished": datetime.datetime.now().astimezone().isoformat(" ", "seconds"),
    }
