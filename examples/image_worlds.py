"""Two small worlds whose images need `conv`, since colour does not say where anything is.

From this folder:

    empjax run --config=custom:direct --config.world.name=image_worlds:Shapes
    empjax run --config=custom:direct --config.world.name=image_worlds:FirstPerson

Actions move the agent by up to two whole cells, so a skill of eight steps can end in any state.
Each state looks different, and the ceiling is the logarithm of their number.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

PLUS = np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], np.float32)
CROSS = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 1]], np.float32)


@struct.dataclass
class State(environment.EnvState):
    cell: jax.Array
    image: jax.Array


class Lattice(environment.Environment):
    """A subclass gives the `cells` along each axis, the images' `shape`, and `draw`."""

    @property
    def default_params(self):
        return environment.EnvParams(max_steps_in_episode=100)

    def reset_env(self, key, params):
        keys = jax.random.split(key)
        cell = jax.random.randint(keys[0], (2,), 0, np.array(self.cells))
        state = State(time=0, cell=cell, image=self.draw(keys[1], cell))
        return state.image, state

    def step_env(self, key, state, action, params):
        cell = self.bounded(state.cell + jnp.round(2 * jnp.clip(action, -1, 1)).astype(int))
        state = State(time=state.time + 1, cell=cell, image=self.draw(key, cell))
        return state.image, state, 0.0, False, {}

    def bounded(self, cell):
        return jnp.clip(cell, 0, np.array(self.cells) - 1)

    def action_space(self, params):
        return spaces.Box(-1, 1, (2,))

    def observation_space(self, params):
        return spaces.Box(0, 1, self.shape)

    def position(self, state):
        return state.cell.astype(float)

    @property
    def ceiling(self):
        return float(np.log(np.prod(self.cells)))


class Shapes(Lattice):
    """The agent is a plus. A cross of the same colour jumps to a random cell at each step."""

    cells, shape = (10, 10), (12, 12)

    def draw(self, key, cell):
        def placed(sprite, cell):
            rows, columns = (jnp.eye(3, 12, dtype=float)[:, np.arange(12) - x] for x in cell)
            return rows.T @ sprite @ columns

        return jnp.maximum(placed(PLUS, cell), placed(CROSS, jax.random.randint(key, (2,), 0, 10)))


def view(place, heading, size=16):
    """Returns what is seen from (`place`, 0) in a round room of radius 1, with a patterned wall."""
    angles = heading + np.linspace(0.8, -0.8, size)
    along = place * np.cos(angles)
    distances = np.sqrt(along**2 + 1 - place**2) - along
    hit = np.arctan2(distances * np.sin(angles), place + distances * np.cos(angles))
    wall = np.clip(3 / distances[None] - np.abs(np.arange(size) - (size - 1) / 2)[:, None], 0, 1)
    return wall * (0.6 + 0.2 * np.sin(3 * hit) + 0.2 * np.cos(7 * hit + 1))[None]


class FirstPerson(Lattice):
    """The agent walks along a line through a round room, turns, and sees the wall ahead."""

    cells, shape = (8, 12), (16, 16)

    def draw(self, key, cell):
        places, headings = np.linspace(-0.55, 0.55, 8), np.arange(12) * np.pi / 6
        views = np.array([[view(x, heading) for heading in headings] for x in places], np.float32)
        return jnp.asarray(views)[cell[0], cell[1]]

    def bounded(self, cell):
        return super().bounded(cell).at[1].set(cell[1] % 12)
