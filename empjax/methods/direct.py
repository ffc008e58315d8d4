"""`direct`: the papers' objective, by a gradient whose cost does not depend on the parameter count.

At the best posterior, a change of the posterior drops out of the gradient of I^V, so one posterior
is enough for small steps. Each skill runs as an antithetic pair: twice with the same history, z and
noise, except that the action noise of one step has the opposite sign. The pair's difference in
log q weights the log-probability of that step's action. The gradient passes through the policy and
the encoder, never through the world.

Small noise seldom changes a discrete action, so most such pairs would be two copies of one run.
With `direct.alternatives`, the second run is made to take another action at one step.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from ..agent import Agent, rollout
from ..config import variants
from ..devices import parallel
from ..envs.actions import Actions
from ..envs.task import Task
from ..errors import EmpjaxError
from ..networks.optimizer import TrainableParts
from ..types import Key, Metrics, Params
from .base import (
    EmpowermentMethod,
    blank_view,
    counted,
    require_action_noise,
    trainable,
    training_view,
)
from .settings import Schedule, agent_rates, geometric

# Any alternative is at least this likely, beside a chance of up to 1 for a close second.
LEAST_CHANCE = 1e-4
ALTERNATIVES_WEIGHT = 0.1  # In the posterior's fit, beside 1 for the policy's own run.
FORCED = 1e30  # Added to an action's score, it makes the agent take that action.
SKILLS = "skills"  # The axis of the skills that follow one history.
UNSEEN = 0.4  # The count of an outcome that no other skill reached.
MOST_LOSS = 1.0  # In nats: the most that the posterior can hold against an alternative.


class Perturbation(NamedTuple):
    """Which step differs within a pair. Each field is a column, with a row for each step."""

    antithetic: jax.Array
    chance: jax.Array  # That this step is the antithetic one.
    scale: jax.Array  # The s.d. of its noise.


class PairResult(NamedTuple):
    surrogate: jax.Array  # Its gradient estimates that of the objective.
    nats: jax.Array
    valid: jax.Array  # The share of the runs that held no NaN.


class Direct(EmpowermentMethod):
    """The `direct` method. Its learner holds each part of the agent, and the "posterior"."""

    @classmethod
    def suited(cls, config: ConfigDict, actions: Actions, images: bool) -> ConfigDict:
        if config.direct.alternatives is None:
            return variants.for_direct(config, actions.discrete and not actions.many)
        if config.direct.alternatives and not actions.discrete:
            raise EmpjaxError("direct.alternatives is for discrete actions. Set it to 0.")
        return config

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        require_action_noise(config, "direct")
        return super().configured(config, own_posterior)

    def init(self, key: Key, task: Task, agent: Agent) -> TrainableParts:
        posterior = self.posterior(agent).init(key, *blank_view(agent)[:2])
        return trainable(agent.params | {"posterior": posterior}, self.settings)

    def step(
        self, key: Key, task: Task, agent: Agent, learner: TrainableParts, schedule: Schedule
    ) -> tuple[Agent, TrainableParts, Metrics]:
        grads, found = self.gradient(key, task, agent, learner.params, schedule)
        rates = agent_rates(self.settings) | {"posterior": self.settings.posterior.rate}
        learner = learner.descend(grads, schedule.scaled(rates))
        episodes = self.settings.direct.histories * self.runs
        metrics = {"train_nats": found.nats} | counted(found.valid, episodes)
        return agent.with_params(**learner.params), learner, metrics

    def gradient(
        self, key: Key, task: Task, agent: Agent, params: Params, schedule: Schedule
    ) -> tuple[Params, PairResult]:
        """Returns the gradient of minus the objective, and the means over the pairs."""

        def loss(params: Params, key: Key) -> tuple[jax.Array, PairResult]:
            keys, actor = jax.random.split(key, 1 + settings.skills), agent.with_params(**params)
            start = rollout.run_to_start(keys[0], task, actor)
            run: Callable[..., PairResult] = self.run_pair
            if settings.alternatives:
                run = functools.partial(self.run_alternatives, jax.random.fold_in(keys[0], 1))
            pair = functools.partial(run, task, actor, params["posterior"], start, schedule)
            means = jax.tree.map(jnp.mean, jax.vmap(pair, axis_name=SKILLS)(keys[1:]))
            return -means.surrogate, means

        settings = self.settings.direct
        return parallel.sharded_grad(loss, params, jax.random.split(key, settings.histories))

    def run_pair(
        self,
        task: Task,
        agent: Agent,
        posterior: Params,
        start: rollout.Carry,
        schedule: Schedule,
        key: Key,
    ) -> PairResult:
        """Runs one skill twice from `start`. If either run holds a NaN, the pair counts as 0."""
        keys = rollout.Keys.split(key)
        skill, skillset = agent.spec.skills.sample(keys.skill), agent.skillset(start.context)
        noise = rollout.draw_noise(keys.noise, task, agent)
        antithetic, chance, scale = self.draw_perturbation(keys.perturbation, task, schedule)
        # Image embedders learn from c0 and o_n alone. The frames between would triple the cost.
        actor = agent.with_fixed_embedders()

        def run(noise: jax.Array) -> tuple[jax.Array, ...]:
            offsets = scale * noise
            end, steps = rollout.run_skill(keys.steps, task, actor, start, skill, offsets, skillset)
            ending = rollout.ending(keys.outcome, agent, start, end, skill)
            nats = self.information(keys.blur, agent, posterior, ending, schedule)
            # For a raw action m, ∇ log N(m + scale · noise; m, scale²) = ∇m · noise / scale. An
            # entry that both runs clip to the same bound had no effect, and only adds variance.
            counts = antithetic & agent.spec.actions.responds(steps.raw_action, offsets)
            log_prob = jnp.sum(steps.raw_action * counts * noise / (scale * chance))
            return nats, self.objective(nats, steps), log_prob, ending.valid

        both = jnp.stack([noise, jnp.where(antithetic, -noise, noise)])
        nats, worth, log_prob, valid = jax.vmap(run)(both)
        advantage = jax.lax.stop_gradient(worth - worth.mean())
        surrogate = valid.all() * jnp.mean(advantage * log_prob + nats)
        return PairResult(surrogate, jnp.mean(valid * nats), valid.mean())

    def draw_perturbation(self, key: Key, task: Task, schedule: Schedule) -> Perturbation:
        """Chooses the antithetic step, and the size of each step's noise.

        A good skill corrects early noise, so flipping the noise of every step would credit them
        all with the last one's effect. The last step decides precision, and is chosen more often.
        An earlier one may get larger noise, which biases the gradient slightly. It lets the policy
        find behaviour, such as passing a door, that small noise never reaches.
        """
        settings, steps, noise = self.settings.direct, task.skill_steps, schedule.action_noise
        last = np.arange(steps)[:, None] == steps - 1
        chance = (1 - settings.last_step) / steps + settings.last_step * jnp.asarray(last)
        which, width = jax.random.uniform(key, (2,))
        antithetic = jnp.arange(steps)[:, None] == jnp.sum(which >= jnp.cumsum(chance)[:-1])
        wide = geometric(width, noise, jnp.maximum(noise, settings.widest_probe))
        scale = jnp.where(antithetic, jnp.where(last, noise, wide), settings.other_noise * noise)
        return Perturbation(antithetic, chance, scale)

    def run_alternatives(
        self,
        world_key: Key,
        task: Task,
        agent: Agent,
        posterior: Params,
        start: rollout.Carry,
        schedule: Schedule,
        key: Key,
    ) -> PairResult:
        """Runs one skill without noise, and then again with another discrete action at one step.

        The scores of the actions, over the action noise, are read as logits. Each alternative is
        drawn in proportion to its probability under them, so close decisions are tried most. Its
        logit, less that of the action that it replaced, then moves towards the resulting
        difference in the objective over the entropy weight, as in soft policy iteration.

        A posterior undervalues an outcome that no skill reaches yet. So a part of the nats comes
        from a count over this history's other skills, which share `world_key`. The count does not
        care whether z keeps one meaning from one history to the next, so its part shrinks from
        `direct.novelty` as the posterior lags behind it.
        """
        keys, settings = rollout.Keys.split(key), self.settings.direct
        skill, count = agent.spec.skills.sample(keys.skill), agent.spec.actions.size
        fixed, fixed_start = jax.lax.stop_gradient((agent, start))

        def logits(raw_action: jax.Array) -> jax.Array:
            return agent.steered(raw_action) / schedule.action_noise

        def run(offsets: jax.Array | None) -> tuple[rollout.Step, rollout.Ending, jax.Array]:
            end, steps = rollout.run_skill(world_key, task, fixed, fixed_start, skill, offsets)
            ending = rollout.ending(keys.outcome, agent, start, end, skill)
            return steps, ending, self.information(keys.blur, agent, posterior, ending, schedule)

        steps, ending, nats = run(None)
        reached = jax.lax.all_gather(fixed.embed(ending.outcome), SKILLS)

        def surplus(ending: rollout.Ending, nats: jax.Array) -> jax.Array:
            return _novelty(fixed.embed(ending.outcome), reached, schedule.blur) - nats

        lag = jax.lax.pmean(ending.valid * surplus(ending, nats), SKILLS)
        share = settings.novelty * jnp.exp(-jnp.maximum(lag, 0))
        worth, valid = self.objective(nats + share * surplus(ending, nats), steps), ending.valid
        untaken = (jnp.arange(count)[None] != steps.action[:, None]) & steps.live[:, None]
        chances = untaken * (jax.nn.softmax(jax.vmap(logits)(steps.raw_action)) + LEAST_CHANCE)
        drawn = jax.random.choice(
            keys.perturbation, chances.size, (settings.alternatives,), p=chances.ravel()
        )
        # Only the steps that were drawn need a gradient, so the policy runs again for those alone.
        contexts = rollout.contexts_before(agent.with_fixed_embedders(), start.context, steps)
        skillset = agent.skillset(start.context)

        def alternative(time: jax.Array, action: jax.Array) -> tuple[jax.Array, ...]:
            offsets = jnp.zeros_like(steps.raw_action).at[time, action - count].set(FORCED)
            other_steps, other, other_nats = run(offsets)
            hoped = jnp.maximum(other_nats, nats - MOST_LOSS)
            mixed = hoped + share * surplus(other, hoped)
            other_worth, other_valid = self.objective(mixed, other_steps), other.valid
            context = jax.tree.map(lambda x: x[time], contexts)
            found = logits(agent.raw_action(skillset, context, skill))
            gap = found[action] - found[steps.action[time]]
            bonus = -geometric(schedule.progress, *settings.entropy_weight) * gap
            advantage = jax.lax.stop_gradient(other_worth - worth + bonus)
            counts = untaken[time, action] & other_valid
            return counts * (advantage * gap + ALTERNATIVES_WEIGHT * other_nats), other_valid

        terms, others_valid = jax.vmap(alternative)(*jnp.divmod(drawn, count))
        valid_share = jnp.append(others_valid, valid).mean()
        return PairResult(valid * (terms.mean() + nats), valid * nats, valid_share)

    def information(
        self, key: Key, agent: Agent, posterior: Params, ending: rollout.Ending, schedule: Schedule
    ) -> jax.Array:
        """Returns log q − log p of the training posterior."""
        view = training_view(key, agent, ending, schedule)
        return self.posterior(agent).apply(posterior, *view[:2]).information(ending.skill)

    @property
    def runs(self) -> int:
        """The number of times that a skill runs after each history."""
        return self.settings.direct.skills * (1 + (self.settings.direct.alternatives or 1))

    def env_steps(self, task: Task, agent: Agent) -> int:
        return self.settings.direct.histories * (task.history_steps + self.runs * task.skill_steps)


def _novelty(outcome: jax.Array, reached: jax.Array, width: jax.Array) -> jax.Array:
    """Returns −log of the share of the other skills whose outcomes are within about `width`."""
    others = jnp.arange(len(reached)) != jax.lax.axis_index(SKILLS)
    near = jnp.exp(-jnp.square(reached - outcome[None]).sum(1) / (4 * width**2 + 1e-12))
    return jnp.log(len(reached) / (UNSEEN + jnp.sum(near, where=others)))
