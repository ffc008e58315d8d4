"""A faster way to step Gymnasium's Ant and HalfCheetah: whole batches through `mujoco.rollout`.

It runs the same model with the same integrator, in the devices' own threads and with no workers.
It serves only the arguments below, under which an observation is the whole state.
"""

import contextlib
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ....devices import parallel
from ....types import EnvParams, Json, Key, Observation, PyTree, Space
from ...task import Abilities
from ..base import RewardSimulator
from ..host import HostSimulator
from . import simulator as workers
from .source import Source

_POSITIONS = {"exclude_current_positions_from_observation": False}
_ANT = {"include_cfrc_ext_in_observation": False, "terminate_when_unhealthy": False}
#: The arguments that each robot must have, and the entries of its position.
ROBOTS = {
    "gymnasium/Ant-v5": (_POSITIONS | _ANT, 2),
    "gymnasium/HalfCheetah-v5": (_POSITIONS, 1),
}
RESET_NOISE, BATCH = 0.1, 64


class RobotState(NamedTuple):
    words: jax.Array  # The bits of MuJoCo's time, positions and velocities, which are float64.
    position: jax.Array
    steps: jax.Array


def serves(source: Source, arguments: Json) -> bool:
    return source.name in ROBOTS and arguments == ROBOTS[source.name][0]


class RobotSimulator(HostSimulator):
    def __init__(self, source: Source, arguments: Json):
        with source.make(**arguments) as env:
            robot: PyTree = env.unwrapped
            self._model, self._skip, self._pose = robot.model, robot.frame_skip, robot.init_qpos
            assert env.spec and env.spec.max_episode_steps
            self._actions, self._limit = env.action_space, env.spec.max_episode_steps
        self.name, self._axes = source.name, ROBOTS[source.name][1]
        self._source, self._arguments = source, arguments
        self._idle: list[PyTree] = []  # Each device takes a runner from here, and puts it back.
        self.abilities = Abilities(
            position=lambda state: state.position,
            renderer=lambda: workers.renderer(source, arguments),
            host_batch=BATCH,
        )
        size = self._model.nq + self._model.nv
        self._shapes = (
            jax.ShapeDtypeStruct((size,), np.float32),
            jax.ShapeDtypeStruct((2 * (1 + size),), np.uint32),
        )

    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, RobotState]:
        keys, model = jax.random.split(key), self._model
        pose = jax.random.uniform(keys[0], (model.nq,), jnp.float32, -1, 1)
        noise = RESET_NOISE * jnp.append(pose, jax.random.normal(keys[1], (model.nv,), jnp.float32))
        observation, words = self.on_host(self._place, self._shapes, noise)
        return observation, RobotState(words, observation[: self._axes], jnp.int32(0))

    def step(self, key: Key, state: RobotState, action: jax.Array, params: EnvParams) -> PyTree:
        observation, words = self.on_host(self._advance, self._shapes, state.words, action)
        state = RobotState(words, observation[: self._axes], state.steps + 1)
        return observation, state, state.steps >= self._limit

    def action_space(self, params: EnvParams) -> Space:
        return self._actions

    def with_reward(self, params: EnvParams) -> tuple[RewardSimulator, EnvParams]:
        """Only Gymnasium's own steps compute the reward."""
        return workers.GymnasiumSimulator(self._source, self._arguments), params

    def _place(self, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = np.pad(noise.astype(float), ((0, 0), (1, 0)))
        states[:, 1 : 1 + self._model.nq] += self._pose
        return states[:, 1:], states.view(np.uint32)

    def _advance(self, words: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        runner, data = self._take_runner()
        count, skip = len(words), self._skip
        states = np.empty((count, skip, words.shape[1] // 2))
        runner.rollout(
            [self._model] * count,
            data,
            words.view(float),
            np.repeat(actions.astype(float)[:, None], skip, 1),
            skip_checks=True,
            nstep=skip,
            state=states,
            sensordata=np.empty((count, skip, self._model.nsensordata)),
        )
        self._idle.append((runner, data))
        return states[:, -1, 1:], states[:, -1].copy().view(np.uint32)

    def _take_runner(self) -> PyTree:
        with contextlib.suppress(IndexError):
            return self._idle.pop()
        import mujoco.rollout

        threads = parallel.cores_per_device()
        runner = mujoco.rollout.Rollout(nthread=threads if threads > 1 else 0)
        return runner, [mujoco.MjData(self._model) for _ in range(threads)]
