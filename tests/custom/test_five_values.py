"""gymnax's older API, in the shapes that other libraries give it, and resets that are reused."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import struct
from gymnax.environments import environment, spaces
from gymnax.wrappers.compat import LegacyStepAPIWrapper
from gymnax.wrappers.purerl import GymnaxWrapper

import empjax
from empjax.envs import checks
from empjax.envs.adapters import starts
from empjax.envs.episodes import play_plan
from empjax.envs.registry import make_task
from empjax.storage.identity import digest

from .odd_worlds import Point
from .worlds import custom

KEY = jax.random.key(0)


@struct.dataclass
class Params:
    edge: float = 2.5


class Rules:
    """A point that starts at 0, and ends past the edge. Its state has no `time`."""

    default_params = Params()

    def reset_env(self, key, params):
        return jnp.zeros(1), {"x": jnp.zeros(1)}

    def step_env(self, key, state, action, params):
        x = state["x"] + action
        return x, {"x": x}, 1.0, jnp.abs(x[0]) > params.edge, {}

    def action_space(self, params):
        return spaces.Box(-1.0, 1.0, (1,))

    def observation_space(self, params):
        return spaces.Box(-9.0, 9.0, (1,))


class OnGymnax(Rules, environment.Environment):
    pass


class OwnBase(Rules):
    @functools.partial(jax.jit, static_argnums=(0, 2))
    def reset(self, key, params):
        return self.reset_env(key, params)

    @functools.partial(jax.jit, static_argnums=(0, 4))
    def step(self, key, state, action, params):
        *stepped, reward, done, info = self.step_env(key, state, action, params)
        return *optax.tree.where(done, self.reset(key, params), tuple(stepped)), reward, done, info


class Doubling(GymnaxWrapper):
    def reset(self, key, params):
        observation, state = self._env.reset(key, params)
        return 2 * observation, state

    @functools.partial(jax.jit, static_argnums=(0, -1))
    def step(self, key, state, action, params):
        observation, state, reward, done, info = self._env.step(key, state, action, params)
        return 2 * observation, state, reward, done, info


class Resetting(GymnaxWrapper):
    def step(self, key, state, action, params):
        *stepped, reward, done, info = self._env.step(key, state, action, params)
        fresh = self._env.reset(key, params)
        return *optax.tree.where(done, fresh, tuple(stepped)), reward, done, info


class StepOnly:
    """It has no `step_env`, so nothing shows from outside whether it resets."""

    default_params, rules = Params(), Rules()
    action_space, observation_space = rules.action_space, rules.observation_space

    def __init__(self, resets=False, tells=False):
        self.resets, self.tells = resets, tells

    def reset(self, key, params):
        return self.rules.reset_env(key, params)

    def step(self, key, state, action, params):
        x, _, reward, done, _ = self.rules.step_env(key, state, action, params)
        shown = jnp.where(done & self.resets, 0, x)
        return shown, {"x": shown}, reward, done, {"final_observation": x} if self.tells else {}


@pytest.mark.parametrize(
    ("env", "last"),
    [
        (OnGymnax(), 3),
        (OwnBase(), 3),
        (Doubling(OnGymnax()), 6),
        (Doubling(Resetting(OwnBase())), 6),
        (LegacyStepAPIWrapper(OnGymnax()), 3),
        (StepOnly(), 3),
        (StepOnly(resets=True, tells=True), 3),
    ],
)
def test_an_episode_ends_on_its_real_last_observation(env, last):
    task = make_task(env)
    checks.check_task(task)
    episode = jax.jit(lambda x: play_plan(KEY, KEY, x, task.actions(), jnp.ones((5, 1))))(task)
    assert episode.last.tolist() == [last] and episode.live.sum() == 3


def test_a_last_observation_that_is_lost_is_refused():
    with pytest.raises(empjax.EmpjaxError, match="seems to reset.*step_env"):
        empjax.train(custom(), env=StepOnly(resets=True))


def test_static_parameters_are_those_that_were_given():
    tasks = [make_task(OwnBase(), Params(edge)) for edge in (2.5, 0.5)]
    play = jax.jit(lambda x: play_plan(KEY, KEY, x, x.actions(), jnp.ones((5, 1))).live.sum())
    assert [int(play(task)) for task in tasks] == [3, 1]


class Costly(Point):
    costly_reset = True


def test_costly_resets_are_drawn_once_and_spread_over_the_episodes():
    resets = []

    def begin(key):
        jax.debug.callback(lambda _: resets.append(1), jax.random.key_data(key))
        return jax.random.normal(key, (2,))

    env = Costly(begin)
    tasks = [make_task(env), make_task(env)]
    keys = jax.random.split(KEY, 20 * starts.MOST_STARTS)
    first = jax.jit(jax.vmap(lambda task, key: task.start(key).observation, (None, 0)))
    found = np.asarray(first(tasks[1], keys))
    jax.effects_barrier()
    assert len(resets) == len(np.unique(found, axis=0)) == starts.MOST_STARTS
    assert found.std() == pytest.approx(1, abs=0.07)
    other = starts.WithStarts(env.default_params, None)
    assert digest(tasks[0].params) == digest(other)  # Another machine may round them otherwise.
