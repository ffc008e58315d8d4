"""What the papers' worlds have in common."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from ...types import ArrayLike, EnvParams, Key, WorldState
from ..task import Goal, Region

NOISE = 0.03
GOAL_CANDIDATES = 64


@struct.dataclass
class Params(environment.EnvParams):
    max_steps_in_episode: int = 2**31 - 1


@struct.dataclass
class CurriculumParams(Params):
    curriculum: bool = False


class World(environment.Environment):
    """A gymnax environment with no reward and no end, which sets its own episode lengths.

    A subclass writes `start`, `advance` and `observe`. Its state has `time` and `position`.
    """

    Params: type[Params] = Params
    action_size = noise_size = 2
    #: An agent subtracts the centre from an observation, and divides by the scale.
    observation_centre: ArrayLike = 0.0
    observation_scale: ArrayLike
    #: The most nats that any agent can score, and the score that the papers report.
    ceiling: float | None
    published: float | None
    #: A user's subclass may have other rules. It inherits neither the two scores nor the scales,
    #: and it is measured and checked as any other environment is.
    from_the_papers = False

    def __init_subclass__(cls) -> None:
        cls.from_the_papers = cls.__module__.startswith(f"{__package__}.")
        if not cls.from_the_papers:
            cls.ceiling, cls.published = (vars(cls).get(x) for x in ("ceiling", "published"))

    def start(self, key: Key, params: EnvParams) -> WorldState:
        """Returns the state at time 0."""
        raise NotImplementedError

    def advance(
        self, state: WorldState, action: jax.Array, noise: jax.Array, params: EnvParams
    ) -> WorldState:
        """Applies the rules of step `state.time`. `noise` is what `draw_noise` gave."""
        raise NotImplementedError

    def lengths(self, params: EnvParams) -> tuple[int, int]:
        """Returns the number of history steps and of skill steps."""
        raise NotImplementedError

    def regions(self, state: WorldState) -> list[Region]:
        """Returns what a picture of this episode shows beneath the agent."""
        return []

    def reachable(self, state: WorldState, params: EnvParams) -> list[Region]:
        """Returns rectangles whose union holds the ends of all skills from `state`, less noise."""
        raise NotImplementedError

    def arrived(self, state: WorldState, position: jax.Array, params: EnvParams) -> WorldState:
        """Returns the state after a skill that went from `state` to `position`, to show a goal."""
        return state.replace(time=jnp.int32(sum(self.lengths(params))), position=position)

    def goal_anywhere(self, key: Key, state: WorldState, params: EnvParams) -> Goal:
        keys = jax.random.split(key)
        return self._goal(keys[0], state, self.start(keys[1], params).position, params)

    def goal_in_reach(self, key: Key, state: WorldState, params: EnvParams) -> Goal:
        """Takes the first of some uniform points that lies in one of the `reachable` rectangles."""
        keys, regions = jax.random.split(key), self.reachable(state, params)
        low, high = (jnp.array([region[corner] for region in regions], float) for corner in (0, 1))
        points = jax.random.uniform(keys[1], (GOAL_CANDIDATES, 2))
        points = jax.vmap(lambda x: low.min(0) + x * (high.max(0) - low.min(0)))(points)
        inside = jax.vmap(lambda x: ((low <= x[None]) & (x[None] <= high)).all(1).any())(points)
        return self._goal(keys[0], state, points[jnp.argmax(inside)], params)

    def _goal(self, key: Key, state: WorldState, position: jax.Array, params: EnvParams) -> Goal:
        there = self.arrived(state, position, params)
        return Goal(self.observe(key, there, None, params), position)

    def position(self, state: WorldState) -> jax.Array:
        """Returns what a picture shows: the agent's position, or several with the agent's first."""
        return state.position

    def hidden(self, state: WorldState, observation: jax.Array) -> dict[str, jax.Array]:
        """Returns the true quantities that a representation is probed for, by name."""
        raise NotImplementedError

    def draw_noise(self, key: Key) -> jax.Array:
        return NOISE * jax.random.normal(key, (self.noise_size,))

    def reset_env(self, key: Key, params: EnvParams) -> tuple[jax.Array, Any]:
        state = self.start(key, params)
        return self.observe(jax.random.fold_in(key, 2**16), state, None, params), state

    def step_env(
        self, key: Key, state: WorldState, action: ArrayLike, params: EnvParams
    ) -> tuple[Any, ...]:
        action = jnp.clip(jnp.asarray(action, jnp.float32), -1, 1)
        state = state.replace(time=state.time + 1)
        state = self.advance(state, action, self.draw_noise(key), params)
        observation = self.observe(jax.random.fold_in(key, 2**16), state, action, params)
        observation, state = self._apply_transition_gradient_policy(observation, state)
        return observation, state, jnp.float32(0), self.is_terminated(state, params), {}

    def is_terminated(self, state: WorldState, params: EnvParams) -> jax.Array:
        return jnp.array(False)

    @property
    def default_params(self) -> EnvParams:
        return self.Params()

    @property
    def num_actions(self) -> int:
        return self.action_size

    def action_space(self, params: EnvParams = None) -> spaces.Box:
        return spaces.Box(-1.0, 1.0, (self.action_size,))

    def observation_space(self, params: EnvParams = None) -> spaces.Box:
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


def integer(uniform: jax.Array, count: int) -> jax.Array:
    """Maps U(0, 1) to one of 0, …, count − 1."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def vector(*parts: ArrayLike) -> jax.Array:
    """Joins scalars and vectors into one observation."""
    return jnp.hstack(parts, dtype=jnp.float32)
