"""Any Gymnasium environment, stepped by worker processes."""

from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import create_empty_array

from ....devices import parallel
from ....errors import EmpjaxError
from ....types import EnvParams, Json, Key, Observation, PyTree, Space
from ...task import Abilities
from ..host import HostSimulator
from .pool import Pool
from .source import Source

COPIES = 64  # The most environments that one device keeps.


class Handle(NamedTuple):
    """Stands for an environment's state, which is in a worker and cannot be copied."""

    place: jax.Array  # The device, and the index among its environments.
    position: jax.Array


class GymnasiumSimulator(HostSimulator):
    """A device plays one batch of episodes at a time. A reset ends the batch before it."""

    def __init__(self, source: Source, arguments: Json):
        with source.make(**arguments) as env:
            self._actions, self._observations = env.action_space, env.observation_space
            has_position = _shows_position(env, source.name)
        if not isinstance(self._actions, spaces.Box | spaces.Discrete):
            raise EmpjaxError(
                f"Cannot act in {self._actions}. Use a Discrete space or a Box: a wrapper can turn "
                "either into the action that the environment takes."
            )
        self.name, self._pool = source.name, Pool(source.name, source.pickled(arguments))
        self.abilities = Abilities(
            position=(lambda handle: handle.position) if has_position else None,
            renderer=lambda: source.make(**arguments | {"render_mode": "rgb_array"}),
            host_batch=COPIES,
        )
        handle = Handle(jnp.zeros(2, jnp.int32), jnp.zeros(2, jnp.float32))
        self._shapes = jax.eval_shape(lambda x: (x, handle, jnp.array(False)), self._blank())

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, Handle]:
        seed = jax.random.bits(key, dtype=jnp.uint32)
        return self.on_host(self._reset, self._shapes, seed, parallel.device_index())[:2]

    def step(self, key: Key, state: Handle, action: jax.Array, params: EnvParams) -> PyTree:
        return self.on_host(self._step, self._shapes, state.place, jnp.asarray(action))

    def action_space(self, params: EnvParams) -> Space:
        return self._actions

    def observation_space(self, params: EnvParams) -> Space | None:
        return self._observations

    def close(self) -> None:
        self._pool.close()

    def _reset(self, seeds: np.ndarray, devices: np.ndarray) -> PyTree:
        observations, ends, positions = self._pool.call(int(devices[0]), "reset", seeds)
        places = np.column_stack([devices, np.arange(len(seeds))])
        return observations, Handle(places, positions), ends  # type: ignore[arg-type]

    def _step(self, places: np.ndarray, actions: np.ndarray) -> PyTree:
        if (places[:, 1] != np.arange(len(places))).any():
            raise EmpjaxError(
                f"The state of {self.name} cannot be copied, so each episode needs its own reset. "
                "Play whole episodes, with rollout.play."
            )
        actions = (actions + getattr(self._actions, "start", 0)).astype(self._actions.dtype)
        observations, ends, positions = self._pool.call(int(places[0, 0]), "step", actions)
        return observations, Handle(places, positions), ends  # type: ignore[arg-type]

    def _blank(self) -> Observation:
        try:
            stacked = create_empty_array(self._observations, 1)
            return jax.tree.map(lambda x: jnp.asarray(x[0]), stacked)
        except (TypeError, ValueError):
            raise EmpjaxError(
                f"Cannot read observations from {self._observations}. They must be arrays of "
                "numbers, or dicts and tuples of them: a wrapper can drop the rest."
            ) from None


def _shows_position(env: gymnasium.Env, name: str) -> bool:
    """Takes one step, which also finds most faults before any worker starts."""
    try:
        _, info = env.reset(seed=0)
        env.action_space.seed(0)
        _, _, _, _, later = env.step(env.action_space.sample())
    except Exception as error:
        raise EmpjaxError(
            f"{name} cannot be played ({type(error).__name__}: {error}). `reset` must take a seed "
            "and return (observation, info), and `step` must return five values."
        ) from error
    return "x_position" in info and "x_position" in later
