"""`Method`: what the training loop needs of a way to train an agent."""

import dataclasses
from typing import ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from ml_collections import ConfigDict

from ..agent import Agent, rollout
from ..envs.actions import Actions
from ..envs.task import Task
from ..errors import EmpjaxError
from ..networks.optimizer import TrainableParts
from ..networks.posteriors import OwnPosterior, Posterior
from ..types import Key, LearnerState, Metrics, Params
from .settings import Schedule, Settings


class Method(struct.PyTreeNode):
    """A way to train an agent: a pure `init` and a pure `step`. docs/methods.md has examples.

    A subclass is a flax dataclass, and its fields are its hyperparameters. They are traced, unless
    declared with `struct.field(pytree_node=False)`. This one leaves the agent as it is:

    >>> class Idle(Method):
    ...     def init(self, key, task, agent):
    ...         return ()
    ...     def step(self, key, task, agent, learner, schedule):
    ...         return agent, learner, {"train_nats": 0.0}
    ...     def env_steps(self, task, agent):
    ...         return 0
    >>> import empjax
    >>> run = empjax.train(empjax.load_config("password", "direct,smoke"), method=Idle())
    >>> run.result["method"], run.result["env_steps"]
    ('Idle', 0)

    Attributes:
        settings: The config's sections for methods. `empjax.train` fills in this field and those
            below.
        own_posterior: The user's module, if they passed `posterior=`.
        version: A hash of the user's code, so that edited code never reuses a compiled program.
        kind: The class. JAX takes two dataclasses with equal fields for one, and could otherwise
            run one method's compiled program for another.
    """

    settings: Settings = struct.field(default=None, kw_only=True, repr=False)
    own_posterior: nn.Module | None = struct.field(False, default=None, kw_only=True, repr=False)
    version: str = struct.field(False, default="", kw_only=True, repr=False)
    kind: type | None = struct.field(False, default=None, kw_only=True, repr=False)

    #: What to try when an iteration does not fit in memory.
    if_too_large: ClassVar[str] = "lower the batch or the networks' sizes"
    #: It runs several skills from one state, which a world on the host does not allow.
    copies_states: ClassVar[bool] = False

    def init(self, key: Key, task: Task, agent: Agent) -> LearnerState:
        """Returns the learner: any arrays in dicts, tuples, named tuples or flax dataclasses."""
        raise NotImplementedError

    def step(
        self, key: Key, task: Task, agent: Agent, learner: LearnerState, schedule: Schedule
    ) -> tuple[Agent, LearnerState, Metrics]:
        """Takes one iteration. A line of metrics has the mean of each scalar that this returns.

        The exceptions are "episodes" and "dropped_episodes", which count those that were played
        and those that held a NaN. If too many did, the run stops.
        """
        raise NotImplementedError

    def env_steps(self, task: Task, agent: Agent) -> int:
        """Returns the number of environment steps in one iteration."""
        raise NotImplementedError

    @classmethod
    def suited(cls, config: ConfigDict, actions: Actions, images: bool) -> ConfigDict:
        """Returns `config` with any settings filled in that the method chooses by the world."""
        return config

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        """Returns the method with the settings of `config`, or raises if they do not suit it."""
        # A hyperparameter typed as 5 would otherwise be traced as an integer, and 0.5 as a float.
        floats = {
            field.name: float(value)
            for field in dataclasses.fields(self)
            if field.type in (float, "float") and type(value := getattr(self, field.name)) is int
        }
        filled = {"settings": Settings.of(config), "own_posterior": own_posterior}
        return self.replace(kind=type(self), **filled, **floats)

    def hyperparameters(self) -> dict[str, object]:
        """Returns the fields that a subclass has added."""
        names = (x.name for x in dataclasses.fields(self) if x.name not in Method.__annotations__)
        return {name: getattr(self, name) for name in names}

    @property
    def squashes(self) -> bool:
        """Whether the agent bounds its actions by tanh, and not by clipping."""
        return False

    @property
    def aims(self) -> bool:
        """Whether the agent's policy heads for a target of a linear posterior."""
        return False

    def posterior(self, agent: Agent) -> nn.Module:
        """Returns the training posterior: a module from `training_view`'s context and outcome."""
        settings, skills = self.settings.posterior, agent.spec.skills
        if self.own_posterior is not None:
            return OwnPosterior(self.own_posterior, skills, settings.prior_weight)
        shape = settings.hidden, settings.components
        return Posterior(skills, *shape, settings.prior_weight, skip=settings.skip)


class EmpowermentMethod(Method):
    """A method that maximises the mean of `objective`, which by default is the bound I^V."""

    copies_states: ClassVar[bool] = True

    def objective(self, nats: jax.Array, steps: rollout.Step) -> jax.Array:
        """Returns the worth of one skill's run. It need not be differentiable.

        Args:
            nats: log q(z | c0, o_n) − log p(z).
            steps: The skill's steps, stacked, with their `action`, `observation` and `live`.
        """
        return nats


def require_action_noise(config: ConfigDict, method: str) -> None:
    if min(config.training.action_noise) == 0:
        raise EmpjaxError(
            f"`{method}` learns from noise on the actions: set training.action_noise above 0."
        )


def trainable(params: dict[str, Params], settings: Settings) -> TrainableParts:
    """Gives each part an optimiser. A part of the agent whose rate is 0 is left out."""
    parts = {name: x for name, x in params.items() if name not in settings.frozen}
    return TrainableParts.create(parts, settings.training.optimizer)


def training_view(
    key: Key, agent: Agent, ending: rollout.Ending, schedule: Schedule
) -> rollout.Ending:
    """Returns an ending as a training posterior sees it: embedded by the agent, and blurred."""
    seen = agent.embed(ending.outcome)
    return ending._replace(outcome=seen + schedule.blur * jax.random.normal(key, seen.shape))


def blank_view(agent: Agent) -> rollout.Ending:
    """Returns zeros in the shapes of `training_view`, to initialise a posterior with."""
    sizes = agent.spec.feature_size(), agent.spec.embedding_size()
    return rollout.Ending(jnp.zeros(sizes[0]), jnp.zeros(sizes[1]), agent.spec.skills.blank())


def counted(valid_share: jax.Array, episodes: int) -> Metrics:
    """Returns the metrics that count an iteration's episodes, and those that held a NaN."""
    dropped = jnp.round((1 - valid_share) * episodes)
    return {"episodes": jnp.asarray(episodes, float), "dropped_episodes": dropped}
