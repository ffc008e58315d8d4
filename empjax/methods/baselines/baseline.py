"""`Baseline`: it stores whole episodes, and SAC learns the policy from a reward for each step."""

from functools import partial
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from ...agent import Agent, rollout
from ...config import override
from ...devices import parallel
from ...envs.episodes import prepend
from ...envs.task import Task
from ...types import Key, Metrics, Params
from ..base import Method, counted
from ..sac import Sac, SacLearner, Transitions, buffer_episodes
from ..settings import Schedule, agent_rates
from .reward import Reward

CHUNK = 256


class StoredEpisode(NamedTuple):
    """The part of an episode that the buffer keeps."""

    seen: rollout.History  # From the reset to the skill's end.
    skill: jax.Array
    actions: jax.Array  # The skill's, in [−1, 1].


class Baseline(Method):
    """A method that learns in action space. A subclass writes `reward_module`, or `reward`."""

    def reward_module(self, agent: Agent) -> nn.Module:
        """Returns a module from (c0's features, the outcomes o_0 … o_n, z) to a `Reward`."""
        raise NotImplementedError

    def reward(self, reward: Reward, outcomes: jax.Array, actions: jax.Array) -> Reward:
        """Returns the reward that SAC learns from. By default, it is the module's.

        Args:
            reward: What `reward_module` gave.
            outcomes: (n + 1, entries), normalised.
            actions: (n, action size), in [−1, 1].
        """
        return reward

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        config = override(config, {"sac.buffer_episodes": buffer_episodes(config)})
        return super().configured(config, own_posterior)

    @property
    def squashes(self) -> bool:
        return self.settings.sac.squash

    def init(self, key: Key, task: Task, agent: Agent) -> SacLearner:
        keys, spec = jax.random.split(key), agent.spec
        blank = jnp.zeros(spec.feature_size()), jnp.zeros((2, spec.embedding_size()))
        reward = self.reward_module(agent).init(keys[0], *blank, spec.skills.blank())
        episode, _ = jax.eval_shape(self.collect, task, agent, 0.0, key)
        sac = self._sac(task, agent, Schedule.at(self.settings, 0))
        return sac.init(keys[1], agent.params | {"reward": reward}, episode)

    def step(
        self, key: Key, task: Task, agent: Agent, learner: SacLearner, schedule: Schedule
    ) -> tuple[Agent, SacLearner, Metrics]:
        count, sac = self.settings.sac.episodes, self._sac(task, agent, schedule)
        keys, spread = jax.random.split(key, 1 + count), sac.spread(learner.parts.params, schedule)
        collect = partial(self.collect, task, agent, spread)
        fresh, failed = parallel.sharded_map(collect, keys[1:], task.chunk(CHUNK))
        if not task.abilities.endless:  # A sound episode stands in for each one that held a NaN.
            places = jnp.where(failed, jnp.argmin(failed), jnp.arange(count))
            fresh = jax.tree.map(lambda x: x[places], fresh)
        learner, metrics = sac.step(keys[0], learner, fresh, agent.params, schedule)
        metrics |= counted(1 - failed.mean(), count)
        return agent.with_params(**learner.parts.params), learner, metrics

    def collect(
        self, task: Task, agent: Agent, spread: jax.Array, key: Key
    ) -> tuple[StoredEpisode, jax.Array]:
        """Plays an episode with noisy actions. Also returns whether it held a NaN."""
        episode = rollout.play(rollout.Keys.split(key), task, agent, spread)
        assert episode.skill is not None and episode.raw_actions is not None
        observations = episode.first, episode.observations
        first, later = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), observations)
        seen = rollout.History(first, episode.actions, later, episode.padding)
        return StoredEpisode(
            seen, episode.skill, agent.bounded(episode.raw_actions)
        ), episode.failed

    def replay(
        self,
        task: Task,
        agent: Agent,
        schedule: Schedule,
        key: Key,
        params: dict[str, Params],
        episode: StoredEpisode,
    ) -> tuple[Transitions, jax.Array, Metrics]:
        """Encodes an episode with the present weights, and rewards it with the present reward."""
        agent, steps = agent.with_params(**params), task.skill_steps
        seen, skill, actions = episode
        # Image embedders learn from the outcomes below, and so need no gradient here.
        contexts = rollout.all_contexts(agent.with_fixed_embedders(), seen)
        contexts = jax.tree.map(lambda x: x[-steps - 1 :], contexts)
        start, keys = jax.tree.map(lambda x: x[0], contexts), jax.random.split(key, steps + 2)
        observations = jax.tree.map(
            lambda x: x[-steps - 1 :], prepend(seen.first, seen.observations)
        )
        outcomes = jax.vmap(partial(agent.outcome, start.features))(observations, keys[1:])
        outcomes = jax.vmap(agent.embed)(outcomes)
        blurred = outcomes + schedule.blur * jax.random.normal(keys[0], outcomes.shape)
        found = self.reward_module(agent).apply(params["reward"], start.features, blurred, skill)
        found = self.reward(found, outcomes, actions)

        left = np.arange(steps, -1, -1, dtype=np.float32)[:, None]
        fixed = jnp.hstack([start.features, agent.spec.skills.embed(skill), found.weights])
        clock = [2 * left / steps - 1, left == 1]
        transitions = Transitions(
            jnp.hstack([contexts.features, outcomes, jnp.tile(fixed, (steps + 1, 1)), *clock]),
            jax.vmap(agent.raw_action, (None, 0, None))(agent.skillset(start), contexts, skill),
            actions,
            found.features,
            found.weights,
            self.settings.sac.discount * jnp.sign(left[1:, 0]),
        )
        total = found.features.sum(0) @ found.weights
        return transitions, found.loss, {"train_nats": found.nats, "train_return": total}

    def env_steps(self, task: Task, agent: Agent) -> int:
        return self.settings.sac.episodes * task.episode_steps

    def _sac(self, task: Task, agent: Agent, schedule: Schedule) -> Sac:
        rates = agent_rates(self.settings) | {"reward": self.settings.posterior.rate}
        return Sac(self.settings, rates, partial(self.replay, task, agent, schedule))
