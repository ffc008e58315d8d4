"""`Task`: all that the rest of the library knows of a world."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from .actions import Actions

HistoryFunction = Callable[[jax.Array, Any], Any]


class Episode(NamedTuple):
    """A task's state. Once `done`, `observation` stays the last one of the episode."""

    world: Any
    observation: Any
    done: jax.Array


class Task(struct.PyTreeNode):
    """A gymnax environment, its parameters and the protocol of an episode.

    Attributes:
        env: The environment.
        params: Its parameters.
        history_steps: The steps between the reset and the start of the skill.
        skill_steps: The steps of a skill.
        endless: The environment never ends an episode, so its cheaper `step_env` will do.
        history: The history's actions: "zero", "random", the agent's own "skills", or a function
            of a key and an observation.
    """

    env: Any = struct.field(pytree_node=False)
    params: Any
    history_steps: int = struct.field(pytree_node=False)
    skill_steps: int = struct.field(pytree_node=False)
    endless: bool = struct.field(pytree_node=False, default=False)
    history: str | HistoryFunction = struct.field(pytree_node=False, default="zero")

    def reset(self, key: jax.Array) -> tuple[Episode, Any]:
        observation, world = self.env.reset(key, self.params)
        return self.episode(world, observation), observation

    def episode(self, world: Any, observation: Any) -> Episode:
        """Returns an episode that goes on from the environment's state `world`."""
        return Episode(world, None if self.endless else observation, jnp.array(False))

    def step(self, key: jax.Array, state: Episode, action: Any) -> tuple[Episode, Any, jax.Array]:
        """Returns the next state, its observation and whether the episode has ended."""
        if self.endless:
            observation, world, *_ = self.env.step_env(key, state.world, action, self.params)
            return state._replace(world=world), observation, state.done
        observation, world, _, terminated, truncated, info = self.env.step(
            key, state.world, self.allowed(action), self.params
        )
        done = jnp.logical_or(terminated, truncated)
        stepped = Episode(
            world, optax.tree.where(done, info["final_observation"], observation), done
        )
        state = optax.tree.where(state.done, state, stepped)
        return state, state.observation, state.done

    def allowed(self, action: Any) -> jax.Array:
        """Returns `action` within the space, whose bounds may differ from those in training."""
        space = self.env.action_space(self.params)
        if hasattr(space, "low"):
            shape = jnp.shape(action)
            low, high = (jnp.broadcast_to(jnp.asarray(x), shape) for x in (space.low, space.high))
            action = jnp.clip(action, low, high)
        return jnp.asarray(action, jax.dtypes.canonicalize_dtype(space.dtype))

    def history_action(self, key: jax.Array, observation: Any, actions: Actions) -> jax.Array:
        """Returns a history step's action. Without an agent, random ones stand in for skills."""
        if callable(self.history):
            return jnp.asarray(self.history(key, observation), actions.zero().dtype)
        return actions.zero() if self.history == "zero" else actions.sample(key)
