"""`Problem`: a config and what the user passed with it, checked and made ready for training."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from .. import config as configs
from ..agent import Agent, Spec
from ..agent.own_networks import check_posterior, encoder_size
from ..config.settings import BASELINES, HISTORIES
from ..envs import checks, registry
from ..envs.actions import Actions
from ..envs.observation_stats import Survey, survey
from ..envs.observations import MAX_CHANNELS, Observations
from ..envs.task import Task
from ..envs.world_settings import parameters
from ..errors import EmpjaxError
from ..storage.identity import digest


class Problem:
    """The arguments are those of `empjax.train`.

    Attributes:
        config: Resolved, and describing the arguments as far as JSON can.
        task: For training. `evaluation_task` is for scores and figures.
        identity: A digest of each argument that the config does not fully describe.
    """

    def __init__(
        self,
        config: ConfigDict,
        env: Any = None,
        env_params: Any = None,
        eval_env_params: Any = None,
        history: Any = None,
        encoder: Any = None,
        posterior: Any = None,
        init_from: Agent | None = None,
    ):
        self.encoder, self.posterior, self.init_from = encoder, posterior, init_from
        if not isinstance(init_from, Agent | None):
            raise EmpjaxError(f"init_from takes an agent, not {init_from!r:.80}. Use empjax.load.")
        if init_from is not None and encoder is None:
            self.encoder = init_from.spec.own_encoder
        config = configs.checked(config)
        if history is not None:
            config.world.history = "own" if callable(history) else history
        if self.encoder is not None:
            config.agent.encoder = "own"
        elif config.agent.encoder == "own":
            raise EmpjaxError("This run has the user's own encoder. Pass it again, as encoder=.")

        name = config.world.name if env is None else None
        env = registry.make(config.world.name)[0] if env is None else env
        self.config = config = configs.resolve(config, env, env_params, eval_env_params, name)
        self.shipped = config.world.name in registry.WORLDS
        lengths = config.world.history_steps, config.world.skill_steps
        history = history_of(config.world.history, history)
        self.task, self.evaluation_task = (
            env.task(params) if self.shipped else Task(env, params, *lengths, history=history)
            for params in parameters(config.world, env, env_params, eval_env_params)
        )
        supplied = {
            "history": history if callable(history) else None,
            "encoder": self.encoder,
            "posterior": posterior,
            "init_from": init_from and (init_from.params, init_from.statistics),
        }
        if not self.shipped:
            supplied |= {"env": env, "env_params": self.task.params}
            supplied |= {"eval_env_params": self.evaluation_task.params}
        self.identity = {name: digest(x) for name, x in supplied.items() if x is not None}

    @functools.cached_property
    def spec(self) -> Spec:
        """Traces the user's code, and returns the agent's spec."""
        settings = self.config.agent.to_dict()
        actions, observations = self._spaces(settings["keypoints"])
        suited = _suited(observations, self.task.history_steps)
        if self.init_from is not None:
            suited = {name: getattr(self.init_from.spec, name) for name in suited}
        settings |= {name: x for name, x in suited.items() if settings[name] is None}
        if self.encoder is not None:
            settings["context_size"] = encoder_size(self.encoder, actions, observations)
        history = self.task.history
        spec = Spec(
            observations,
            actions,
            self.task.history_steps,
            self.task.skill_steps,
            history=history if isinstance(history, str) else "own",
            squash=self.config.method in BASELINES,
            own_encoder=self.encoder,
            **settings,
        )
        if self.posterior is not None:
            check_posterior(self.posterior, spec)
        if self.init_from is not None:
            _check_architecture(self.init_from.spec, spec)
        return spec

    @functools.cached_property
    def survey(self) -> Survey:
        """Returns the observation statistics: declared by a shipped world, or else measured."""
        env, world, tasks = self.task.env, self.config.world, [self.task]
        if self.shipped:
            declared = {"centre": env.observation_centre, "scale": env.observation_scale}
            found = Survey({name: np.array(x, np.float32) for name, x in declared.items()}, {})
        else:
            differ = self.identity.get("env_params") != self.identity.get("eval_env_params")
            tasks += [self.evaluation_task] * differ
            spaces = self.spec.actions, self.spec.observations
            found = survey(tasks, *spaces, world.outcome, world.resolution)
        if self.init_from is not None:  # Its weights suit its own scales.
            found.statistics.update({k: self.init_from.statistics[k] for k in ("centre", "scale")})
        return found

    def untrained(self, key: jax.Array) -> Agent:
        """Returns the agent that training starts from."""
        statistics = jax.tree.map(jnp.asarray, self.survey.statistics)
        if self.init_from is None:
            return Agent.create(key, self.spec, statistics)
        return Agent(self.spec, jax.tree.map(jnp.asarray, self.init_from.params), statistics)

    def _spaces(self, keypoints: int | None) -> tuple[Actions, Observations]:
        env, params = self.task.env, self.task.params
        if not self.shipped:
            actions, example = checks.check(self.task)
            observations = Observations.of(example, checks.declared(self.task), keypoints != 0)
            checks.check_fits(self.evaluation_task, actions, observations)
            return actions, observations
        space = env.observation_space(params)
        observations = Observations.of(jax.ShapeDtypeStruct(space.shape, space.dtype))
        if keypoints and not observations.images:
            raise EmpjaxError(
                f"The image encoder takes (height, width, channels), with up to {MAX_CHANNELS} "
                f"channels, but observations have shape {space.shape}. "
                "A vector needs agent.keypoints=0."
            )
        if keypoints == 0 and observations.images:
            raise EmpjaxError(
                f"With agent.keypoints=0 the encoder takes a vector, (entries,), but observations "
                f"have shape {space.shape}. Set agent.keypoints above 0."
            )
        return Actions.of(env.action_space(params)), observations


def history_of(name: str, given: Any) -> Any:
    """Returns a task's `history`, from the setting and the function that may have been passed."""
    if callable(given) or name in HISTORIES:
        return given if callable(given) else name
    if name == "own":
        raise EmpjaxError("This run's history is the user's function. Pass it again, as history=.")
    return registry.import_named(name)


def _suited(observations: Observations, history_steps: int) -> dict[str, Any]:
    """Returns the values of the `agent` settings that are None. A history needs more memory."""
    channels = (image.layout[2] for image in observations.images)
    return {
        "keypoints": max((max(4, 2 * count) for count in channels), default=0),
        "context_size": 10 if history_steps else 2,
        "products": bool(history_steps) and observations.size <= 16,
    }


def _check_architecture(theirs: Spec, ours: Spec) -> None:
    free = ("history_steps", "skill_steps", "history", "own_encoder")
    for name in (field.name for field in dataclasses.fields(Spec) if field.name not in free):
        if getattr(theirs, name) != getattr(ours, name):
            raise EmpjaxError(
                f"The agent of init_from has {name}={getattr(theirs, name)}, and this run has "
                f"{getattr(ours, name)}. Start from the config that it was trained with, in a "
                "world with the same spaces."
            )
