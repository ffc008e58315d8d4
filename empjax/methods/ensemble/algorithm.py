"""Algorithm 1 of the non-Markov paper. docs/algorithm.md sets it beside the paper's box.

θ_z and η each have an actor, and an ensemble with one member for each parameter. Member i runs
skills with only parameter i moved, by +δ and by −δ. Its posterior q_i learns to name the skill,
its critic Q_i learns the resulting I^V as a function of δ, and the actor ascends Σ_i Q_i.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.task import Task
from ...networks.optimizer import Trainable
from ...types import Key, Metrics, Params, PyTree
from ..base import counted, training_view
from ..settings import Schedule, geometric
from .groups import CriticInput, reading
from .learner import ActorCritic, EnsembleLearner, EnsembleParts, Member
from .trials import Batch, Trial, Update, draw_batch, run_trial


class Targets(NamedTuple):
    """What a member's rollouts gave. Each field is (2, pairs), for +δ and −δ."""

    nats: jax.Array  # log q_i − log p
    objective: jax.Array  # What the critic learns. It equals `nats` unless the user changes it.
    valid: jax.Array  # The rollout held no NaN.


class Ensemble(EnsembleParts):
    """The default method."""

    def step(
        self, key: Key, task: Task, agent: Agent, learner: EnsembleLearner, schedule: Schedule
    ) -> tuple[Agent, EnsembleLearner, Metrics]:
        """One iteration: the skill actor-critic, and then the encoder's."""
        keys, trunk, states = jax.random.split(key, 3), learner.trunk, dict(learner.groups)
        metrics: Metrics = {}
        if self.member_posteriors(agent).uses_trunk:
            trunk = self.fit_trunk(keys[0], task, agent, trunk, schedule)
        for (name, group), key in zip(self.groups(agent).items(), keys[1:], strict=False):
            unit = geometric(schedule.progress, *group.delta)
            update = Update(group, task, agent, trunk.params, schedule, unit)
            states[name], means = self.update_actor_critic(key, update, states[name])
            agent = group.install(agent, states[name].actor.params)
            metrics.setdefault("train_nats", means.nats)
            for count, value in counted(means.valid, self.rollouts(group, agent)).items():
                metrics[count] = metrics.get(count, 0) + value
        return agent, EnsembleLearner(trunk, states), metrics

    def update_actor_critic(
        self, key: Key, update: Update, state: ActorCritic
    ) -> tuple[ActorCritic, Targets]:
        """One half of the box. The same steps serve θ_z and η."""
        draw = partial(draw_batch, self.settings.ensemble, update)
        batches = jax.vmap(draw)(jax.random.split(key, self.batches))
        # for all dimensions i in parallel
        members = jnp.arange(update.group.size(update.agent)), state.members
        fit = partial(self.fit_member, update, batches)
        members, means = parallel.sharded_map(fit, members, self.settings.ensemble.chunk)
        # update the actor
        grads = jax.grad(self.actor_loss)(state.actor.params, update, members, _take(batches, -1))
        actor = state.actor.descend(grads, update.schedule.rate * update.group.rate)
        return ActorCritic(actor, members), jax.tree.map(jnp.mean, means)

    def fit_member(
        self, update: Update, batches: Batch, member: tuple[jax.Array, Member]
    ) -> tuple[Member, Targets]:
        """The two inner loops, for parameter i."""
        (index, (posterior, critic)), steps = member, self.settings.ensemble.steps
        first, last = _take(batches, slice(steps)), _take(batches, slice(-steps, None))
        # for M iterations: update the variational posterior
        fit: Callable = partial(self.update_posterior, update, index)
        posterior, targets = jax.lax.scan(fit, posterior, first)
        # for M iterations: update the critic. At M = 1 it reuses the posterior's rollouts.
        if steps > 1:
            targets = jax.lax.map(partial(self.targets, update, index, posterior.params), last)
        fit = partial(self.update_critic, update, index)
        critic, _ = jax.lax.scan(fit, critic, (last, targets))
        return Member(posterior, critic), jax.tree.map(jnp.mean, targets)

    def update_posterior(
        self, update: Update, index: jax.Array, posterior: Trainable, batch: Batch
    ) -> tuple[Trainable, Targets]:
        """Raises E[log q_i(z | c0, δ, o_n)], which lowers the KL divergence in the box."""
        gradient = jax.grad(self.posterior_loss, has_aux=True)
        grads, targets = gradient(posterior.params, update, index, batch)
        rate = update.schedule.rate * self.settings.ensemble.member_rate
        return posterior.descend(grads, rate), targets

    def posterior_loss(
        self, posterior: Params, update: Update, index: jax.Array, batch: Batch
    ) -> tuple[jax.Array, Targets]:
        targets = self.targets(update, index, posterior, batch)
        return -targets.nats.mean(), targets

    def update_critic(
        self, update: Update, index: jax.Array, critic: PyTree, data: tuple[Batch, Targets]
    ) -> tuple[PyTree, None]:
        """Moves Q_i(c0, δ) towards the targets."""
        batch, targets = data
        inputs = batch.inputs_of(index), batch.deltas, targets.objective, update.unit
        return self.critics.fit(critic, *inputs), None

    def targets(self, update: Update, index: jax.Array, posterior: Params, batch: Batch) -> Targets:
        """Runs each trial at +δ and at −δ. If either run holds a NaN, both count as 0."""
        over_trials = jax.vmap(partial(self.target, update, index, posterior), (None, 0, 0))
        each = batch.deltas, batch.trials, batch.inputs_of(index).value
        nats, objective, valid = jax.vmap(over_trials, (0, None, None))(*each)
        both = valid.all(0, keepdims=True)
        return Targets(both * nats, both * objective, valid)

    def target(
        self,
        update: Update,
        index: jax.Array,
        posterior: Params,
        delta: jax.Array,
        trial: Trial,
        value: jax.Array | None,
    ) -> Targets:
        """Returns log q_i(z | c0, δ, o_n) − log p(z), for one rollout with parameter i moved."""
        ending, steps = run_trial(update, index, trial, delta)
        posteriors = self.member_posteriors(update.agent)
        nats = posteriors.information(
            update.trunk, posterior, ending, delta, reading(value, delta, update.unit)
        )
        return Targets(nats, self.objective(nats, steps), ending.valid)

    def actor_loss(self, actor: Params, update: Update, members: Member, batch: Batch) -> jax.Array:
        """Returns −E_c0 Σ_i Q_i(c0, δ_i), where δ is the actor's move from its present output."""
        update = update._replace(agent=update.group.install(update.agent, actor))
        value = jax.vmap(partial(self.summed_critics, update, members.critic))
        return -value(batch.trials.start, batch.critic_inputs).mean()

    def summed_critics(
        self, update: Update, critics: PyTree, start: rollout.Carry, inputs: CriticInput
    ) -> jax.Array:
        proposal = update.group.proposal(update.agent, start.context)
        present = jax.lax.stop_gradient(proposal)
        if self.settings.ensemble.members_read == "value":
            inputs = inputs._replace(value=present)
        each = jax.vmap(self.critics.value, (0, CriticInput(None, None, 0), 0, None))  # type: ignore
        return each(critics, inputs, proposal - present, update.unit).sum()

    # The paper's box ends here. The default settings add a posterior that all members share.

    def fit_trunk(
        self, key: Key, task: Task, agent: Agent, trunk: Trainable, schedule: Schedule
    ) -> Trainable:
        """Fits the shared posterior to unperturbed rollouts."""
        settings, loss = self.settings.ensemble, partial(self.trunk_loss, task, agent, schedule)
        keys = jax.random.split(key, (settings.trunk_steps, settings.trunk_batch))

        def step(trunk: Trainable, keys: Key) -> tuple[Trainable, None]:
            grads, _ = parallel.sharded_grad(loss, trunk.params, keys)
            return trunk.descend(grads, schedule.rate * self.settings.posterior.rate), None

        return jax.lax.scan(step, trunk, keys)[0]

    def trunk_loss(
        self, task: Task, agent: Agent, schedule: Schedule, trunk: Params, key: Key
    ) -> tuple[jax.Array, tuple[()]]:
        keys = rollout.Keys.split(key)
        episode = rollout.play(keys, task, agent, schedule.action_noise, sample_contexts=True)
        ending = rollout.ending_of(keys.outcome, agent, episode)
        context, outcome, skill, valid = training_view(keys.blur, agent, ending, schedule)
        return -(
            valid * self.posterior(agent).apply(trunk, context, outcome).information(skill)
        ), ()


def _take(tree: PyTree, where: int | slice) -> PyTree:
    return jax.tree.map(lambda x: x[where], tree)
