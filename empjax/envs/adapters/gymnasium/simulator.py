"""Any Gymnasium environment, stepped by worker processes."""

import functools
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
from ..base import USUAL_FPS, Renderer, RewardSimulator, Transition
from ..host import HostSimulator
from .pool import Pool
from .source import Source

COPIES = 64  # The most environments that one device keeps.


class Handle(NamedTuple):
    """Stands for an environment's state, which is in a worker and cannot be copied."""

    place: jax.Array  # The device, and the index among its environments.
    position: jax.Array


class GymnasiumSimulator(HostSimulator, RewardSimulator):
    """A device plays one batch of episodes at a time. A reset ends the batch before it."""

    def __init__(self, source: Source, arguments: Json):
        with source.make(**arguments) as env:
            self._actions, self._observations = env.action_space, env.observation_space
            has_position = _shows_position(env, source.name)
            self._limit = env.spec.max_episode_steps if env.spec else None
            self._fps = env.metadata.get("render_fps") or USUAL_FPS
            renders = "rgb_array" in env.metadata.get("render_modes", ())
        if not isinstance(self._actions, spaces.Box | spaces.Discrete):
            raise EmpjaxError(
                f"Cannot act in {self._actions}. Use a Discrete space or a Box: a wrapper can turn "
                "either into the action that the environment takes."
            )
        self.name, self._pool = source.name, Pool(source.name, source.pickled(arguments))
        self.abilities = Abilities(
            position=(lambda handle: handle.position) if has_position else None,
            renderer=functools.partial(renderer, source, arguments) if renders else None,
            host_batch=COPIES,
        )
        handle = Handle(jnp.zeros(2, jnp.int32), jnp.zeros(2, jnp.float32))
        blank = Transition(
            blank_observation(self._observations), handle, np.float32(0), False, False
        )
        self._shapes = jax.eval_shape(lambda x: x, blank)

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, Handle]:
        seed = jax.random.bits(key, dtype=jnp.uint32)
        return self.on_host(self._reset, self._shapes, seed, parallel.device_index())[:2]

    def transition(
        self, key: Key, state: Handle, action: jax.Array, params: EnvParams
    ) -> Transition:
        return self.on_host(self._step, self._shapes, state.place, jnp.asarray(action))

    def time_limit(self, params: EnvParams) -> int | None:
        return self._limit

    def render(self, state: Handle) -> np.ndarray:
        """Returns the frame of an episode that is being played alone."""
        return self._pool.call(int(state.place[0]), "render", np.zeros(1, int))[0][0]

    def action_space(self, params: EnvParams) -> Space:
        return self._actions

    def observation_space(self, params: EnvParams) -> Space | None:
        return self._observations

    def close(self) -> None:
        self._pool.close()

    def _reset(self, seeds: np.ndarray, devices: np.ndarray) -> PyTree:
        return self._call("reset", np.column_stack([devices, np.arange(len(seeds))]), seeds)

    def _step(self, places: np.ndarray, actions: np.ndarray) -> PyTree:
        if (places[:, 1] != np.arange(len(places))).any():
            raise EmpjaxError(
                f"The state of {self.name} cannot be copied, so each episode needs its own reset. "
                "Play whole episodes, with rollout.play."
            )
        return self._call("step", places, as_action(self._actions, actions))

    def _call(self, request: str, places: np.ndarray, batch: np.ndarray) -> Transition:
        observations, *rest, positions = self._pool.call(int(places[0, 0]), request, batch)
        return Transition(observations, Handle(places, positions), *rest)  # type: ignore[arg-type]


def blank_observation(space: Space) -> Observation:
    try:
        return jax.tree.map(lambda x: jnp.asarray(x[0]), create_empty_array(space, 1))
    except (TypeError, ValueError):
        raise EmpjaxError(
            f"Cannot read observations from {space}. They must be arrays of numbers, or dicts and "
            "tuples of them: a wrapper can drop the rest."
        ) from None


def as_action(space: Space, action: np.ndarray) -> np.ndarray:
    """Returns an agent's action, or a batch of them, as an environment with `space` takes it."""
    return (action + getattr(space, "start", 0)).astype(space.dtype)


def renderer(source: Source, arguments: Json) -> Renderer:
    """Renders in a worker, so that a graphics library that crashes does not end the run."""
    simulator = GymnasiumSimulator(source, arguments)
    simulator._pool = Pool(source.name, source.rendering().pickled(arguments))
    return Renderer(simulator.render, simulator._fps, simulator)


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
