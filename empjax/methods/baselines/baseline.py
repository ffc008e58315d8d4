"""A baseline as a method: it stores whole episodes, and SAC learns the policy from their reward."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.task import Task
from ...errors import EmpjaxError
from ..common import Metrics, Schedule, agent_rates, install, params_of, training_posterior
from ..sac import Learner, Sac, Transitions
from .csf import Csf
from .diayn import Diayn
from .metra import Metra
from .sphere import Moves
from .vic import Vic

WITH_POSTERIOR, WITH_MOVES = {"vic": Vic, "diayn": Diayn}, {"csf": Csf, "metra": Metra}
CHUNK = 256


class Episode(NamedTuple):
    """What the buffer holds. `seen` runs from the reset to the skill's end, with no world state."""

    seen: rollout.History
    skill: jax.Array
    actions: jax.Array  # The skill's, in [−1, 1].


class Baseline:
    """The baseline that `config.method` names. Its learner's own part is the "reward"."""

    metrics = ("train_nats", "train_return")

    def __init__(self, config: ConfigDict, task: Task, posterior: Any = None):
        self.config, self.task, self.reward = config, task, _reward(config, posterior)

    def init(self, key: jax.Array, agent: Agent) -> Learner:
        keys, spec = jax.random.split(key), agent.spec
        sizes = spec.feature_size(), (2, spec.embedding_size()), agent.skill_dim
        params = agent.params | {"reward": self.reward.init(keys[0], *map(jnp.zeros, sizes))}
        episode = jax.eval_shape(self.collect, key, agent, 0.0)
        return self._sac(agent, Schedule.at(self.config, jnp.int32(0))).init(
            keys[1], params, episode
        )

    def step(
        self, key: jax.Array, agent: Agent, learner: Learner, schedule: Schedule
    ) -> tuple[Agent, Learner, Metrics]:
        keys, sac = jax.random.split(key, 1 + self.config.sac.episodes), self._sac(agent, schedule)
        spread = sac.spread(params_of(learner.parts), schedule)
        fresh = parallel.sharded_map(lambda key: self.collect(key, agent, spread), keys[1:], CHUNK)
        learner, metrics = sac.step(keys[0], learner, fresh, agent.params, schedule)
        return install(agent, params_of(learner.parts)), learner, metrics

    def collect(self, key: jax.Array, agent: Agent, spread: Any) -> Episode:
        """Runs a history and a random skill, with noise on the raw_actions."""
        keys, task = rollout.Keys.split(key), self.task
        history = rollout.run_history(keys.history, task, agent)
        start, skill = rollout.encode_history(agent, history), rollout.draw_skill(keys.skill, agent)
        noise, skillset = (
            spread * rollout.draw_noise(keys.noise, task, agent),
            agent.skillset(start.context),
        )
        _, steps = rollout.run_skill(keys.steps, task, agent, start, skillset, skill, noise)
        actions = jnp.concatenate([history.actions, steps.action])
        later = jax.tree.map(
            lambda *x: jnp.concatenate(x), history.observations, steps.after.observation
        )
        first, later = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), (history.first, later))
        seen = rollout.History(None, first, actions, later)
        return Episode(seen, skill, jnp.tanh(steps.raw_action + noise))

    def replay(
        self, key: jax.Array, agent: Agent, reward: Any, episode: Episode, schedule: Schedule
    ) -> tuple[Transitions, jax.Array, Metrics]:
        """Encodes an episode with the present weights, and rewards it with the present reward."""
        steps, skill, seen = self.task.skill_steps, episode.skill, episode.seen

        def during_skill(first: Any, rest: Any) -> Any:
            return jax.tree.map(lambda *x: jnp.concatenate(x)[-steps - 1 :], first, rest)

        def listed(tree: Any) -> Any:
            return jax.tree.map(lambda x: x[None], tree)

        # Keypoints learn from the outcomes below, and so need no gradient here.
        end, earlier = rollout.encode_history_steps(agent.with_fixed_keypoints(), seen)
        contexts = during_skill(earlier, listed(end.context))
        start, keys = jax.tree.map(lambda x: x[0], contexts), jax.random.split(key, steps + 2)
        observations = during_skill(listed(seen.first), seen.observations)
        outcomes = jax.vmap(agent.embed)(jax.vmap(agent.outcome)(observations, keys[1:]))
        blurred = outcomes + schedule.blur * jax.random.normal(keys[0], outcomes.shape)
        found = self.reward.apply(reward, start.features, blurred, skill)

        left = np.arange(steps, -1, -1, dtype=np.float32)[:, None]
        fixed = jnp.tile(jnp.hstack([start.features, skill, found.weights]), (steps + 1, 1))
        transitions = Transitions(
            jnp.hstack([contexts.features, outcomes, fixed, 2 * left / steps - 1, left == 1]),
            jax.vmap(agent.raw_action, (None, 0, None))(agent.skillset(start), contexts, skill),
            episode.actions,
            found.features,
            found.weights,
            jnp.asarray(self.config.sac.discount * np.sign(left[1:, 0])),
        )
        total = found.features.sum(0) @ found.weights
        return transitions, found.loss, {"train_nats": found.nats, "train_return": total}

    def env_steps(self, agent: Agent) -> int:
        return self.config.sac.episodes * (self.task.history_steps + self.task.skill_steps)

    def _sac(self, agent: Agent, schedule: Schedule) -> Sac:
        def replay(key: jax.Array, params: Any, episode: Episode) -> Any:
            return self.replay(key, install(agent, params), params["reward"], episode, schedule)

        rates = agent_rates(self.config) | {"reward": self.config.posterior.rate}
        return Sac(self.config, rates, replay)


def _reward(config: ConfigDict, posterior: nn.Module | None) -> nn.Module:
    if config.method in WITH_POSTERIOR:
        return WITH_POSTERIOR[config.method](training_posterior(config, posterior))
    if posterior is not None:
        raise EmpjaxError(f"{config.method} trains no posterior. Leave out posterior=.")
    return WITH_MOVES[config.method](Moves(config.posterior.hidden))
