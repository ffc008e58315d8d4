"""The world of a run directory. Code that the directory names is never imported."""

import contextlib
import logging

from ..agent import Agent
from ..config.settings import HISTORIES, NO_WORLD
from ..envs import checks, registry, world_settings
from ..envs.task import HistoryFunction, Task
from ..errors import EmpjaxError
from ..storage import behaviour
from ..storage.directory import Identity, RunDirectory
from ..storage.identity import constants, digest
from ..types import Environment, EnvParams
from .worlds import code_of, history_of

log = logging.getLogger("empjax")


def task_for(
    agent: Agent, env: Environment, params: EnvParams | None, history: HistoryFunction | None = None
) -> Task:
    """Returns the task in which `agent` is scored, once it is clear that it can act there."""
    task = plain_task_for(agent, env, params)
    # The spec may come from someone else's directory, so nothing that it names is imported.
    name = agent.spec.history if agent.spec.history in HISTORIES else "own"
    task = task.replace(history=history_of(name, history))
    checks.check_task(task)
    checks.check_fits(task, agent.spec.actions, agent.spec.observations)
    return task


def plain_task_for(agent: Agent, env: Environment, params: EnvParams | None) -> Task:
    """As `task_for`, but with no history and no checks, so that `params` may be traced."""
    if not isinstance(agent, Agent):
        raise EmpjaxError(f"Expected an agent, not {agent!r:.80}. Give run.agent, or load one.")
    task = registry.make_task(env, params, (agent.spec.history_steps, agent.spec.skill_steps))
    if task.abilities.scales:  # The papers' worlds keep their own lengths.
        return task
    return task.replace(fewest_history_steps=agent.spec.fewest_history_steps)


def world_of(
    folder: RunDirectory, world: str | None, history: str | None
) -> tuple[Environment, EnvParams, HistoryFunction | None]:
    """Returns the environment, its parameters and any history function.

    Args:
        folder: The run.
        world: The name that the user gave, if any. The run's own world gets the run's parameters.
        history: The `module:function` that the user gave, if any.
    """
    saved = folder.config().world
    if saved.name == NO_WORLD and not world:
        raise EmpjaxError(
            "This run learned from data, with no environment. Name one, with --world."
        )
    if ":" in saved.name and not world:
        raise _name_it("world", saved.name)
    if saved.history not in HISTORIES and not history:
        raise _name_it("history", "module:function")
    name, function = world or saved.name, registry.import_named(history) if history else None
    env = registry.find(name)
    params = env.default_params
    # A class from a script is saved as __main__:Class, and named later by its file.
    if name.rpartition(":")[2] != saved.name.rpartition(":")[2]:
        return env, params, function
    params = world_settings.parameters(saved, env)[1]
    if "env" in folder.description().get("identity", {}) and _has_changed(folder, env, params):
        differs = "This world's code, arguments or parameters differ from those in training."
        if not world:
            raise EmpjaxError(
                f"{differs} Pass the original to empjax.evaluate, or give --world={name} to go on."
            )
        log.warning(differs)
    return env, params, function


def _has_changed(folder: RunDirectory, env: Environment, params: EnvParams) -> bool:
    task = registry.make_task(env, params)
    passed = {"env": digest(code_of(env)), "eval_env_params": digest(task.params)}
    with contextlib.closing(task.simulator):
        record = behaviour.record({"evaluation": task})
    return bool(
        folder.changes(Identity(passed, {"env": constants(code_of(env))}, record), only=passed)
    )


def _name_it(flag: str, saved: str) -> EmpjaxError:
    return EmpjaxError(
        f"This run's {flag} is the user's own code, and opening a directory imports none. "
        f"If you trust it, name it with --{flag}, as in {saved!r}."
    )
