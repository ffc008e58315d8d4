"""`direct`: the same objective, by a gradient whose cost does not depend on the parameter count.

At the best posterior, a change of the posterior drops out of the gradient of I^V, so one posterior
is enough for small steps. Each skill runs twice, with the same history, z and noise, but with the
action noise of one step antithetic. The pair's difference in log q weights the log-probability of
that step's action. The gradient passes through the policy and the encoder, never the world.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from . import common
from .common import Parts, Schedule, blank_view, geometric, training_posterior, training_view


class Direct:
    """The `direct` method. Its learner holds each part of the agent, and the "posterior"."""

    metrics = ("train_nats",)

    def __init__(self, config: ConfigDict, task: Task, posterior: Any = None):
        self.config, self.settings, self.task = config, config.direct, task
        self.posterior = training_posterior(config, posterior)
        self.rates = common.agent_rates(config) | {"posterior": config.posterior.rate}

    def init(self, key: jax.Array, agent: Agent) -> Parts:
        blank = blank_view(agent)
        parts = agent.params | {"posterior": self.posterior.init(key, blank.context, blank.outcome)}
        return common.trainable(parts, self.rates, self.config)

    def step(
        self, key: jax.Array, agent: Agent, learner: Parts, schedule: Schedule
    ) -> tuple[Agent, Parts, common.Metrics]:
        grads, nats = self.gradient(key, agent, common.params_of(learner), schedule)
        learner = common.descend(learner, grads, self.rates, schedule)
        return common.install(agent, common.params_of(learner)), learner, {"train_nats": nats}

    def gradient(
        self, key: jax.Array, agent: Agent, params: Any, schedule: Schedule
    ) -> tuple[Any, jax.Array]:
        """Estimates the gradient of −I^V, and I^V itself."""

        def loss(params: Any, key: jax.Array) -> tuple[jax.Array, jax.Array]:
            keys, actor = (
                jax.random.split(key, 1 + self.settings.skills),
                common.install(agent, params),
            )
            start = rollout.encode_history(actor, rollout.run_history(keys[0], self.task, agent))
            pairs = jax.vmap(self.run_pair, (0, None, None, None, None))
            surrogate, nats = pairs(keys[1:], actor, params["posterior"], start, schedule)
            return -surrogate.mean(), nats.mean()

        return parallel.sharded_grad(loss, params, jax.random.split(key, self.settings.histories))

    def run_pair(
        self, key: jax.Array, agent: Agent, posterior: Any, start: rollout.Carry, schedule: Schedule
    ) -> tuple[jax.Array, jax.Array]:
        """Returns a scalar whose gradient estimates that of I^V, and the pair's own I^V."""
        keys, task = rollout.Keys.split(key), self.task
        skill, skillset = rollout.draw_skill(keys.skill, agent), agent.skillset(start.context)
        noise = rollout.draw_noise(keys.noise, task, agent)
        antithetic, chance, scale = self.draw_probe(keys.probe, schedule)

        # Keypoints learn from c0 and o_n alone: the frames between would triple the cost.
        actor = agent.with_fixed_keypoints()

        def run(noise: jax.Array) -> tuple[jax.Array, jax.Array]:
            offsets = scale * noise
            end, steps = rollout.run_skill(keys.steps, task, actor, start, skillset, skill, offsets)
            ending = rollout.ending(keys.outcome, agent, start, end, skill)
            context, outcome, _ = training_view(keys.blur, agent, ending, schedule)
            nats = self.posterior.apply(posterior, context, outcome).information(skill)
            # ∇ log N(raw_action + scale · noise; raw_action, scale²) = ∇ raw_action · noise / scale. An entry that
            # is clipped to the same action in both runs had no effect, and would only add variance.
            counts = antithetic & agent.spec.actions.responds(steps.raw_action, offsets)
            return nats, jnp.sum(steps.raw_action * counts * noise / (scale * chance))

        nats, log_prob = jax.vmap(run)(jnp.stack([noise, jnp.where(antithetic, -noise, noise)]))
        advantage = jax.lax.stop_gradient(nats - nats.mean())
        return jnp.mean(advantage * log_prob + nats), nats.mean()

    def draw_probe(
        self, key: jax.Array, schedule: Schedule
    ) -> tuple[jax.Array, jax.Array, jax.Array]:
        """Chooses the step to mirror, and the size of the noise.

        A good skill corrects early noise, so mirroring every step would credit them all with the
        last one's effect. The last step decides precision, and is chosen more often. An earlier
        one decides whether a door is passed at all, so its noise may be wider.

        Returns:
            Three columns by step: whether it is antithetic, the chance of that, and its noise's s.d.
        """
        settings, steps = self.settings, self.task.skill_steps
        last = np.arange(steps)[:, None] == steps - 1
        chance = jnp.asarray((1 - settings.last_step) / steps + settings.last_step * last)
        which, width = jax.random.uniform(key, (2,))
        antithetic = jnp.arange(steps)[:, None] == jnp.sum(which >= jnp.cumsum(chance)[:-1])
        noise = schedule.action_noise
        wide = geometric(width, noise, jnp.maximum(noise, settings.widest_probe))
        probe = jnp.where(last, noise, wide)
        return antithetic, chance, jnp.where(antithetic, probe, settings.other_noise * noise)

    def env_steps(self, agent: Agent) -> int:
        each = self.task.history_steps + 2 * self.settings.skills * self.task.skill_steps
        return self.settings.histories * each
