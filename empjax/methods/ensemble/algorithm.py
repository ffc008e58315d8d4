"""Algorithm 1. docs/algorithm.md sets it beside the papers.

θ_z and η each have an actor and an ensemble with one member for each parameter. Member i runs
skills with only parameter i moved, by +δ and by −δ. Its posterior q_i learns to name the skill,
its critic Q_i learns the resulting I^V as a function of δ, and the actor ascends Σ_i Q_i.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.task import Task
from ...errors import EmpjaxError
from ...networks.optimizer import Trainable
from ..common import Metrics, Schedule, blank_view, geometric, training_posterior, training_view
from .critics import CRITICS
from .groups import (
    CriticInput,
    EncoderParameters,
    ParameterGroup,
    PolicyParameters,
    Trial,
    draw_trial,
    run_trial,
)
from .member_posteriors import POSTERIORS

MAX_MEMBERS = 20_000


class Batch(NamedTuple):
    trials: Trial
    critic_inputs: CriticInput
    deltas: jax.Array  # +δ and −δ.


class Member(NamedTuple):
    posterior: Trainable
    critic: Any


class ActorCritic(NamedTuple):
    actor: Trainable
    members: Member  # Stacked, one for each parameter.


class Learner(NamedTuple):
    trunk: Trainable
    groups: dict[str, ActorCritic]


class Ensemble:
    """The default method."""

    metrics = ("train_nats",)

    def __init__(self, config: ConfigDict, task: Task, posterior: Any = None):
        self.config, self.settings, self.task = config, config.ensemble, task
        self.posteriors = POSTERIORS[self.settings.posteriors](
            training_posterior(config, posterior)
        )
        self.critics = CRITICS[self.settings.critics](self.settings)
        self.groups: dict[str, ParameterGroup] = {"skills": PolicyParameters(config)}
        if config.training.encoder_rate:
            self.groups["encoder"] = EncoderParameters(config)
        # M batches for the posteriors, then M for the critics. At M = 1 they share one.
        self.batches = 1 if self.settings.steps == 1 else 2 * self.settings.steps

    def step(
        self, key: jax.Array, agent: Agent, learner: Learner, schedule: Schedule
    ) -> tuple[Agent, Learner, Metrics]:
        """One iteration: the skill actor-critic, then the encoder's."""
        keys, trunk, groups = jax.random.split(key, 3), learner.trunk, dict(learner.groups)
        if self.posteriors.uses_trunk:
            trunk = self.fit_trunk(keys[0], agent, trunk, schedule)
        nats = []
        for (name, group), key in zip(self.trained(agent).items(), keys[1:], strict=False):
            groups[name], score = self.update_actor_critic(
                key, group, agent, groups[name], trunk.params, schedule
            )
            agent = group.install(agent, groups[name].actor.params)
            nats.append(score)
        return agent, Learner(trunk, groups), {"train_nats": nats[0]}

    def update_actor_critic(
        self,
        key: jax.Array,
        group: ParameterGroup,
        agent: Agent,
        state: ActorCritic,
        trunk: Any,
        schedule: Schedule,
    ) -> tuple[ActorCritic, jax.Array]:
        """One group of Algorithm 1: fit the posteriors, fit the critics, step the actor."""
        steps, unit = self.settings.steps, geometric(schedule.progress, *group.delta)
        draw = functools.partial(self.draw_batch, group, agent, schedule, unit)
        batches = jax.vmap(draw)(jax.random.split(key, self.batches))
        for_posterior, for_critic = (
            _take(batches, slice(steps)),
            _take(batches, slice(-steps, None)),
        )

        def fit_member(item: tuple[jax.Array, Member]) -> tuple[Member, jax.Array]:
            index, (posterior, critic) = item

            def information(own: Any, batch: Batch) -> jax.Array:
                """Runs each trial at +δ and at −δ. Returns log q_i − log p, (2, pairs)."""

                def one(delta: jax.Array, trial: Trial) -> jax.Array:
                    ending = run_trial(group, self.task, agent, schedule, index, trial, delta)
                    return self.posteriors.information(trunk, own, ending, delta, unit)

                return jax.vmap(jax.vmap(one, (None, 0)), (0, None))(batch.deltas, batch.trials)

            def fit_posterior(posterior: Trainable, batch: Batch) -> tuple[Trainable, jax.Array]:
                nats, pull = jax.vjp(lambda own: information(own, batch), posterior.params)
                (grads,) = pull(-jnp.ones_like(nats) / nats.size)
                return posterior.descend(grads, schedule.rate * self.settings.member_rate), nats

            def fit_critic(critic: Any, data: tuple[Batch, jax.Array]) -> tuple[Any, None]:
                batch, nats = data
                return self.critics.fit(critic, batch.critic_inputs, batch.deltas, nats, unit), None

            posterior, nats = jax.lax.scan(fit_posterior, posterior, for_posterior)
            if steps > 1:
                nats = jax.lax.map(functools.partial(information, posterior.params), for_critic)
            critic, _ = jax.lax.scan(fit_critic, critic, (for_critic, nats))
            return Member(posterior, critic), nats.mean()

        items = jnp.arange(group.size(agent)), state.members
        members, nats = parallel.sharded_map(fit_member, items, self.settings.chunk)
        last, actor = _take(batches, -1), state.actor
        grads = jax.grad(self.actor_loss)(actor.params, group, agent, members.critic, last, unit)
        return ActorCritic(actor.descend(grads, schedule.rate * group.rate), members), nats.mean()

    def draw_batch(
        self,
        group: ParameterGroup,
        agent: Agent,
        schedule: Schedule,
        unit: jax.Array,
        key: jax.Array,
    ) -> Batch:
        """Draws the trials of one step, and a δ between `unit / delta_spread` and `unit`."""
        keys, spread = jax.random.split(key, self.settings.pairs + 1), self.settings.delta_spread
        trials = jax.vmap(lambda key: draw_trial(key, self.task, agent, schedule))(keys[1:])
        critic_inputs = jax.vmap(functools.partial(group.critic_input, agent))(trials.start.context)
        delta = unit if spread == 1 else unit / spread ** jax.random.uniform(keys[0])
        return Batch(trials, critic_inputs, jnp.stack([delta, -delta]))

    def actor_loss(
        self,
        actor: Any,
        group: ParameterGroup,
        agent: Agent,
        critics: Any,
        batch: Batch,
        unit: jax.Array,
    ) -> jax.Array:
        """Returns −E_c0 Σ_i Q_i(c0, δ_i), where δ is the actor's move from its present proposal."""
        agent = group.install(agent, actor)

        def total(context: Any, critic_input: Any) -> jax.Array:
            proposal = group.proposal(agent, context)
            move = proposal - jax.lax.stop_gradient(proposal)
            return jax.vmap(self.critics.value, (0, None, 0, None))(
                critics, critic_input, move, unit
            ).sum()

        return -jax.vmap(total)(batch.trials.start.context, batch.critic_inputs).mean()

    def fit_trunk(
        self, key: jax.Array, agent: Agent, trunk: Trainable, schedule: Schedule
    ) -> Trainable:
        """Fits the posterior that the members share, on unperturbed rollouts."""

        def loss(params: Any, key: jax.Array) -> tuple[jax.Array, tuple[()]]:
            ending = rollout.run_episode(
                key, self.task, agent, schedule.action_noise, sample_contexts=True
            )
            context, outcome, skill = training_view(
                rollout.Keys.split(key).blur, agent, ending, schedule
            )
            return -self.posteriors.module.apply(params, context, outcome).information(skill), ()

        def fit(trunk: Trainable, keys: jax.Array) -> tuple[Trainable, None]:
            grads, _ = parallel.sharded_grad(loss, trunk.params, keys)
            return trunk.descend(grads, schedule.rate * self.config.posterior.rate), None

        shape = (self.settings.trunk_steps, self.settings.trunk_batch)
        return jax.lax.scan(fit, trunk, jax.random.split(key, shape))[0]

    def init(self, key: jax.Array, agent: Agent) -> Learner:
        blank, optimizer = blank_view(agent), self.config.training.optimizer
        context = agent.begin(agent.spec.observations.blank())

        def actor_critic(key: jax.Array, group: ParameterGroup) -> ActorCritic:
            if group.size(agent) > MAX_MEMBERS:
                raise EmpjaxError(
                    f"A network has {group.size(agent):,} parameters, and this method takes up to "
                    f"{MAX_MEMBERS:,}, since each needs its own rollouts. Use the `direct` variant."
                )

            def member(keys: jax.Array) -> Member:
                posterior = Trainable.create(self.posteriors.init(keys[0], blank), "adam")
                return Member(
                    posterior, self.critics.init(keys[1], group.critic_input(agent, context))
                )

            keys = jax.random.split(key, (group.size(agent) + 1, 2))
            return ActorCritic(
                Trainable.create(group.actor(keys[0, 0], agent), optimizer),
                jax.vmap(member)(keys[1:]),
            )

        keys = jax.random.split(key, 3)
        trunk: Any = {}
        if self.posteriors.uses_trunk:
            trunk = self.posteriors.module.init(keys[0], blank.context, blank.outcome)
        groups = {
            name: actor_critic(key, group)
            for (name, group), key in zip(self.trained(agent).items(), keys[1:], strict=False)
        }
        return Learner(Trainable.create(trunk, optimizer), groups)

    def trained(self, agent: Agent) -> dict[str, ParameterGroup]:
        """Returns the groups that have parameters."""
        return {name: group for name, group in self.groups.items() if group.size(agent)}

    def env_steps(self, agent: Agent) -> int:
        settings, history, skill = self.settings, self.task.history_steps, self.task.skill_steps
        trunk = self.posteriors.uses_trunk * settings.trunk_steps * settings.trunk_batch
        trial = sum(
            history + 2 * group.size(agent) * skill for group in self.trained(agent).values()
        )
        return trunk * (history + skill) + self.batches * settings.pairs * trial


def _take(tree: Any, where: int | slice) -> Any:
    return jax.tree.map(lambda x: x[where], tree)
