"""The lines of metrics, and the points of the learning curve among them."""

import math

import jax
import numpy as np
from ml_collections import ConfigDict

from ..agent import Agent
from ..envs import checks
from ..envs.task import Task
from ..errors import EmpjaxError
from ..evaluation import evaluator
from ..storage.snapshots import Snapshot
from ..types import Line, Params, PyTree
from . import seeds
from .problem import Problem
from .program import State, Trainer

LINES, LONGEST_CHUNK = 40, 500
SCORE_SHARE, FEWEST_EPISODES, LONGEST_CHEAP_SKILL = 0.1, 256, 32
MOST_STEPS_BESIDE_A_MODEL = 400_000


def chunk(config: ConfigDict) -> int:
    """Returns the number of iterations between two lines."""
    return config.log_every or min(math.ceil(config.iterations / LINES), LONGEST_CHUNK)


def rounds_at(config: ConfigDict, iteration: int) -> int:
    """Returns the evaluator's rounds at `iteration`, or 0 between the curve's points.

    The first point gets as many as the last, so that their difference is what training gained.
    """
    settings, total = config.evaluation, config.iterations
    if iteration in (0, total):
        return settings.rounds
    now, before = (
        i * settings.curve_points // total for i in (iteration, iteration - chunk(config))
    )
    return settings.curve_rounds if now > before else 0


def score_episodes(problem: Problem, agent: Agent) -> int | None:
    """Returns the episodes of the first and of the last score, or None for as many as they need.

    Where steps are costly, the curve's scores together get `SCORE_SHARE` of training's steps.
    """
    settings, task = problem.config.evaluation, problem.evaluation_task
    cheap = task.abilities.scales or task.skill_steps <= LONGEST_CHEAP_SKILL
    if settings.episodes or (cheap and not task.abilities.host_batch):
        return settings.episodes
    steps = SCORE_SHARE * problem.config.iterations * problem.method.env_steps(problem.task, agent)
    if problem.config.model.enabled:  # Training's own steps are then cheap ones.
        steps = min(steps, MOST_STEPS_BESIDE_A_MODEL)
    scores = 2 + (settings.curve_points - 1) * settings.curve_rounds / settings.rounds
    return max(FEWEST_EPISODES, int(steps / scores / task.episode_steps))


def planned_steps(problem: Problem, agent: Agent, iteration: int) -> int:
    """Returns about how many steps a run has left, in training and in its longest scores."""
    config, task = problem.config, problem.evaluation_task
    episodes = score_episodes(problem, agent) or config.evaluation.rounds * evaluator.BLOCK
    scoring = (1 + (iteration == 0)) * episodes * task.episode_steps
    return scoring + (config.iterations - iteration) * problem.method.env_steps(problem.task, agent)


def measure(
    trainer: Trainer,
    seed: int,
    last: Snapshot,
    iteration: int,
    state: State,
    sums: dict[str, float],
) -> tuple[Line, Params]:
    """Returns the line after `last`, and the posterior that the evaluator has fitted last."""
    problem = trainer.problem
    dropped, played = (sums.pop(name, 0) for name in ("dropped_episodes", "episodes"))
    if checks.too_many_failures(dropped, played, independent=False):
        raise checks.common_failures(problem.task, dropped / played, f"by iteration {iteration}")
    _check_finite(iteration, (state, sums))
    line: Line = {
        "iteration": iteration,
        **trainer.progress(iteration, state),
        **{name: total / (iteration - last.iteration) for name, total in sums.items()},
        "dropped_episodes": int(dropped)
        + (last.line.get("dropped_episodes", 0) if iteration else 0),
    }
    if not rounds_at(problem.config, iteration):
        return line, last.agent.posterior
    earlier, posterior = last.agent.posterior, None
    scored_in_model = iteration == problem.config.iterations or not problem.has_world
    if scored_in_model and (found := trainer.in_model(state)):
        first = None if problem.has_world else earlier and earlier.get("embedded", earlier)
        score = score_at(problem, seed, iteration, found[1], first, found[0])
        line |= {"model_nats": score.nats, "model_stderr": score.stderr}
        images = state[0].spec.observations.images
        posterior = {"embedded": score.posterior} if images else score.posterior
    if problem.has_world:
        score = score_at(problem, seed, iteration, state[0], earlier)
        line |= {"eval_nats": score.nats, "eval_stderr": score.stderr}
        line["dropped_episodes"] += score.dropped_episodes
        posterior = score.posterior
        if problem.config.model.enabled:
            before = max((x.get("score_steps", 0) for x in last.metrics), default=0)
            line["score_steps"] = before + score.episodes * problem.evaluation_task.episode_steps
    line.setdefault("train_nats", score.nats)
    return line, posterior


def score_at(
    problem: Problem,
    seed: int,
    iteration: int,
    agent: Agent,
    earlier: Params = None,
    model: Task | None = None,
) -> evaluator.Score:
    """Scores a point of the curve. A short fit goes on from the `earlier` point's posterior."""
    config, key = problem.config, seeds.evaluation_key(seed, iteration)
    first = earlier if iteration < config.iterations else None
    rounds, episodes = rounds_at(config, iteration), score_episodes(problem, agent)
    if episodes:
        episodes = max(FEWEST_EPISODES // 4, episodes * rounds // config.evaluation.rounds)
    score = evaluator.evaluate(
        key, model or problem.evaluation_task, agent, rounds, first, episodes
    )
    _check_finite(iteration, score.nats)
    return score


def _check_finite(iteration: int, tree: PyTree) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise EmpjaxError(
            f"Training stopped: a loss or a parameter was not finite by iteration {iteration}. "
            "Every checkpoint is from before that. Lower the learning rates."
        )
