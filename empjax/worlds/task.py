"""`Task`: all that the rest of the library knows of a world."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct


class Episode(NamedTuple):
    """A task's state. Once `done`, `observation` stays the last one of the episode."""

    world: Any
    observation: Any
    done: jax.Array


@struct.dataclass
class Task:
    """A gymnax environment, its parameters and the protocol of an episode.

    Attributes:
        env: The environment.
        params: Its parameters.
        history_steps: The steps between the reset and the start of the skill.
        skill_steps: The steps of a skill.
        endless: The environment never ends an episode, so its cheaper `step_env` will do.
        resolution: The s.d. of Gaussian noise on the posterior's view of the last observation.
    """

    env: Any = struct.field(pytree_node=False)
    params: Any
    history_steps: int = struct.field(pytree_node=False)
    skill_steps: int = struct.field(pytree_node=False)
    endless: bool = struct.field(pytree_node=False, default=False)
    resolution: Any = None

    def reset(self, key: jax.Array) -> tuple[Episode, jax.Array]:
        observation, world = self.env.reset(key, self.params)
        return self._episode(world, observation, jnp.array(False)), observation

    def step(self, key: jax.Array, state: Episode, action: Any) -> tuple[Episode, Any, jax.Array]:
        """Returns the next state, its observation and whether the episode has ended."""
        if self.endless:
            observation, world, *_ = self.env.step_env(key, state.world, action, self.params)
            return self._episode(world, observation, state.done), observation, state.done
        _, world, _, terminated, truncated, info = self.env.step(
            key, state.world, action, self.params
        )
        stepped = Episode(world, info["final_observation"], terminated | truncated)
        state = jax.tree.map(lambda old, new: jnp.where(state.done, old, new), state, stepped)
        return state, state.observation, state.done

    def outcome(self, key: jax.Array, observation: jax.Array) -> jax.Array:
        """Returns what a posterior sees of the last observation."""
        if self.resolution is None:
            return observation
        return observation + self.resolution * jax.random.normal(key, observation.shape)

    def history_action(self, key: jax.Array, observation: Any) -> jax.Array:
        """Returns the action of a history step: zero."""
        space = self.env.action_space(self.params)
        return jnp.zeros(space.shape, space.dtype)

    def _episode(self, world: Any, observation: Any, done: jax.Array) -> Episode:
        return Episode(world, None if self.endless else observation, done)
