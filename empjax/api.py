"""The public calls, which compose the rest."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from . import figures
from .agent import Agent, Context, rollout
from .agent.own_networks import attach_encoder
from .config.kinds import count
from .config.settings import DEFAULTS, HISTORIES, SEEDS, SETTINGS
from .devices import parallel
from .envs import checks, registry
from .envs.task import HistoryFunction, Task
from .errors import EmpjaxError
from .evaluation import evaluator
from .storage import directory, results
from .storage.files import PathLike, local_path
from .training import runs, saving
from .training.problem import Problem, history_of
from .training.runs import Run

Callback = Callable[[dict[str, Any]], Any]


def train(
    config: ConfigDict,
    workdir: PathLike | None = None,
    *,
    fresh: bool = False,
    callback: Callback | None = None,
    env: Any = None,
    env_params: Any = None,
    eval_env_params: Any = None,
    history: HistoryFunction | None = None,
    encoder: Any = None,
    posterior: Any = None,
    init_from: Agent | None = None,
) -> Run:
    """Trains an agent, and scores it. docs/custom.md explains the arguments from `env` on.

    Args:
        config: From `load_config`.
        workdir: The run directory. If it holds this run already, training resumes. Without one,
            nothing is written.
        fresh: Starts anew, and keeps the run that was in `workdir` beside it.
        callback: Called with each new line of metrics.
        env: A gymnax environment, in place of `config.world.name`.
        env_params: Its parameters, in place of `config.world.params`.
        eval_env_params: Those for scores and figures; by default, the same.
        history: A function (key, observation) -> action, for the history's steps.
        encoder: A linen module, in place of the agent's encoder.
        posterior: A linen module, in place of the training posterior.
        init_from: An agent with the same architecture, whose weights training starts from.
    """
    workdir = None if workdir is None else local_path(workdir)
    problem = Problem(
        config, env, env_params, eval_env_params, history, encoder, posterior, init_from
    )
    workdirs = {problem.config.seed: workdir}
    (run,) = runs.run_seeds(
        problem, workdirs, fresh, lambda _, line: callback and callback(line)
    ).values()
    if isinstance(run, Exception):
        raise run
    return run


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
    problem, seeds = Problem(config, **own), SEEDS.checked("seeds", seeds)
    first = problem.config.seed
    SETTINGS["seed"][1].checked("The last seed", first + seeds - 1)
    if workdir is not None and directory.RunDirectory(workdir).has("agent.json"):
        raise EmpjaxError(f"{workdir} holds a single run. Give the seeds another workdir.")
    workdirs = {
        seed: None if workdir is None else Path(workdir, f"seed-{seed}")
        for seed in range(first, first + seeds)
    }
    return runs.run_seeds(
        problem, workdirs, fresh, lambda seed, line: callback and callback(line | {"seed": seed})
    )


def load(workdir: PathLike, *, encoder: Any = None, posterior: Any = None) -> Agent:
    """Returns the agent in a run directory's newest whole checkpoint. Changes nothing there.

    Args:
        workdir: The run directory.
        encoder: The user's module, if the agent was trained with one.
        posterior: Accepted so that the same modules can be passed as to `train`. Only training
            uses it: an agent keeps the evaluator's.
    """
    parallel.use_all_cores()
    agent, _ = saving.load_agent(directory.RunDirectory(workdir))
    return runs.detached(attach_encoder(agent, encoder))


def evaluate(
    agent: Agent,
    env: Any,
    env_params: Any = None,
    key: jax.Array | None = None,
    *,
    rounds: int = DEFAULTS["evaluation.rounds"],
    history: HistoryFunction | None = None,
) -> evaluator.Score:
    """Fits a fresh posterior to `agent` in `env`, and scores it on other episodes.

    Args:
        agent: From `train` or `load`.
        env: A gymnax environment with the agent's spaces. A shipped world sets the lengths of the
            history and the skill. In any other, they are those that the agent was trained with.
        env_params: Its parameters; by default, `env.default_params`.
        key: A JAX key; by default, that of seed 0.
        rounds: How long the posterior is fitted. More rounds give a tighter bound.
        history: The history function, if the agent was trained with one.
    """
    rounds = SETTINGS["evaluation.rounds"][1].checked("rounds", rounds)
    task = evaluation_task(agent, env, env_params, history)
    score = evaluator.evaluate(jax.random.key(0) if key is None else key, task, agent, rounds)
    if not np.isfinite(score.nats):
        raise EmpjaxError(
            f"The score is not finite. Check that {type(env).__name__} gives no NaN or infinity."
        )
    return score


class Estimate(NamedTuple):
    """A mean over sampled skills, and its standard error."""

    nats: jax.Array
    stderr: jax.Array


def empowerment(
    agent: Agent,
    env: Any,
    state: Any,
    context: Context,
    env_params: Any = None,
    key: jax.Array | None = None,
    *,
    samples: int = 256,
) -> Estimate:
    """Returns the learned empowerment of one history. It works under `jax.jit` and `jax.vmap`.

    Random skills run from `state`, and the posterior that the evaluator fitted to this agent names
    them. So the value is a lower bound, and its mean over histories is the run's score.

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
    task, key = _task(agent, env, env_params), jax.random.key(0) if key is None else key
    keys = jax.random.split(key, count(1, 2**24).checked("samples", samples))
    with checks.tracing(f"{type(env).__name__}.step, from this state,"):
        return _estimate(keys, task, agent, state, context)


@jax.jit
def _estimate(keys: jax.Array, task: Task, agent: Agent, state: Any, context: Context) -> Estimate:
    blank = jax.tree.map(jnp.zeros_like, task.reset(keys[0])[1])
    start = rollout.Carry(task.episode(state, blank), blank, context)

    def information(key: jax.Array) -> jax.Array:
        ending = rollout.run_from(rollout.Keys.split(key), task, agent, start)
        return agent.density(ending.context, ending.outcome).information(ending.skill)

    nats = jax.lax.map(information, keys, batch_size=evaluator.BLOCK)
    return Estimate(nats.mean(), nats.std() / len(keys) ** 0.5)


def plot(run: Run | list[dict[str, Any]]) -> Any:
    """Returns a matplotlib figure: a run's skills and curve, or the curve of lines of metrics.

    Given the records of `load_results`, it compares their pooled curves.
    """
    if isinstance(run, Run):
        return figures.overview(run.task, run.agent, run.metrics, run.result)
    if isinstance(run, list) and all(isinstance(line, dict) for line in run):
        if run and all("label" in record for record in run):
            return figures.of_sweep(results.curves_by_world(run))
        return figures.curve_alone(run)
    raise EmpjaxError(
        f"plot takes what train returns, lines of metrics or records, not {run!r:.80}."
    )


def evaluation_task(agent: Agent, env: Any, env_params: Any, history: Any) -> Task:
    """Returns the task of `evaluate`, once it is clear that the agent can act in it."""
    task = _task(agent, env, env_params)
    # The spec may come from someone else's directory, so nothing that it names is imported.
    name = agent.spec.history if agent.spec.history in HISTORIES else "own"
    task = task.replace(history=history_of(name, history))
    checks.check_fits(task, agent.spec.actions, agent.spec.observations)
    return task


def _task(agent: Agent, env: Any, env_params: Any) -> Task:
    if not isinstance(agent, Agent):
        raise EmpjaxError(f"Expected an agent, not {agent!r:.80}. Give run.agent, or load one.")
    shipped, spec = registry.is_shipped(env), agent.spec
    params = env.default_params if env_params is None else env_params
    return env.task(params) if shipped else Task(env, params, spec.history_steps, spec.skill_steps)
