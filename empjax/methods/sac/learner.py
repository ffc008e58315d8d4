"""The update: twin critics of a reward that is features · weights, and a Gaussian actor.

The caller owns the actor and all that leads up to it, and says how a stored item becomes
`Transitions`. So an item is encoded afresh, with the present weights, each time it is replayed.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.lax import stop_gradient
from ml_collections import ConfigDict

from ...devices import parallel
from ...networks.layers import Mlp
from ...networks.optimizer import TrainableParts
from ...types import ArrayLike, Key, Params, PyTree
from ..base import trainable
from ..settings import Schedule, Settings, geometric
from .buffer import Buffer


class Transitions(NamedTuple):
    """T steps in a row.

    Attributes:
        states: (T + 1, S), what the critics see.
        raw_actions: (T + 1, A), the actor's means there, before the noise and the bounds.
        actions: (T, A), those that were taken, in [−1, 1].
        features: (T, K).
        weights: (K,). The reward is features · weights.
        discounts: (T,), the factor on what follows each step: 0 at the end of an episode.
    """

    states: jax.Array
    raw_actions: jax.Array
    actions: jax.Array
    features: jax.Array
    weights: jax.Array
    discounts: jax.Array


# (key, parameters by part, item) -> the transitions, a loss of the caller's own, and metrics.
Replay = Callable[[Key, dict[str, Params], PyTree], tuple[Transitions, ArrayLike, PyTree]]


class SacLearner(NamedTuple):
    """`parts` are the caller's, the "critics" and the "spread" of the actor's noise."""

    parts: TrainableParts
    target: Params
    buffer: Buffer


class Critics(nn.Module):
    """Two estimates of the discounted sum of the features: the successor features."""

    size: int
    hidden: tuple[int, ...]

    @nn.compact
    def __call__(self, state: jax.Array, action: jax.Array) -> jax.Array:
        return jnp.stack([Mlp(self.size, self.hidden)(state, action) for _ in range(2)])


def buffer_episodes(config: ConfigDict) -> int:
    """Returns the size of the buffer, which is no more than training will fill."""
    return min(config.sac.buffer_episodes, config.iterations * config.sac.episodes)


class Sac:
    """SAC with the `sac` section of `settings`. `rates` has one for each of the caller's parts."""

    def __init__(self, settings: Settings, rates: dict[str, ArrayLike], replay: Replay):
        self.all_settings, self.settings, self.replay = settings, settings.sac, replay
        self.rates = rates | {"critics": settings.sac.rate, "spread": settings.sac.rate}

    def init(self, key: Key, params: dict[str, Params], item: PyTree) -> SacLearner:
        """Returns a learner of `params`, with an empty buffer for things shaped like `item`."""
        settings, steps = self.settings, jax.eval_shape(self.replay, key, params, item)[0]
        blank = (jnp.zeros(x.shape[1]) for x in (steps.states, steps.actions))
        critics = self._critics(steps).init(key, *blank)
        own = {"critics": critics, "spread": jnp.full(steps.actions.shape, -1.0)}
        sizes = settings.episodes, settings.buffer_episodes, settings.buffer_bytes
        parts = trainable(params | own, self.all_settings)
        return SacLearner(parts, critics, Buffer.create(item, *sizes))

    def spread(self, params: dict[str, Params], schedule: Schedule) -> jax.Array:
        """Returns the s.d. of the noise on the raw actions, (T, A): learned, above a floor."""
        return schedule.action_noise + jnp.exp(jnp.minimum(params["spread"], 1))

    def step(
        self, key: Key, learner: SacLearner, items: PyTree, frozen: Params, schedule: Schedule
    ) -> tuple[SacLearner, PyTree]:
        """Stores `items`, and takes one update. `frozen` has any parts whose rate is 0."""
        settings, buffer = self.settings, learner.buffer.add(items)
        keys = jax.random.split(key, 1 + settings.batch)

        def loss(params: Params, sample: PyTree) -> PyTree:
            keys, params = jax.random.split(sample[0]), frozen | params
            steps, own, metrics = self.replay(keys[0], params, sample[1])
            return own + self.loss(keys[1], params, learner.target, steps, schedule), metrics

        batch = keys[1:], buffer.sample(keys[0], settings.batch)
        grads, metrics = parallel.sharded_grad(loss, learner.parts.params, batch)
        parts = learner.parts.descend(grads, schedule.scaled(self.rates))
        critics = parts.params["critics"]
        target = optax.incremental_update(critics, learner.target, settings.target_rate)
        return SacLearner(parts, target, buffer), metrics

    def loss(
        self, key: Key, params: Params, target: Params, steps: Transitions, schedule: Schedule
    ) -> jax.Array:
        """Returns the critics' squared error plus the actor's loss. Each trains its own part."""
        critics = jax.vmap(self._critics(steps).apply, (None, 0, 0))
        spread = self.spread(params, schedule)
        spread = jnp.vstack([spread, spread[-1:]])
        noisy = steps.raw_actions + spread * jax.random.normal(key, spread.shape)
        actions, slope = jnp.clip(noisy, -1, 1), jnp.zeros_like(noisy)
        if self.settings.squash:  # `slope` is the log of tanh's derivative.
            actions, slope = jnp.tanh(noisy), 2 * (math.log(2) - noisy - nn.softplus(-2 * noisy))
        entropy = (jnp.log(spread) + slope + math.log(2 * math.pi * math.e) / 2).sum(1)
        bonus = geometric(schedule.progress, *self.settings.entropy_weight) * entropy
        weights = stop_gradient(steps.weights)

        # The bonus joins the features along the weights, so that it adds itself to the value.
        twins = critics(target, steps.states[1:], actions[1:])
        first_is_lower = (twins[:, :1] @ weights) <= (twins[:, 1:] @ weights)
        following = jnp.where(first_is_lower, twins[:, 0], twins[:, 1])
        following += jnp.outer(bonus[1:], weights / (weights @ weights))
        wanted = stop_gradient(steps.features + steps.discounts[:, None] * following)
        errors = critics(params["critics"], steps.states[:-1], steps.actions) - wanted[:, None]

        values = critics(*stop_gradient((params["critics"], steps.states[:-1])), actions[:-1])
        return jnp.mean(errors**2) - jnp.mean((values @ weights).min(1) + bonus[:-1])

    def _critics(self, steps: Transitions) -> Critics:
        return Critics(steps.weights.shape[0], self.settings.hidden)
