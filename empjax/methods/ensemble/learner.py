"""The state of the default method, and the parts that its settings choose."""

from functools import partial
from typing import ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from ...agent import Agent
from ...envs.task import Task
from ...errors import EmpjaxError
from ...networks.optimizer import Trainable
from ...types import Key, PyTree
from ..base import EmpowermentMethod, blank_view
from .critics import CRITICS, LinearCritic, MlpCritic
from .groups import EncoderParameters, ParameterGroup, PolicyParameters
from .member_posteriors import POSTERIORS, Loose, OfValue

MAX_MEMBERS = 20_000


class Member(NamedTuple):
    posterior: Trainable
    critic: PyTree


class ActorCritic(NamedTuple):
    actor: Trainable
    members: Member  # Stacked, one for each parameter.


class EnsembleLearner(NamedTuple):
    trunk: Trainable  # The posterior that the members share.
    groups: dict[str, ActorCritic]  # For "skills" and, if it is trained, the "encoder".


class EnsembleParts(EmpowermentMethod):
    """All of the default method but its `step`, which is Algorithm 1."""

    if_too_large: ClassVar[str] = f"use the `direct` variant, or {EmpowermentMethod.if_too_large}"

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        if not config.agent.hypernetwork:
            raise EmpjaxError(
                "The default method needs agent.hypernetwork. Keep it, or use `direct`."
            )
        return super().configured(config, own_posterior)

    @property
    def batches(self) -> int:
        """The batches of an update: M for the posteriors and M for the critics, or one for both."""
        steps = self.settings.ensemble.steps
        return 1 if steps == 1 else 2 * steps

    @property
    def critics(self) -> LinearCritic | MlpCritic:
        return CRITICS[self.settings.ensemble.critics](self.settings.ensemble)

    def member_posteriors(self, agent: Agent) -> Loose:
        settings = self.settings.ensemble
        of_value = settings.posteriors == "whole" and settings.members_read == "value"
        return (OfValue if of_value else POSTERIORS[settings.posteriors])(self.posterior(agent))

    def groups(self, agent: Agent) -> dict[str, ParameterGroup]:
        """Returns the groups of parameters that are trained."""
        groups: dict[str, ParameterGroup] = {"skills": PolicyParameters(self.settings)}
        if "encoder" not in self.settings.frozen:
            groups["encoder"] = EncoderParameters(self.settings)
        return {name: group for name, group in groups.items() if group.size(agent)}

    def init(self, key: Key, task: Task, agent: Agent) -> EnsembleLearner:
        keys, trunk = jax.random.split(key, 3), {}
        if self.member_posteriors(agent).uses_trunk:
            trunk = self.posterior(agent).init(keys[0], *blank_view(agent)[:2])
        groups = {
            name: self._init_group(key, agent, group)
            for (name, group), key in zip(self.groups(agent).items(), keys[1:], strict=False)
        }
        return EnsembleLearner(Trainable.create(trunk, self.settings.training.optimizer), groups)

    def _init_group(self, key: Key, agent: Agent, group: ParameterGroup) -> ActorCritic:
        if group.size(agent) > MAX_MEMBERS:
            raise EmpjaxError(
                f"A network has {group.size(agent):,} parameters, and this method takes up to "
                f"{MAX_MEMBERS:,}, since each needs its own rollouts. Use the `direct` variant."
            )
        keys = jax.random.split(key, (group.size(agent) + 1, 2))
        actor = Trainable.create(group.actor(keys[0, 0], agent), self.settings.training.optimizer)
        if self.settings.ensemble.members_read == "value":  # They then differ only by δ.
            keys = jnp.broadcast_to(keys[1:2], keys.shape)
        return ActorCritic(actor, jax.vmap(partial(self._init_member, agent, group))(keys[1:]))

    def _init_member(self, agent: Agent, group: ParameterGroup, keys: Key) -> Member:
        posterior = self.member_posteriors(agent).init(keys[0], blank_view(agent))
        inputs = group.critic_input(agent, agent.begin(agent.spec.observations.blank()))
        return Member(Trainable.create(posterior, "adam"), self.critics.init(keys[1], inputs))

    def rollouts(self, group: ParameterGroup, agent: Agent) -> int:
        """Returns the number of skills that a group's members run in one iteration."""
        return 2 * self.batches * self.settings.ensemble.pairs * group.size(agent)

    def env_steps(self, task: Task, agent: Agent) -> int:
        settings, groups = self.settings.ensemble, self.groups(agent).values()
        trunk = (
            self.member_posteriors(agent).uses_trunk * settings.trunk_steps * settings.trunk_batch
        )
        histories = trunk + len(groups) * self.batches * settings.pairs
        skills = trunk + sum(self.rollouts(group, agent) for group in groups)
        return histories * task.history_steps + skills * task.skill_steps
