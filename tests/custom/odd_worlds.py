"""Worlds that each have one awkward trait, and are otherwise a point that actions move."""

import dataclasses

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces


@struct.dataclass
class PointState(environment.EnvState):
    inner: jax.Array


def _same(key, inner):
    return inner


@dataclasses.dataclass(eq=False)
class Point(environment.Environment):
    """`inner` starts as `begin(key)`, becomes `move(inner, action)` and shows `show(key, inner)`.

    With `choices`, actions are that many discrete ones.
    """

    begin: object = lambda key: jnp.zeros(2)  # noqa: E731
    move: object = jnp.add
    show: object = _same
    choices: int = 0

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=200)

    def action_space(self, params=None):
        return spaces.Discrete(self.choices) if self.choices else spaces.Box(-1.0, 1.0, (2,))

    def reset_env(self, key, params):
        keys = jax.random.split(key)
        inner = self.begin(keys[0])
        return self.show(keys[1], inner), PointState(0, inner)

    def step_env(self, key, state, action, params):
        inner = self.move(state.inner, action)
        return self.show(key, inner), PointState(state.time + 1, inner), 0.0, False, {}


def glitching(rate, value):
    return Point(show=lambda key, x: jnp.where(jax.random.uniform(key) < rate, value, x))


def wide_start():
    return Point(begin=lambda key: 100 * jax.random.uniform(key, (2,), minval=-1))


def among_noise(count):
    return Point(show=lambda key, x: jnp.append(x, jax.random.normal(key, (count,))))


def compass(count):
    def move(x, action):
        angle = 2 * jnp.pi * action / count
        return x + jnp.stack([jnp.cos(angle), jnp.sin(angle)])

    return Point(move=move, choices=count)


def replaying(*weights, noise=0.0):
    """Shows a weighted sum of the latest actions, the newest first."""
    return Point(
        begin=lambda key: jnp.zeros((len(weights), 2)),
        move=lambda past, action: jnp.roll(past, 1, 0).at[0].set(action),
        show=lambda key, past: jnp.array(weights) @ past + noise * jax.random.normal(key, (2,)),
    )
