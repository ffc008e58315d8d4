"""What the shipped worlds have in common. docs/worlds.md gives their rules."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from ..task import Task

NOISE = 0.03


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 2**31 - 1


@struct.dataclass
class CurriculumParams(Params):
    curriculum: bool = False


class Region(NamedTuple):
    """A rectangle for pictures: free floor, or a goal."""

    low: Any
    high: Any
    goal: bool = False


class World(environment.Environment):
    """A gymnax environment with no reward and no end, which sets its own episode lengths.

    A subclass writes `start`, `advance` and `observe`. Its state has `time` and `position`.
    """

    Params: type[Params] = Params
    action_size = noise_size = 2
    #: An agent subtracts the centre from an observation, and divides by the scale.
    observation_centre: Any = 0.0
    observation_scale: Any
    #: The most nats that any agent can score, and the score that the papers report.
    ceiling: float
    published: float

    def start(self, key: jax.Array, params: Any) -> Any:
        """Returns the state at time 0."""
        raise NotImplementedError

    def advance(self, state: Any, action: jax.Array, noise: jax.Array, params: Any) -> Any:
        """Applies the rules of step `state.time`. `noise` is what `draw_noise` gave."""
        raise NotImplementedError

    def lengths(self, params: Any) -> tuple[int, int]:
        """Returns the number of history steps and of skill steps."""
        raise NotImplementedError

    def regions(self, state: Any) -> list[Region]:
        """Returns what a picture of this episode shows beneath the agent."""
        return []

    def reachable(self, state: Any, params: Any) -> list[Region]:
        """Returns rectangles whose union holds the ends of all skills from `state`, less noise."""
        raise NotImplementedError

    def arrived(self, state: Any, position: jax.Array, params: Any) -> Any:
        """Returns the state after a skill that went from `state` to `position`. It shows a goal."""
        return state.replace(time=jnp.int32(sum(self.lengths(params))), position=position)

    def bodies(self, state: Any) -> jax.Array:
        """Returns the positions that a picture shows, (..., bodies, 2). The agent's is first."""
        return state.position[..., None, :]

    def hidden(self, state: Any, observation: jax.Array) -> dict[str, jax.Array]:
        """Returns the true quantities that a representation is probed for, by name."""
        raise NotImplementedError

    def task(self, params: Any) -> Task:
        return Task(self, params, *self.lengths(params), endless=True)

    def draw_noise(self, key: jax.Array) -> jax.Array:
        return NOISE * jax.random.normal(key, (self.noise_size,))

    def reset_env(self, key: jax.Array, params: Any) -> tuple[jax.Array, Any]:
        state = self.start(key, params)
        return self.observe(jax.random.fold_in(key, 2**16), state, None, params), state

    def step_env(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, ...]:
        action = jnp.clip(jnp.asarray(action, jnp.float32), -1, 1)
        state = state.replace(time=state.time + 1)
        state = self.advance(state, action, self.draw_noise(key), params)
        observation = self.observe(jax.random.fold_in(key, 2**16), state, action, params)
        observation, state = self._apply_transition_gradient_policy(observation, state)
        return observation, state, jnp.float32(0), self.is_terminated(state, params), {}

    def is_terminated(self, state: Any, params: Any) -> jax.Array:
        return jnp.array(False)

    @property
    def default_params(self) -> Any:
        return self.Params()

    @property
    def num_actions(self) -> int:
        return self.action_size

    def action_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (self.action_size,))

    def observation_space(self, params: Any = None) -> spaces.Box:
        return spaces.Box(-math.inf, math.inf, (len(self.observation_scale),))

    # A world holds no data, so two of a kind are equal and share compiled programs.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))


def signed(uniform: jax.Array, low: float, high: float) -> jax.Array:
    """Maps U(0, 1) to a random sign times a size from U(low, high)."""
    centred = 2 * uniform - 1
    return jnp.where(centred < 0, -1, 1) * (low + (high - low) * jnp.abs(centred))


def whole(uniform: jax.Array, count: int) -> jax.Array:
    """Maps U(0, 1) to one of 0, …, count − 1."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def vector(*parts: Any) -> jax.Array:
    """Joins scalars and vectors into one observation."""
    return jnp.hstack(parts, dtype=jnp.float32)
