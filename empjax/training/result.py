"""A finished run, and its result.json."""

import dataclasses
import datetime
from pathlib import Path

import jax
from ml_collections import ConfigDict

from .. import __version__, figures
from ..agent import Agent
from ..envs import statistics
from ..envs.task import Task
from ..evaluation import probes, robots
from ..storage.directory import RunDirectory
from ..storage.snapshots import Snapshot
from ..types import Json, Line
from . import curve, seeds
from .problem import Problem
from .specs import skill_advice

_FROM_THE_LAST_LINE = ("env_steps", "compile_seconds", "train_seconds", "seconds")
_OF_A_MODEL = ("real_steps", "model_steps", "model_nats", "model_stderr", "score_steps")


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. `metrics` and `result` are what metrics.jsonl and result.json hold."""

    agent: Agent
    metrics: list[Line] = dataclasses.field(repr=False)
    result: Json
    config: ConfigDict = dataclasses.field(repr=False)
    workdir: Path | None
    task: Task | None = dataclasses.field(repr=False)  # The real world of the score, if any.


def conclude(
    problem: Problem, seed: int, end: Snapshot, untrained: Agent | None
) -> tuple[Json, list[probes.Traces]]:
    """Returns the result, and the traces of the probes: the agent's, and any `untrained` one's."""
    config, task, agent, last = problem.config, problem.evaluation_task, end.agent, end.line
    agents = [agent] + ([untrained] if untrained else [])
    traces = probes.trace(task, *agents) if probes.applies(task, agent) else []
    found = {
        "world": config.world.name,
        "method": type(problem.method).__name__ if config.method == "own" else config.method,
        "variants": list(config.variants),
        "seed": seed,
        "nats": last.get("eval_nats"),
        "nats_stderr": last.get("eval_stderr"),
        "untrained_nats": end.metrics[0].get("eval_nats"),
        "ceiling": task.abilities.ceiling,
        "published": task.abilities.published,
        **statistics.report(agent.statistics, agent.spec.observations, config.world.outcome),
        "dropped_episodes": last.get("dropped_episodes", 0),
        **{name: last[name] for name in _FROM_THE_LAST_LINE},
        "devices": f"{jax.device_count()} x {jax.devices()[0].device_kind}",
        "empjax": __version__,
        "jax": jax.__version__,
        "finished": datetime.datetime.now().astimezone().isoformat(" ", "seconds"),
        "probe": probes.scores(traces[0], task.history_steps) if traces else {},
    }
    found |= {name: last[name] for name in _OF_A_MODEL if name in last}
    if "controllable" in agent.statistics:
        found["controllable"] = int(agent.statistics["controllable"])
    if advice := skill_advice(agent.spec, agent.statistics, found["nats"]):
        found["advice"] = advice
    if not problem.has_world:
        return found | {"untrained_model_nats": end.metrics[0]["model_nats"]}, traces
    if episodes := curve.score_episodes(problem, agent):
        found["score_episodes"] = episodes
    key = seeds.evaluation_key(seed, config.iterations + 1)
    if task.abilities.position and not task.abilities.scales:
        found["coverage"] = robots.coverage(key, task, agent)
    if extent := config.evaluation.goal_range:
        found["goal_distance"] = robots.goal_distance(key, task, agent, extent)
    return found, traces


def draw(
    folder: RunDirectory,
    task: Task,
    agent: Agent,
    end: Snapshot,
    result: Json,
    traces: list[probes.Traces],
) -> None:
    posterior = end.agent.posterior
    agent = agent.replace(posterior=posterior.get("embedded", posterior))
    drawn = figures.of_run(task, agent, end.metrics, result, traces)
    figures.save(folder.figures, drawn)


def detached(agent: Agent) -> Agent:
    """Takes the agent off the mesh, so that it goes with the user's own arrays on any device."""
    return jax.device_put(jax.device_get(agent))
