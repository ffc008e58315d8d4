"""The public calls, which compose the rest."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from . import figures
from .agent import Agent, Context
from .agent.own_networks import attach_encoder
from .config.kinds import count
from .config.settings import DEFAULTS, SETTINGS
from .devices import parallel
from .envs import checks, registry
from .envs.adapters.gymnasium import source
from .envs.task import HistoryFunction
from .errors import EmpjaxError
from .evaluation import any_step, evaluator
from .evaluation.empowerment import Estimate, estimate
from .evaluation.reward import decisions
from .methods import Method
from .storage import directory, results, snapshots
from .storage.files import PathLike, local_path
from .training import curve, reopen, runs
from .training.problem import Problem
from .training.result import Run, detached
from .training.runs import Callback
from .types import Environment, EnvParams, Json, Key, WorldState

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HOST_STEPS = 400_000


def train(
    config: ConfigDict,
    workdir: PathLike | None = None,
    *,
    fresh: bool = False,
    callback: Callback | None = None,
    env: Environment | None = None,
    env_params: EnvParams | None = None,
    eval_env_params: EnvParams | None = None,
    history: HistoryFunction | None = None,
    encoder: nn.Module | None = None,
    posterior: nn.Module | None = None,
    init_from: Agent | None = None,
    method: Method | None = None,
    data: PathLike | None = None,
) -> Run:
    """Trains an agent, and scores it. docs/custom.md explains the arguments from `env` on.

    >>> import empjax
    >>> config = empjax.load_config("password", "direct,smoke")  # Leave out `smoke` for a real run.
    >>> run = empjax.train(config)
    >>> run.result["nats"] < run.result["ceiling"], run.metrics[-1]["iteration"]
    (True, 8)

    Args:
        config: From `load_config`.
        workdir: The run directory. If it holds this run already, training resumes. Without one,
            nothing is written.
        fresh: Starts anew, and keeps the run that was in `workdir` beside it.
        callback: Called with each new line of metrics.
        env: A gymnax or Gymnasium environment, or a function that makes a Gymnasium one, in
            place of `config.world.name`.
        env_params: Its parameters, in place of `config.world.params`.
        eval_env_params: Those for scores and figures; by default, the same.
        history: A function (key, observation) -> action, for the history's steps.
        encoder: A linen module, in place of the agent's encoder.
        posterior: A linen module, in place of the training posterior.
        init_from: An agent with the same architecture, whose weights training starts from.
        method: Your own method, in place of `config.method`. See docs/methods.md.
        data: Logged episodes, in an .npz file or a Minari data set. Training then takes no real
            step, and there is an environment, for the score, only if `env` gives one. See
            docs/model.md.
    """
    workdir = None if workdir is None else local_path(workdir)
    own = env, env_params, eval_env_params, history, encoder, posterior, init_from, method
    return runs.run_one(Problem(config, *own, data), workdir, fresh, callback)


def train_seeds(
    config: ConfigDict,
    seeds: int,
    workdir: PathLike | None = None,
    *,
    fresh: bool = False,
    callback: Callback | None = None,
    **own: Any,
) -> dict[int, Run | Exception]:
    """Trains `seeds` seeds from `config.seed` on, into `workdir`/seed-N, and compiles once.

    The other arguments are those of `train`. Each line that `callback` gets also has its "seed".

    Returns:
        For each seed, its run or the error that ended it.
    """
    workdir = None if workdir is None else local_path(workdir)
    return runs.run_several(Problem(config, **own), seeds, workdir, fresh, callback)


def load(
    workdir: PathLike, *, encoder: nn.Module | None = None, posterior: nn.Module | None = None
) -> Agent:
    """Returns the agent in a run directory's newest intact checkpoint. Changes nothing there.

    Args:
        workdir: The run directory.
        encoder: The user's module, if the agent was trained with one.
        posterior: Accepted so that the same modules can be passed as to `train`. Only training
            uses it: an agent keeps the evaluator's.
    """
    parallel.use_all_cores()
    agent, _ = snapshots.load_agent(directory.RunDirectory(workdir))
    return detached(attach_encoder(agent, encoder))


def evaluate(
    agent: Agent,
    env: Environment,
    env_params: EnvParams | None = None,
    key: Key | None = None,
    *,
    rounds: int = DEFAULTS["evaluation.rounds"],
    history: HistoryFunction | None = None,
    episodes: int | None = None,
) -> evaluator.Score:
    """Fits a fresh posterior to `agent` in `env`, and scores it on other episodes.

    Args:
        agent: From `train` or `load`.
        env: An environment with the agent's spaces. The papers' worlds set the lengths of
            the history and the skill. In any other, they are those that the agent was trained with.
        env_params: Its parameters; by default, `env.default_params`.
        key: A JAX key; by default, that of seed 0.
        rounds: How long the posterior is fitted. More rounds give a tighter bound.
        history: The history function, if the agent was trained with one.
        episodes: Plays only this many. By default that is 400,000 steps' worth in a Gymnasium
            world, and otherwise as many as the rounds need.
    """
    rounds = SETTINGS["evaluation.rounds"][1].checked("rounds", rounds)
    task = reopen.task_for(agent, env, env_params, history)
    episodes = SETTINGS["evaluation.episodes"][1].checked("episodes", episodes)
    if task.abilities.host_batch and not episodes:
        episodes = max(curve.FEWEST_EPISODES, HOST_STEPS // task.episode_steps)
    with contextlib.closing(task.simulator):
        key = jax.random.key(0) if key is None else key
        score = evaluator.evaluate(key, task, agent, rounds, episodes=episodes)
    if not np.isfinite(score.nats):
        raise EmpjaxError(
            f"The score is not finite. Check that {type(env).__name__} gives no NaN or infinity."
        )
    return score


def empowerment(
    agent: Agent,
    env: Environment,
    state: WorldState,
    context: Context,
    env_params: EnvParams | None = None,
    key: Key | None = None,
    *,
    samples: int = 256,
) -> Estimate:
    """Returns the learned empowerment of one history. It works under `jax.jit` and `jax.vmap`.

    Random skills run from `state`, and a posterior names them from the context and the outcome, so
    the value is a lower bound. The history may have any length: the first call for an agent and a
    world fits a posterior to starts at all steps, which takes some seconds. That fit is remembered
    unless `agent` or `env_params` is traced, so let a jitted function close over those two.

    Args:
        agent: From `train` or `load`.
        env: A gymnax environment with the agent's spaces.
        state: Its state after the history. The agent never sees it.
        context: The agent's context after the history, from `begin` and `observe`.
        env_params: The environment's parameters; by default, `env.default_params`.
        key: A JAX key; by default, that of seed 0.
        samples: The number of skills.
    """
    if not isinstance(context, Context):
        raise EmpjaxError("Expected the context that agent.begin or agent.observe returns.")
    task = reopen.plain_task_for(agent, env, env_params)
    checks.require_copies(task, "empowerment")
    key = jax.random.key(0) if key is None else key
    keys = jax.random.split(key, count(1, 2**24).checked("samples", samples))
    with checks.tracing(f"{task.name}.step, from this state,"):
        return estimate(keys, task, agent, any_step.posterior_for(task, agent), state, context)


def skill_env(
    agent: Agent,
    env: Environment,
    env_params: EnvParams | None = None,
    *,
    skill_steps: int | None = None,
    features: bool = False,
) -> tuple[Environment, EnvParams]:
    """Returns an environment whose actions are the agent's skills, and its parameters.

    A step runs one skill, or stops where the episode ends, and its reward is the sum of `env`'s.
    A Gymnasium environment gives a Gymnasium one, with None for parameters. Any JAX environment
    gives a gymnax one. docs/reward.md has examples.

    Args:
        agent: From `train` or `load`.
        env: An environment with the agent's spaces, or a function that makes a Gymnasium one.
        env_params: Its parameters; by default, `env.default_params`.
        skill_steps: The steps of a skill; by default, as in training.
        features: Observations are the agent's representation, in place of the environment's.
    """
    if not isinstance(agent, Agent):
        raise EmpjaxError(f"Expected an agent, not {agent!r:.80}. Give run.agent, or load one.")
    steps = SETTINGS["world.skill_steps"][1].checked("skill_steps", skill_steps)
    steps, spec = steps or agent.skill_steps, agent.spec
    if made := source.one(env, env_params):
        from .evaluation.reward.gymnasium_env import SkillWrapper

        return SkillWrapper(made, agent, steps, features), None
    task = decisions.tallied(*registry.make_simulator(env, env_params), steps)
    task.simulator.check(task.params)
    checks.check_fits(task, spec.actions, spec.observations)
    from .evaluation.reward.gymnax_env import SkillEnvironment

    return SkillEnvironment(task, agent, features), task.params


def plot(run: Run | list[Json], labels: Mapping[str, str] | None = None) -> "Figure":
    """Returns a matplotlib figure: a run's skills and curve, or the curve of lines of metrics.

    Given the records of `load_results`, it compares their pooled curves. `labels` then has the
    text to show in place of any label in the legend, or of a world's name.
    """
    if isinstance(run, Run):
        if run.task is None:
            return figures.curve_alone(run.metrics)
        with contextlib.closing(run.task.simulator):
            return figures.overview(run.task, run.agent, run.metrics, run.result)
    if isinstance(run, list) and all(isinstance(line, dict) for line in run):
        if run and all("label" in record for record in run):
            return figures.of_sweep(results.curves_by_world(run), labels=labels)
        return figures.curve_alone(run)
    raise EmpjaxError(
        f"plot takes what train returns, lines of metrics or records, not {run!r:.80}."
    )
