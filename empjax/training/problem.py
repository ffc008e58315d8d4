"""`Problem`: a config and what the user passed with it, checked and made ready for training."""

import functools
import logging
import os

import flax.linen as nn
import jax
from ml_collections import ConfigDict

from .. import config as configs
from ..agent import Agent, Spec
from ..config.settings import NO_WORLD
from ..devices import parallel
from ..envs import statistics
from ..envs.statistics import Statistics
from ..envs.task import HistoryFunction, Task
from ..errors import EmpjaxError
from ..methods import METHODS, Method
from ..methods.base import EmpowermentMethod
from ..models import files, spaces
from ..models.log import Log
from ..storage import behaviour
from ..storage.directory import Identity
from ..storage.files import PathLike, local_path
from ..storage.identity import constants, digest
from ..types import Environment, EnvParams, Json
from . import worlds
from .specs import image_encoder_for, skill_advice, spec_for


class Problem:
    """The arguments are those of `empjax.train`.

    Attributes:
        config: Resolved, and describing the arguments as far as JSON can.
        method: With the config's settings.
        task: For training. `evaluation_task` is for scores and figures.
        spec: The agent's.
        data: The logged episodes, in the task's shapes, if the user gave any.
        has_world: There is an environment. With data there is one only if `env` is given, or if
            `named` says that the user chose `config.world.name`. Else the tasks have only spaces.
    """

    def __init__(
        self,
        config: ConfigDict,
        env: Environment | None = None,
        env_params: EnvParams | None = None,
        eval_env_params: EnvParams | None = None,
        history: str | HistoryFunction | None = None,
        encoder: nn.Module | None = None,
        posterior: nn.Module | None = None,
        init_from: Agent | None = None,
        method: Method | None = None,
        data: PathLike | None = None,
        named: bool = False,
    ):
        if not isinstance(init_from, Agent | None):
            raise EmpjaxError(f"init_from takes an agent, not {init_from!r:.80}. Use empjax.load.")
        if init_from is not None and encoder is None:
            encoder = init_from.spec.own_encoder
        self.init_from, config = init_from, configs.checked(config)
        if history is not None:
            config.world.history = "own" if callable(history) else history
        config.agent.encoder = _own_or(config.agent.encoder, "encoder", encoder)
        config.method = _own_or(config.method, "method", method)

        self.data = None if data is None else _read(data)
        if self.data and not config.model.enabled:
            config = configs.with_model(config)
        configs.check_model(config)
        named = named and config.world.name != NO_WORLD
        if config.world.name == NO_WORLD and not self.data and env is None:
            raise EmpjaxError(
                "This run learns from logged episodes. Give them, with --data or data=."
            )
        self.has_world = not self.data or env is not None or named
        history = worlds.history_of(config.world.history, history)
        if self.data and not self.has_world:
            config, tasks = worlds.from_data(config, self.data, history)
        else:
            env, config, tasks = worlds.from_env(config, env, env_params, eval_env_params, history)
        self.task, self.evaluation_task = tasks
        method, own = _method(config, method), method
        images = config.agent.keypoints != 0 and bool(self.task.observations().images)
        if config.agent.image_encoder is None:
            config.agent.image_encoder = image_encoder_for(self.task, images, self.data, init_from)
        self.config = method.suited(config, self.task.actions(), images)
        self.method = _configured(method, self.config, posterior, self.task)
        self.spec = spec_for(self.config, tasks, self.method, encoder, init_from)
        if config.model.enabled:
            self._prepare_model()
        self._code = {"encoder": encoder, "posterior": posterior, "method": own and type(own)}
        self._code |= {"history": history if callable(history) else None}
        self._code |= {"env": None if self.task.abilities.scales else worlds.code_of(env)}

    @functools.cached_property
    def identity(self) -> Identity:
        """Describes each argument that the config does not describe in full."""
        code = {name: x for name, x in self._code.items() if x is not None}
        passed: Json = {name: digest(x) for name, x in code.items()}
        if self.init_from is not None:
            passed["init_from"] = digest((self.init_from.params, self.init_from.statistics))
        if self.data:
            passed["data"] = self.data.digest()
        if "method" in code:
            passed["method.name"] = type(self.method).__name__
            for name, value in self.method.hyperparameters().items():
                plain = isinstance(value, str | int | float | None)
                passed[f"method.{name}"] = value if plain else _scalar_or_digest(value)
        records = None
        if "env" in code:
            tasks = {"training": self.task, "evaluation": self.evaluation_task}
            passed["env_params"], passed["eval_env_params"] = (
                digest(x.params) for x in tasks.values()
            )
            records = behaviour.record(tasks)
        return Identity(passed, {name: constants(x) for name, x in code.items()}, records)

    @functools.cached_property
    def statistics(self) -> Statistics:
        """Checks and measures the world, for a new run. One that has begun keeps what it stored."""
        found = self.measured(self.init_from.statistics if self.init_from else None)
        if advice := skill_advice(self.spec, found):
            logging.getLogger("empjax").warning(advice)
        return found

    def measured(self, inherited: Statistics | None) -> Statistics:
        """As `statistics`, for an agent that keeps the centre and the scale of `inherited`."""
        configs.check_applied(self.config)
        if self.spec.aims and (self.task.abilities.scales or self.spec.observations.images):
            raise EmpjaxError(
                "The linear posterior is for long skills in your own worlds, with no images. "
                "Set td.posterior=network."
            )
        if self.task.abilities.scales:
            if self.config.evaluation.outcome or self.config.evaluation.resolution:
                raise EmpjaxError(f"{self.config.world.name} has a fixed outcome and resolution.")
            found = statistics.declared(self.task)
            return {name: inherited[name] for name in found} if inherited else found
        tasks = [self.task] + [self.evaluation_task] * (self.evaluation_task is not self.task)
        for task in tasks[1:]:  # `spec_for` has checked the first.
            task.simulator.check(task.params)
        world, spec, score = self.config.world, self.spec, self.config.evaluation
        found = statistics.measure(
            tasks,
            spec.actions,
            spec.observations,
            world.outcome,
            world.resolution,
            None if spec.aims else spec.places_in_context(),  # Its scales change as it learns.
            inherited,
            (score.outcome, score.resolution),
            spec.summary,
        )
        if spec.aims:
            player = statistics.Player(tasks, spec.actions, spec.observations)
            found |= statistics.for_aiming(player, spec.skills.size)
            found |= {x: inherited[x] for x in ("centre", "scale", "map")} if inherited else {}
        return found

    def close(self) -> None:
        """Ends any processes that step the world."""
        for task in (self.task, self.evaluation_task):
            task.simulator.close()

    def blank_agent(self, found: Statistics, spec: Spec | None = None) -> Agent:
        """Returns an agent that has weights only if the run starts from another's."""
        params = jax.device_get(self.init_from.params) if self.init_from else {}
        return Agent(spec or self.spec, params, found)

    def _prepare_model(self) -> None:
        spec, task, settings = self.spec, self.task, self.config.model
        fewest = spaces.FEWEST_EPISODES * settings.rounds * task.episode_steps
        if spec.own_encoder and spec.observations.images:
            raise EmpjaxError(
                "A learned model predicts no pixels, so it cannot serve your own encoder of "
                "images. Leave out encoder=, or the variant `model`."
            )
        if self.data:
            self.data = spaces.conformed(self.data, task, spec.observations, spec.actions)
            spaces.require_enough(self.data, task.episode_steps)
        elif settings.real_steps < fewest:
            raise EmpjaxError(
                f"model.real_steps is {settings.real_steps:,}, but {settings.rounds} rounds of "
                f"{spaces.FEWEST_EPISODES} episodes take {fewest:,}. Raise it, or lower "
                "model.rounds."
            )


def _read(data: PathLike) -> Log:
    if not isinstance(data, str | os.PathLike):
        raise EmpjaxError(f"data= takes the path of a file, not {data!r:.80}. Use np.savez.")
    parallel.use_all_cores()
    return files.read(local_path(data))


def _own_or(setting: str, argument: str, given: object) -> str:
    """Returns "own" if the user passed `argument`, and otherwise the config's `setting`."""
    if given is None and setting == "own":
        raise EmpjaxError(f"This run has the user's own {argument}. Pass it again, as {argument}=.")
    return setting if given is None else "own"


def _configured(
    method: Method, config: ConfigDict, posterior: nn.Module | None, task: Task
) -> Method:
    if method.copies_states and task.abilities.host_batch and not config.model.enabled:
        raise EmpjaxError(
            f"This method runs several skills from one state, and the state of {task.name} cannot "
            "be copied. Use the variant `td`, as in --config=custom:td, or a baseline. With "
            "the variant `model`, this method trains in a learned copy of the world."
        )
    return method.configured(config, posterior)


def _method(config: ConfigDict, own: Method | None) -> Method:
    if own is None:
        return METHODS[config.method]()
    if not isinstance(own, Method):
        raise EmpjaxError(
            f"method= takes an instance of a subclass of empjax.methods.Method, not {own!r:.80}. "
            "docs/methods.md has examples."
        )
    if not isinstance(own, EmpowermentMethod) and hasattr(own, "objective"):
        raise EmpjaxError(
            "Only Direct and Ensemble have an `objective`. For a baseline, override `reward`."
        )
    version = digest((type(own), constants(type(own))))
    return own.replace(version=version)


def _scalar_or_digest(value: object) -> float | str:
    return value.item() if getattr(value, "shape", None) == () else digest(value)  # type: ignore
