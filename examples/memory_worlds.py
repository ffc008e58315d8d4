"""Two worlds in which memory matters, written as a user would write them.

From this directory:

    empjax run --config=custom:direct --config.world.name=memory_worlds:Boat \\
        --config.world.history_steps=6
"""

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

LOCKED = 6  # The steps before anything can move.


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 100


@struct.dataclass
class State(environment.EnvState):
    position: jax.Array
    secret: jax.Array


class Secretive(environment.Environment):
    """A position that moves by a rule with a secret, which is shown only at the start."""

    @property
    def default_params(self):
        return Params()

    def reset_env(self, key, params):
        state = State(0, jnp.zeros(2), self.draw_secret(key))
        return self.observe(key, state, None, params), state

    def step_env(self, key, state, action, params):
        position = state.position + (state.time >= LOCKED) * self.move(key, state.secret, action)
        state = State(state.time + 1, position, state.secret)
        return self.observe(key, state, action, params), state, 0.0, jnp.array(False), {}


class Boat(Secretive):
    """A buoy shows the current for three steps. Fog then hides the position until step 14."""

    def draw_secret(self, key):
        return jax.random.uniform(key, (2,), minval=-0.6, maxval=0.6)

    def move(self, key, current, action):
        return action + current + 0.02 * jax.random.normal(key, (2,))

    def observe(self, key, state, action, params):
        metres = 500 + 30 * state.position * (state.time >= 14)
        return {"position": metres, "buoy": state.secret * (state.time < 3)}

    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (2,))


class Switchboard(Secretive):
    """Four buttons move a token, which is hidden until step 14. A lamp shows their wiring once."""

    def draw_secret(self, key):
        return jax.random.randint(key, (), 0, 4)

    def move(self, key, wiring, action):
        return jnp.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[(action + wiring) % 4]

    def observe(self, key, state, action, params):
        token = (state.position * (state.time >= 14)).astype(int)
        return {"token": token, "lamp": jnp.where(state.time == 0, state.secret, 4)}

    def action_space(self, params=None):
        return spaces.Discrete(4)

    def observation_space(self, params):
        return spaces.Dict({"token": spaces.Box(-99, 99, (2,), int), "lamp": spaces.Discrete(5)})
