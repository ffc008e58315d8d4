"""What the adapters of JAX environments share."""

import hashlib
from typing import Any

import jax
import numpy as np

from ...types import EnvParams, Key
from .. import checks
from ..actions import require_supported
from .base import RewardSimulator


class TracedSimulator(RewardSimulator):
    """A JAX environment. Two of them share compiled programs if they trace to the same program.

    Attributes:
        costly_reset: A reset costs many steps, so a task draws its starts once and reuses them.
    """

    costly_reset = False
    _code: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TracedSimulator) and self._code == other._code

    def __hash__(self) -> int:
        return hash(self._code)

    def trace(self, params: EnvParams) -> str:
        """Checks a reset and a step, and returns a hash of the program that they make."""
        with checks.tracing(f"{self.name}.action_space", "It must return a gymnax space."):
            require_supported(space := self.action_space(params))

        def reset_and_step(key: Key, action: jax.Array, params: EnvParams) -> Any:
            with checks.tracing(f"{self.name}.reset"):
                observation, state = self.reset(key, params)
            with checks.tracing(f"{self.name}.step"):
                after = self.transition(key, state, action, params)
                checks.require_same(
                    self.name,
                    {"observation": observation, "state": state},
                    {"observation": after.observation, "state": after.state},
                )
            return observation, state, after

        action = np.zeros(space.shape, np.int32 if hasattr(space, "n") else np.float32)
        with checks.tracing(f"{self.name}'s parameters"):
            arguments = jax.eval_shape(lambda *x: x, jax.random.key(0), action, params)
        program = jax.jit(reset_and_step).lower(*arguments)
        return hashlib.sha256(program.as_text().encode()).hexdigest()
