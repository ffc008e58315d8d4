"""From a config and what the user passed to the tasks of a run: training's, and evaluation's."""

from ml_collections import ConfigDict

from ..config.settings import HISTORIES
from ..envs import registry, world_settings
from ..envs.adapters.gymnasium.source import Source
from ..envs.task import HistoryFunction, Task
from ..errors import EmpjaxError
from ..models import spaces
from ..models.log import Log
from ..storage.identity import digest
from ..types import Environment, EnvParams

Tasks = tuple[Task, Task]


def from_env(
    config: ConfigDict,
    env: Environment | None,
    env_params: EnvParams | None,
    eval_env_params: EnvParams | None,
    history: str | HistoryFunction,
) -> tuple[Environment, ConfigDict, Tasks]:
    """Returns the adopted environment, the resolved config and the tasks, which may be one."""
    name = config.world.name if env is None else None
    env = registry.find(config.world.name) if env is None else registry.adopt(env)
    config = world_settings.resolve(config, env, env_params, eval_env_params, name)
    lengths, fewest = world_settings.lengths_of(config.world)

    def task(params: EnvParams) -> Task:
        made = registry.make_task(env, params, lengths, history)
        return made.replace(fewest_history_steps=fewest)

    training, evaluation = world_settings.parameters(config.world, env, env_params, eval_env_params)
    first = task(training)
    return (
        env,
        config,
        (first, first if digest(training) == digest(evaluation) else task(evaluation)),
    )


def from_data(
    config: ConfigDict, data: Log, history: str | HistoryFunction
) -> tuple[ConfigDict, Tasks]:
    """Returns the resolved config, and tasks that have the data's spaces and no dynamics."""
    config = world_settings.without_world(config)
    lengths, fewest = world_settings.lengths_of(config.world)
    task = Task(spaces.NoWorld(data), None, *lengths, history, fewest_history_steps=fewest)
    return config, (task, task)


def history_of(name: str, given: str | HistoryFunction | None) -> str | HistoryFunction:
    """Returns a task's `history`, from the setting and the function that may have been passed."""
    if callable(given) or name in HISTORIES:
        return given if callable(given) else name
    if name == "own":
        raise EmpjaxError("This run's history is the user's function. Pass it again, as history=.")
    return registry.import_named(name)


def code_of(env: Environment) -> object:
    """Returns what a run's identity hashes of an adopted environment."""
    return env.code if isinstance(env, Source) else env
