"""`td`: PPO on log q(z | c0, o_n). It needs only plain episodes, and learns from every step."""

from functools import partial
from typing import NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from ...agent import Agent, Context, rollout
from ...config import variants
from ...devices import parallel
from ...envs.actions import Actions
from ...envs.episodes import Episodes
from ...envs.task import Task
from ...errors import EmpjaxError
from ...networks.layers import TanhMlp
from ...networks.optimizer import TrainableParts
from ...types import Key, Metrics, Params
from ..base import Method, blank_view, counted, require_action_noise, trainable
from ..settings import Schedule, geometric
from . import credit, linear, ppo

LONGEST_SHORT_SKILL, CHUNK = 32, 256
REWARD_SPREAD, NATS_WEIGHT, POSTERIOR_WEIGHT = 0.1, 0.3, 0.2


class TdLearner(NamedTuple):
    parts: TrainableParts  # Each part of the agent, the "critic" and any "posterior".
    rate: jax.Array  # The factor on the agent's rates, which is steered by the KL divergence.
    moments: linear.Moments | None


class Sample(NamedTuple):
    """An episode of n skill steps, and what the weights that played it make of it."""

    episode: Episodes
    credit: credit.Credit
    means: jax.Array  # (n, raw action size)
    values: jax.Array  # (n + 1,)
    weights: jax.Array  # (n,): 0 after the episode's end, and throughout if it held a NaN.
    advantages: jax.Array | None = None
    returns: jax.Array | None = None


class Td(Method):
    """The `td` method."""

    @classmethod
    def suited(cls, config: ConfigDict, actions: Actions, images: bool) -> ConfigDict:
        if config.td.posterior is not None:
            return config
        long_skills = config.world.skill_steps > LONGEST_SHORT_SKILL
        return variants.for_td(config, long_skills and not images and not config.agent.skill_count)

    def configured(self, config: ConfigDict, own_posterior: nn.Module | None = None) -> Self:
        require_action_noise(config, "td")
        if config.td.posterior == "linear" and (own_posterior or config.agent.hypernetwork):
            raise EmpjaxError(
                "The linear posterior of `td` takes neither posterior= nor agent.hypernetwork. "
                "Leave them out, or set td.posterior=network."
            )
        if config.td.posterior == "linear" and config.agent.skill_count:
            raise EmpjaxError(
                "The linear posterior of `td` reads a skill as a target point, so it cannot take "
                "agent.skill_count. Leave that out, or set td.posterior=network."
            )
        return super().configured(config, own_posterior)

    @property
    def aims(self) -> bool:
        return self.settings.td.posterior == "linear"

    @property
    def critic(self) -> nn.Module:
        return TanhMlp(1, self.settings.td.critic_hidden)

    def init(self, key: Key, task: Task, agent: Agent) -> TdLearner:
        keys, params = jax.random.split(key), dict(agent.params)
        if not self.aims:
            params["posterior"] = self.posterior(agent).init(keys[0], *blank_view(agent)[:2])

        def inputs(key: Key) -> jax.Array:
            episode = rollout.play(rollout.Keys.split(key), task, agent, 0.0)
            contexts = _contexts(task, agent, episode)
            return self.credit(key, agent, params, 0.0, contexts, episode).inputs[0]

        params["critic"] = self.critic.init(keys[1], jnp.zeros(jax.eval_shape(inputs, key).shape))
        moments = linear.Moments.create(agent) if self.aims else None
        first = jnp.asarray(self.settings.training.policy_rate, float)
        return TdLearner(trainable(params, self.settings), first, moments)

    def step(
        self, key: Key, task: Task, agent: Agent, learner: TdLearner, schedule: Schedule
    ) -> tuple[Agent, TdLearner, Metrics]:
        settings, keys = self.settings.td, jax.random.split(key)
        play = partial(self.play, task, agent, learner.parts.params, schedule)
        batch = parallel.sharded_map(
            play, jax.random.split(keys[0], settings.episodes), task.chunk(CHUNK)
        )
        batch = self.with_advantages(batch)

        def descend(parts: TrainableParts, times: jax.Array) -> tuple[TrainableParts, None]:
            loss = partial(self.loss, task, agent, schedule, times)
            grads, _ = parallel.sharded_grad(loss, parts.params, batch)
            return parts.descend(grads, self.rates(learner.rate, schedule)), None

        parts, _ = jax.lax.scan(descend, learner.parts, self.minibatches(keys[1], task))
        agent = agent.with_params(**parts.params)
        each = partial(self.divergence, task, agent, schedule)
        found = parallel.sharded_map(each, batch, CHUNK).sum() / jnp.maximum(batch.weights.sum(), 1)
        rate = ppo.steered(learner.rate, found, geometric(schedule.progress, *settings.kl))

        episodes, moments = batch.episode, learner.moments
        metrics = {"train_nats": batch.credit.nats.mean(), "kl": found, "policy_rate": rate}
        if moments is not None:
            assert episodes.skill is not None
            flat = jax.vmap(lambda x: jax.vmap(agent.spec.observations.flatten)(x.from_reset()))
            seen, reach = (
                flat(episodes)[:, task.history_steps :],
                geometric(schedule.progress, *settings.reach),
            )
            agent, moments = linear.refit(
                agent, moments, seen, episodes.skill, ~episodes.failed, reach
            )
        metrics |= counted(1 - episodes.failed.mean(), settings.episodes)
        return agent, TdLearner(parts, rate, moments), metrics

    def play(
        self, task: Task, agent: Agent, params: Params, schedule: Schedule, key: Key
    ) -> Sample:
        """Plays an episode with noisy actions, and values each of its steps."""
        episode = rollout.play(rollout.Keys.split(key), task, agent, schedule.action_noise)
        episode = episode._replace(features=None, bodies=None, hidden=None)
        contexts = _contexts(task, agent, episode)
        found = self.credit(key, agent, params, schedule.blur, contexts, episode)
        values = jax.vmap(partial(self.critic.apply, params["critic"]))(found.inputs)[:, 0]
        weights = (episode.live[task.history_steps :] & ~episode.failed).astype(values.dtype)
        # A long skill is cut off, and not finished, by its last step, so the last value stands.
        going = (
            jnp.append(weights, weights[-1]) if self.aims else jnp.ones(len(values)).at[-1].set(0)
        )
        means = _means(agent, contexts, episode, jnp.arange(task.skill_steps))
        return Sample(episode, found, means, going * values, weights)

    def credit(
        self,
        key: Key,
        agent: Agent,
        params: Params,
        blur: jax.Array | float,
        contexts: Context,
        episode: Episodes,
    ) -> credit.Credit:
        assert episode.skill is not None
        if self.aims:
            return credit.by_progress(agent, contexts, episode.skill)
        posterior = self.posterior(agent), params["posterior"]
        return credit.at_the_end(key, agent, *posterior, jnp.asarray(blur), contexts, episode)

    def with_advantages(self, batch: Sample) -> Sample:
        settings, rewards, weights = self.settings.td, batch.credit.rewards, batch.weights
        rewards *= (
            REWARD_SPREAD / _mean_and_spread(rewards, weights)[1] if self.aims else NATS_WEIGHT
        )
        each = partial(ppo.advantages, discount=settings.discount, trace=settings.trace)
        advantages = jax.vmap(each)(rewards, batch.values)
        mean, spread = _mean_and_spread(advantages, weights)
        returns = advantages + batch.values[:, :-1]
        return batch._replace(advantages=(advantages - mean) / spread, returns=returns)

    def minibatches(self, key: Key, task: Task) -> jax.Array:
        """Returns the times of each minibatch. It has those steps of every episode."""
        settings, steps = self.settings.td, task.skill_steps
        count = min(settings.minibatches, steps)
        orders = jax.vmap(lambda key: jax.random.permutation(key, steps))(
            jax.random.split(key, settings.epochs)
        )
        return orders[:, : steps - steps % count].reshape(settings.epochs * count, -1)

    def loss(
        self,
        task: Task,
        agent: Agent,
        schedule: Schedule,
        times: jax.Array,
        params: Params,
        sample: Sample,
    ) -> tuple[jax.Array, tuple[()]]:
        """Returns the losses of the policy, the critic and any posterior, for one episode."""
        episode, agent = sample.episode, agent.with_params(**params)
        assert episode.raw_actions is not None and episode.skill is not None
        assert sample.advantages is not None and sample.returns is not None
        contexts = _contexts(task, agent, episode)
        old = sample.means[times], episode.raw_actions[times], schedule.action_noise
        policy = ppo.policy_loss(
            _means(agent, contexts, episode, times), *old, sample.advantages[times]
        )
        values = jax.vmap(partial(self.critic.apply, params["critic"]))(sample.credit.inputs[times])
        total = jnp.mean(
            sample.weights[times] * policy + jnp.square(values[:, 0] - sample.returns[times])
        )
        if not self.aims:
            inputs = contexts.features[0], sample.credit.outcome
            density = self.posterior(agent).apply(params["posterior"], *inputs)
            total -= POSTERIOR_WEIGHT * density.information(episode.skill)
        return ~episode.failed * total, ()

    def divergence(self, task: Task, agent: Agent, schedule: Schedule, sample: Sample) -> jax.Array:
        contexts = _contexts(task, agent, sample.episode)
        means = _means(agent, contexts, sample.episode, jnp.arange(task.skill_steps))
        return sample.weights @ ppo.divergence(means, sample.means, schedule.action_noise)

    def rates(self, rate: jax.Array, schedule: Schedule) -> dict[str, jax.Array]:
        """The policy's rate is steered, and the encoder's keeps its first ratio to that."""
        settings, training = self.settings, self.settings.training
        ratio = training.encoder_rate / jnp.maximum(training.policy_rate, 1e-12)
        return {
            "policy": rate,
            "hypernetwork": rate,
            "encoder": rate * ratio,
            "critic": geometric(schedule.progress, *settings.td.critic_rate),
            "posterior": settings.posterior.rate * geometric(schedule.progress, 1, 0.1),
        }

    def env_steps(self, task: Task, agent: Agent) -> int:
        return self.settings.td.episodes * task.episode_steps


def _contexts(task: Task, agent: Agent, episode: Episodes) -> Context:
    """Returns the contexts at the n + 1 times of the skill."""
    history = rollout.History(episode.first, episode.actions, episode.observations, episode.padding)
    return jax.tree.map(lambda x: x[task.history_steps :], rollout.all_contexts(agent, history))


def _means(agent: Agent, contexts: Context, episode: Episodes, times: jax.Array) -> jax.Array:
    """Returns the noise-free raw actions at `times`."""
    skillset = agent.skillset(jax.tree.map(lambda x: x[0], contexts))
    acting = jax.tree.map(lambda x: x[times], contexts)
    return jax.vmap(agent.raw_action, (None, 0, None))(skillset, acting, episode.skill)


def _mean_and_spread(values: jax.Array, weights: jax.Array) -> tuple[jax.Array, jax.Array]:
    weights = weights / jnp.maximum(weights.sum(), 1)
    mean = jnp.sum(weights * values)
    return mean, jnp.sqrt(jnp.sum(weights * jnp.square(values - mean))) + 1e-9
