"""Phase 2 of the Markov paper: a goal-conditioned policy, learned by SAC on a frozen agent."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from ml_collections import ConfigDict

from ...agent import Agent
from ...config import override
from ...devices import parallel
from ...envs.task import Task
from ...methods.sac import Sac, Transitions, buffer_episodes
from ...methods.settings import Schedule, Settings
from ...networks.layers import Affine, Mlp
from ...types import Json, Key, Observation, Params, PyTree
from . import trials as goals

# The same for all four learners. An item in the buffer is one decision.
SETTINGS = {
    "training.optimizer": "soap",
    "training.policy_rate": 0.002,
    "training.anneal": True,
    "training.action_noise": (0.3, 0.1),
    "sac.episodes": 16,
    "sac.batch": 128,
    "sac.buffer_episodes": 2**16,
    "sac.buffer_bytes": 2**28,
    "sac.hidden": (48, 48),
    "sac.rate": 0.005,
    "sac.target_rate": 0.1,
    "sac.discount": 0.95,
    "sac.squash": True,
    "sac.entropy_weight": (0.01, 0.001),
}
PIXEL_RATE, PIXEL_UNITS = 0.0002, 32
POINTS, CURVE_TRIALS, FINAL_TRIALS, MEASURED = 20, 128, 1024, 1024


class Decision(NamedTuple):
    """One action or skill. `views` are of the observation before, the one after, and the goal."""

    views: jax.Array
    action: jax.Array
    reward: jax.Array
    discount: jax.Array


class GoalLearner:
    """One of the paper's four learners.

    Args:
        config: The run's, which gives the seed.
        task: The world.
        agent: Frozen. Its features are what the learner sees.
        raw: The learner sees raw observations instead, through a linear layer that it trains.
        skills: Its actions are the agent's skills.
        updates: The length of training.
    """

    def __init__(
        self, config: ConfigDict, task: Task, agent: Agent, raw: bool, skills: bool, updates: int
    ):
        config = override(config, SETTINGS | {"iterations": updates})
        self.settings = Settings.of(
            override(config, {"sac.buffer_episodes": buffer_episodes(config)})
        )
        self.task, self.agent, self.actions = task, agent, agent.spec.actions
        self.raw, self.skills, self.chunk = raw, skills, -(-updates // POINTS)
        self.steps_each = task.skill_steps if skills else 1
        size = agent.spec.skills.size if skills else self.actions.size
        self.policy, self.pixels = Mlp(size, config.sac.hidden), Affine(PIXEL_UNITS, gain=0.3)
        rates = {"policy": config.training.policy_rate, "pixels": PIXEL_RATE}
        self.sac = Sac(self.settings, rates, self.replay)

    def look(self, observation: Observation) -> jax.Array:
        if self.raw:
            return self.agent.normalise(observation)
        return self.agent.features(self.agent.begin(observation))

    def view(self, statistics: PyTree, observation: Observation) -> jax.Array:
        """Standardises what `look` gives, so that a faint representation is at no disadvantage."""
        return ((self.look(observation) - statistics[0]) / statistics[1]).astype(jnp.float16)

    def state(self, params: Params, view: jax.Array, goal: jax.Array) -> jax.Array:
        here, there = view.astype(jnp.float32), goal.astype(jnp.float32)
        if self.raw:
            here, there = (self.pixels.apply(params["pixels"], x) for x in (here, there))
        return jnp.concatenate([here, there, there - here])

    def move(
        self,
        key: Key,
        params: Params,
        statistics: PyTree,
        trial: goals.GoalTrial,
        noise: PyTree = 0.0,
    ) -> tuple[goals.GoalTrial, jax.Array, Decision]:
        """Takes one decision. Returns the trial after it, the path, and what the buffer keeps."""
        view, goal = (self.view(statistics, x) for x in (trial.observation, trial.goal.observation))
        action = jnp.tanh(
            self.policy.apply(params["policy"], self.state(params, view, goal)) + noise
        )
        if self.skills:
            skill = action.argmax() if self.agent.skill_count else action
            after, path = goals.use_skill(key, self.task, self.agent, trial, skill)
        else:
            after, path = goals.act(key, self.task, trial, self.actions.from_raw(action))
        views, rate = (
            jnp.stack([view, self.view(statistics, after.observation), goal]),
            self.settings.sac.discount,
        )
        reward = rate ** (trial.reward - after.reward) - 1  # Discounted, in units of 1 / (1 − γ).
        return after, path, Decision(views, action, reward, ~after.reached * (1 + reward))

    def replay(self, key: Key, params: Params, decision: Decision) -> PyTree:
        states = jax.vmap(self.state, (None, 0, None))(
            params, decision.views[:2], decision.views[2]
        )
        raw_actions = jax.vmap(self.policy.apply, (None, 0))(
            params["policy"], jax.lax.stop_gradient(states)
        )
        action, reward, discount = (x[None] for x in decision[1:])
        return (
            Transitions(states, raw_actions, action, reward[None], jnp.ones(1), discount),
            0.0,
            (),
        )

    def init(self, key: Key) -> PyTree:
        """Returns the views' statistics, the learner, the trials under way and the steps taken."""
        keys = jax.random.split(key, 3 + MEASURED)
        trials = jax.vmap(lambda key: goals.begin(key, self.task, self.actions))(keys[3:])
        looks = jax.vmap(self.look)(trials.goal.observation)
        # Pixels share one scale, since some hardly ever change.
        spread = jnp.sqrt(looks.var(0).mean()) if self.raw else looks.std(0)
        statistics = looks.mean(0), spread + 1e-6
        params = {"pixels": self.pixels.init(keys[0], looks[0])} if self.raw else {}
        params["policy"] = self.policy.init(keys[1], self.state(params, looks[0], looks[0]))
        first = jax.tree.map(lambda x: x[0], trials)
        item = jax.eval_shape(self.move, key, params, statistics, first)[2]
        trials = jax.tree.map(lambda x: x[: self.settings.sac.episodes], trials)
        return statistics, self.sac.init(keys[2], params, item), trials, jnp.int32(0)

    def advance(self, key: Key, state: PyTree, first: jax.Array, last: jax.Array) -> PyTree:
        """Takes updates `first` to `last` − 1. Before each, every trial takes one decision."""

        def update(index: jax.Array, state: PyTree) -> PyTree:
            statistics, learner, trials, steps = state
            schedule, params = Schedule.at(self.settings, index), learner.parts.params
            (spread,) = self.sac.spread(params, schedule)

            def explore(key: Key, trial: goals.GoalTrial) -> PyTree:
                keys = jax.random.split(key, 3)
                noise = spread * jax.random.normal(keys[0], spread.shape)
                after, _, decision = self.move(keys[1], params, statistics, trial, noise)
                going_on = optax.tree.where(
                    after.over, goals.begin(keys[2], self.task, self.actions), after
                )
                return going_on, decision, after.steps - trial.steps

            keys = jax.random.split(jax.random.fold_in(key, index), 1 + len(trials.steps))
            trials, decisions, taken = parallel.sharded_map(
                lambda x: explore(*x), (keys[1:], trials), 64
            )
            learner, _ = self.sac.step(keys[0], learner, decisions, {}, schedule)
            return statistics, learner, trials, steps + taken.sum()

        return jax.lax.fori_loop(first, last, update, state)

    def test(self, key: Key, statistics: PyTree, params: Params) -> Json:
        def move(key: Key, trial: goals.GoalTrial) -> PyTree:
            return self.move(key, params, statistics, trial)[:2]

        return goals.play(key, self.task, self.actions, move, self.steps_each, CURVE_TRIALS)

    def run(self, key: Key) -> Iterator[tuple[Json, Json]]:
        """Yields each point of the curve, with the fresh noise-free trials that gave it."""
        began, keys, total = time.perf_counter(), jax.random.split(key, 3), self.settings.iterations
        advance, test = parallel.jit(self.advance), parallel.jit(self.test)
        state, done = parallel.jit(self.init, once=True)(keys[0]), 0
        for point in (*range(0, total, self.chunk), total):
            with parallel.one_blas_thread():
                state, done = jax.block_until_ready(advance(keys[1], state, done, point)), point
            blocks = FINAL_TRIALS // CURVE_TRIALS if point == total else 1
            trial_keys = jax.random.split(jax.random.fold_in(keys[2], point), blocks)
            played = [test(key, state[0], state[1].parts.params) for key in trial_keys]
            line = {"updates": point, "env_steps": int(state[3])}
            trials = jax.device_get(jax.tree.map(lambda *x: jnp.concatenate(x), *played))
            yield line | {"seconds": time.perf_counter() - began}, trials
