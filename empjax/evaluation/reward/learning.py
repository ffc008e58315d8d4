"""The one learner that earns a world's reward, whether its actions are skills or primitive.

It is PPO on whole episodes, with a policy that sees the present observation alone.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from ...agent import Agent, rollout
from ...devices import parallel
from ...envs.actions import Actions
from ...envs.observations import Observations
from ...envs.task import Task
from ...errors import EmpjaxError
from ...methods.td import ppo
from ...networks.layers import TanhMlp
from ...networks.optimizer import TrainableParts
from ...types import Key, Observation, Params, PyTree
from . import decisions

EPISODES, EPOCHS, MINIBATCHES, LARGEST_MINIBATCH = 16, 4, 4, 4096
HIDDEN, RATE, FIRST_SPREAD, ENTROPY_WEIGHT = (64, 64), 1e-3, 0.7, 0.003
DISCOUNT, TRACE = 0.99, 0.95  # For each decision.
INPUT_RANGE = 5.0


class Decision(NamedTuple):
    """`choice` is an index, or a point that is clipped to the bounds before it is used."""

    observation: Observation
    choice: jax.Array
    log_prob: jax.Array
    value: jax.Array
    reward: jax.Array
    live: jax.Array


class Learner(NamedTuple):
    """The "policy", its "spread" and the "critic", and the units of what goes in and comes out."""

    parts: TrainableParts
    batches: jax.Array
    mean: jax.Array
    variance: jax.Array
    value_scale: jax.Array  # The largest discounted return so far, in absolute value.


def train(
    key: Key, task: Task, agent: Agent | None, steps: int, rate: float = RATE
) -> Iterator[tuple[int, float]]:
    """Yields the environment steps so far, and the mean return, after each batch of episodes.

    Args:
        key: Decides the first weights and the episodes.
        task: From `decisions.tallied`, with a horizon.
        agent: The one whose skills are the actions, or None for the world's own.
        steps: Training stops after this many environment steps.
        rate: The first learning rate, which falls linearly to 0.
    """
    choices = Actions.of(decisions.skill_space(agent)) if agent else task.actions()
    start, step = _programs(Ppo(choices, task.observations(images=False)))
    learner, taken = start(key), 0
    while taken < steps:
        with task.simulator.running():
            learner, found = step(key, task, agent, learner, rate * (1 - taken / steps))
            played, earned = jax.device_get(found)
        if not played or not jnp.isfinite(earned):
            raise EmpjaxError(
                f"{task.name} gives NaN or infinity. Guard the code behind its steps."
            )
        yield (taken := taken + int(played)), float(earned)


@functools.lru_cache(maxsize=4)
def _programs(method: "Ppo") -> tuple[parallel.Program, parallel.Program]:
    return parallel.jit(method.init, once=True), parallel.jit(method.step)


@dataclasses.dataclass(frozen=True)
class Ppo:
    """A categorical policy for Discrete `choices`, and otherwise a Gaussian with a learned s.d."""

    choices: Actions
    observations: Observations

    def init(self, key: Key) -> Learner:
        keys, blank, size = (
            jax.random.split(key),
            jnp.zeros(self.observations.size),
            self.choices.size,
        )
        params = {
            "policy": TanhMlp(size, HIDDEN).init(keys[0], blank),
            "spread": jnp.full(size, jnp.log(FIRST_SPREAD), float),
            "critic": TanhMlp(1, HIDDEN).init(keys[1], blank),
        }
        parts = TrainableParts.create(params, "adam")
        return Learner(parts, jnp.int32(0), blank, blank + 1, jnp.zeros(()))

    def networks(
        self, learner: Learner, params: Params, observation: Observation
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the policy's logits or means, and the value in units of `value_scale`."""
        flat = self.observations.flatten(observation) - learner.mean
        flat = jnp.clip(flat * jax.lax.rsqrt(learner.variance + 1e-20), -INPUT_RANGE, INPUT_RANGE)
        outputs = TanhMlp(self.choices.size, HIDDEN).apply(params["policy"], flat)
        return outputs, TanhMlp(1, HIDDEN).apply(params["critic"], flat)[0]

    def sample(self, key: Key, params: Params, outputs: jax.Array) -> jax.Array:
        if self.choices.discrete:
            return jax.random.categorical(key, outputs)
        return outputs + jnp.exp(params["spread"]) * jax.random.normal(key, outputs.shape)

    def log_prob_and_entropy(
        self, params: Params, outputs: jax.Array, choice: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Both leave out a Gaussian's constants."""
        if self.choices.discrete:
            logs = jax.nn.log_softmax(outputs)
            return logs[choice], -jnp.exp(logs) @ logs
        entropy = params["spread"].sum()
        return -jnp.square(
            (choice - outputs) / jnp.exp(params["spread"])
        ).sum() / 2 - entropy, entropy

    def play(self, task: Task, agent: Agent | None, learner: Learner, key: Key) -> PyTree:
        """Plays an episode. Returns its decisions, their advantages, its steps and its return."""
        params, scale = learner.parts.params, learner.value_scale

        def decide(carry: rollout.Carry, keys: Key) -> tuple[rollout.Carry, Decision]:
            seen, live = carry.state.observation, ~carry.state.done
            outputs, value = self.networks(learner, params, seen)
            choice = self.sample(keys[0], params, outputs)
            used = choice if self.choices.discrete else self.choices.from_raw(choice)
            carry = decisions.decide(keys[1], task, agent, carry, used)
            log_prob, _ = self.log_prob_and_entropy(params, outputs, choice)
            reward = carry.state.world.reward
            return carry, Decision(seen, choice, log_prob, live * scale * value, reward, live)

        def while_any_is_live(carry: rollout.Carry, keys: Key) -> tuple[rollout.Carry, Decision]:
            going = parallel.anywhere(~carry.state.done)
            return jax.lax.cond(going, decide, lambda x, _: (x, blank), carry, keys)

        assert isinstance(task.simulator, decisions.Tallying) and task.simulator.horizon
        count = -(-task.simulator.horizon // (task.skill_steps if agent else 1))
        keys = jax.random.split(key, (count + 1, 2))
        start = decisions.begin(keys[0, 0], task, agent)
        blank = optax.tree.zeros_like(jax.eval_shape(decide, start, keys[0])[1])
        end, taken = jax.lax.scan(while_any_is_live, start, keys[1:])
        # A time limit is not a true end, so the value of the last observation follows it.
        following = scale * self.networks(learner, params, end.state.observation)[1]
        following *= DISCOUNT * ~decisions.terminated(end)
        rewards = taken.reward.at[taken.live.sum() - 1].add(following)
        advantages = ppo.advantages(rewards, jnp.append(taken.value, 0), DISCOUNT, TRACE)
        returns = ppo.advantages(taken.reward, jnp.zeros(count + 1), DISCOUNT, 1.0)
        return taken, advantages, jnp.abs(returns).max(), end.state.world.time, taken.reward.sum()

    def step(
        self, key: Key, task: Task, agent: Agent | None, learner: Learner, rate: jax.Array
    ) -> tuple[Learner, tuple[jax.Array, jax.Array]]:
        """Plays a batch and learns from it. Also returns its steps and its mean return."""
        keys = jax.random.split(jax.random.fold_in(key, learner.batches), 1 + EPISODES)
        play = functools.partial(self.play, task, agent, learner)
        *batch, largest, steps, earned = parallel.sharded_map(play, keys[1:], task.chunk(EPISODES))
        taken, advantages = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), batch)
        scale = jnp.maximum(learner.value_scale, largest.max())
        targets = (taken.value + advantages) / (scale + 1e-20)
        gains = advantages - advantages.mean(where=taken.live)
        gains /= advantages.std(where=taken.live) + 1e-20
        size = min(-(-len(gains) // MINIBATCHES), LARGEST_MINIBATCH)
        rows = jax.random.choice(
            keys[0], len(gains), (EPOCHS * MINIBATCHES, size), p=taken.live * 1.0
        )

        def descend(parts: TrainableParts, rows: jax.Array) -> tuple[TrainableParts, None]:
            items = jax.tree.map(lambda x: x[rows], (taken, gains, targets))
            grads, _ = parallel.sharded_grad(
                functools.partial(self.loss, learner), parts.params, items
            )
            return parts.descend(grads, dict.fromkeys(parts.params, rate)), None

        # The first batch only measures the observations. Until a reward comes, nothing is learned.
        parts = jax.lax.cond(
            (learner.batches > 0) & (scale > 0),
            lambda parts: jax.lax.scan(descend, parts, rows)[0],
            lambda parts: parts,
            learner.parts,
        )
        seen = jax.tree.map(lambda x: x[rows[0]], taken.observation)
        learner = self.measured(learner, jax.vmap(self.observations.flatten)(seen))
        return learner._replace(parts=parts, value_scale=scale), (steps.sum(), earned.mean())

    def loss(self, learner: Learner, params: Params, item: PyTree) -> tuple[jax.Array, tuple[()]]:
        taken, gain, target = item
        outputs, value = self.networks(learner, params, taken.observation)
        log_prob, entropy = self.log_prob_and_entropy(params, outputs, taken.choice)
        ratio = jnp.exp(jnp.minimum(log_prob - taken.log_prob, 5))
        clipped = jnp.minimum(ratio * gain, jnp.clip(ratio, 1 / ppo.CLIP, ppo.CLIP) * gain)
        return jnp.square(value - target) - clipped - ENTROPY_WEIGHT * entropy, ()

    def measured(self, learner: Learner, seen: jax.Array) -> Learner:
        """Adds a batch of flat observations to the running mean and variance."""
        share, shift = 1 / (learner.batches + 1), seen.mean(0) - learner.mean
        variance = (1 - share) * (learner.variance + share * shift**2) + share * seen.var(0)
        mean = learner.mean + share * shift
        return learner._replace(batches=learner.batches + 1, mean=mean, variance=variance)
