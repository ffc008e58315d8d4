"""What every method shares: its interface, its schedules, its parts and its training posterior."""

from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from ..agent import Agent, rollout
from ..networks.optimizer import Trainable
from ..networks.posteriors import OwnPosterior, Posterior

WARM_UP, LAST_RATE = 0.02, 0.01
Metrics = dict[str, jax.Array]
Parts = dict[str, Trainable]


class Schedule(NamedTuple):
    """The settings that change as training goes on.

    Attributes:
        progress: From 0 to 1.
        rate: A factor on every learning rate.
        action_noise: The s.d. of the noise on each raw_action.
        blur: The s.d. of noise on the training posterior's view of the normalised outcome. A wall
            absorbs action noise, so without blur the first skills learn to hug walls, and stay.
    """

    progress: jax.Array
    rate: jax.Array
    action_noise: jax.Array
    blur: jax.Array

    @classmethod
    def at(cls, config: ConfigDict, iteration: jax.Array) -> "Schedule":
        training, progress = config.training, iteration / config.iterations
        cosine = LAST_RATE + (1 - LAST_RATE) * (1 + jnp.cos(jnp.pi * progress)) / 2
        rate = (
            cosine * jnp.minimum(1, 0.05 + progress / WARM_UP) if training.anneal else jnp.ones(())
        )
        return cls(
            progress,
            rate,
            geometric(progress, *training.action_noise),
            geometric(progress, *training.blur),
        )


def geometric(progress: jax.Array, start: Any, end: Any) -> jax.Array:
    """Goes from `start` to `end` by equal factors as `progress` goes from 0 to 1."""
    return start ** (1 - progress) * end**progress


class Method(Protocol):
    """A pure `init` and `step`, both run under `parallel.jit`. The learner is the method's own."""

    @property
    def metrics(self) -> tuple[str, ...]:
        """Names the scalars that `step` returns. "train_nats" is one."""

    def init(self, key: jax.Array, agent: Agent) -> Any:
        """Returns the learner."""

    def step(
        self, key: jax.Array, agent: Agent, learner: Any, schedule: Schedule
    ) -> tuple[Agent, Any, Metrics]:
        """Takes one iteration. Returns the agent, the learner and the metrics."""

    def env_steps(self, agent: Agent) -> int:
        """Returns the number of environment steps in one iteration."""


def agent_rates(config: ConfigDict) -> dict[str, float]:
    """Returns the learning rate of each part of the agent."""
    policy, encoder = config.training.policy_rate, config.training.encoder_rate
    return {"policy": policy, "hypernetwork": policy, "encoder": encoder}


def trainable(params: dict[str, Any], rates: dict[str, float], config: ConfigDict) -> Parts:
    """Gives each part an optimiser. A part of the agent whose rate is 0 is left out."""
    return {
        name: Trainable.create(x, config.training.optimizer)
        for name, x in params.items()
        if rates[name] or name not in agent_rates(config)
    }


def descend(parts: Parts, grads: Any, rates: dict[str, float], schedule: Schedule) -> Parts:
    return {name: x.descend(grads[name], schedule.rate * rates[name]) for name, x in parts.items()}


def params_of(parts: Parts) -> dict[str, Any]:
    return {name: x.params for name, x in parts.items()}


def install(agent: Agent, params: dict[str, Any]) -> Agent:
    """Returns the agent with those of `params` that are its own."""
    return agent.with_params(**{name: x for name, x in params.items() if name in agent.params})


def training_posterior(config: ConfigDict, own: nn.Module | None) -> nn.Module:
    """Returns the posterior that the config describes, or one that wraps the user's `own`."""
    settings = config.posterior
    if own is not None:
        return OwnPosterior(own, settings.prior_weight)
    return Posterior(
        config.agent.skill_dim,
        settings.hidden,
        settings.components,
        settings.prior_weight,
        skip=settings.skip,
    )


def training_view(
    key: jax.Array, agent: Agent, ending: rollout.Ending, schedule: Schedule
) -> rollout.Ending:
    """Returns an ending as a training posterior sees it: through the agent's eyes, and blurred."""
    seen = agent.embed(ending.outcome)
    return ending._replace(outcome=seen + schedule.blur * jax.random.normal(key, seen.shape))


def blank_view(agent: Agent) -> rollout.Ending:
    """Returns zeros in the shapes of `training_view`, for `init`."""
    sizes = agent.spec.feature_size(), agent.spec.embedding_size(), agent.skill_dim
    return rollout.Ending(*map(jnp.zeros, sizes))
