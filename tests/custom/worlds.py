"""Small environments, written as users write them.

A stored run has a hash of the source of `Walk` and `Params`, so leave those two as they are.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

from ..helpers import configure


def custom(variants="direct,smoke", **changes):
    return configure("custom", variants, **changes)


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 100
    speed: float = 1
    edge: float = 1e9
    wind: np.ndarray = struct.field(default_factory=lambda: np.zeros(2, np.float32))


@struct.dataclass
class State(environment.EnvState):
    position: jax.Array
    last: jax.Array


class Walk(environment.Environment):
    """No noise. Observation (x, y, 7, last action's first entry), and an end at the edge."""

    @property
    def default_params(self):
        return Params()

    def reset_env(self, key, params):
        state = State(0, jax.random.uniform(key, (2,), minval=-1), jnp.zeros(2))
        return self.show(state), state

    def step_env(self, key, state, action, params):
        move = params.speed * (action - jnp.array([3.0, 0])) + params.wind
        state = State(state.time + 1, state.position + move, action)
        return self.show(state), state, 0.0, jnp.abs(state.position).max() > params.edge, {}

    def show(self, state):
        return jnp.hstack([state.position, 7.0, state.last[0]])

    def action_space(self, params=None):
        return spaces.Box(np.array([2.0, -1]), np.array([4.0, 1]), (2,))


class Everything(Walk):
    """Discrete actions, and an observation with a part of each kind."""

    def step_env(self, key, state, action, params):
        action = jnp.array([[4.0, 0], [3, 1], [2, 0], [3, -1]])[action]
        return super().step_env(key, state, action, params)

    def show(self, state):
        cell = jnp.clip(jnp.round(state.position + 4), 0, 8).astype(int)
        picture = jnp.zeros((3, 9, 9), jnp.uint8).at[0, cell[0], cell[1]].set(255)
        body = {"cell": cell, "far": 1e4 * state.position[0] + 1e6}
        return {"body": body, "picture": picture, "room": cell[0] // 3}

    def action_space(self, params=None):
        return spaces.Discrete(4)

    def observation_space(self, params):
        return spaces.Dict({"room": spaces.Discrete(3)})


class Grid(Walk):
    """An open grid with five actions. With chance `speed` − 1, an action is a random one."""

    def reset_env(self, key, params):
        return jnp.zeros(2), State(0, jnp.zeros(2), jnp.zeros(2))

    def step_env(self, key, state, action, params):
        slip, other = jax.random.uniform(key, (2,))
        action = jnp.where(slip < params.speed - 1, (5 * other).astype(int), action)
        move = jnp.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]])[action]
        state = state.replace(time=state.time + 1, position=state.position + move)
        return state.position, state, 0.0, jnp.array(False), {}

    def action_space(self, params=None):
        return spaces.Discrete(5)


def push_right(key, observation):
    return jnp.array([4.0, 0])
