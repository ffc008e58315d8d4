"""What an adapter offers besides the dynamics: the environment's reward, and its frames."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...types import ArrayLike, EnvParams, Key, Observation, WorldState
from ..task import Simulator

USUAL_FPS = 10
# Without these variables pygame prints a greeting, and errors if there is no sound card or screen.
QUIET_PYGAME = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_AUDIODRIVER": "dummy",
    "SDL_VIDEODRIVER": "dummy",
}


class Transition(NamedTuple):
    """One step. When an episode ends, `observation` is its real last one."""

    observation: Observation
    state: WorldState
    reward: ArrayLike
    terminated: ArrayLike
    truncated: ArrayLike


class Renderer(NamedTuple):
    """What `Abilities.renderer` returns.

    Attributes:
        render: Returns the frame of one state, as (height, width, 3). It runs outside `jit`.
        fps: The steps in a second of video.
        simulator: The one whose states `render` takes, if it is not the task's own.
    """

    render: Callable[[WorldState], ArrayLike]
    fps: float = USUAL_FPS
    simulator: Simulator | None = None


class Adapter(Simulator):
    """A simulator of another library's environment. Only downstream tasks read its reward."""

    @abc.abstractmethod
    def with_reward(self, params: EnvParams) -> tuple["RewardSimulator", EnvParams]:
        """Returns a simulator of the same world that gives the reward, and its parameters."""


class RewardSimulator(Adapter):
    """An adapter whose steps give the reward, and tell a time limit from a true end."""

    @abc.abstractmethod
    def transition(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> Transition:
        """Takes one step, with no automatic reset."""

    @abc.abstractmethod
    def time_limit(self, params: EnvParams) -> int | None:
        """Returns the most steps that an episode can have, if that is known."""

    def step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Observation, WorldState, ArrayLike]:
        found = self.transition(key, state, action, params)
        return found.observation, found.state, jnp.logical_or(found.terminated, found.truncated)

    def with_reward(self, params: EnvParams) -> tuple["RewardSimulator", EnvParams]:
        return self, params
