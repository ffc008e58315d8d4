"""Between an environment's actions and a network's outputs."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import EmpjaxError


@dataclasses.dataclass(frozen=True)
class Actions:
    """An action space. A policy gives a *drive*: `size` unbounded numbers.

    A Box's action is the drive clipped to [−1, 1] and stretched to the bounds. Clipping, unlike
    tanh, lets a linear policy run at full speed and then stop on the spot. A Discrete space's
    action is the index of the largest drive, and it has no bounds.
    """

    size: int
    shape: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()

    @classmethod
    def of(cls, space: Any) -> "Actions":
        """Describes a gymnax space."""
        if hasattr(space, "n"):
            return cls(int(space.n))
        if hasattr(space, "low") and np.isfinite(space.low).all() and np.isfinite(space.high).all():
            low, high = (np.broadcast_to(b, space.shape).ravel() for b in (space.low, space.high))
            return cls(low.size, tuple(space.shape), tuple(low.tolist()), tuple(high.tolist()))
        raise EmpjaxError(
            f"Cannot act in {space}. Use a Discrete space, or a Box with finite bounds."
        )

    def from_drive(self, drive: jax.Array) -> jax.Array:
        if not self.low:
            return jnp.argmax(drive)
        centre, radius = self._box()
        return (centre + radius * jnp.clip(drive, -1, 1)).reshape(self.shape)

    def responds(self, drive: jax.Array, noise: jax.Array) -> jax.Array:
        """Returns, for each entry, whether drive + noise and drive − noise can act differently."""
        return jnp.abs(drive) < (1 if self.low else jnp.inf) + jnp.abs(noise)

    def to_features(self, action: Any) -> jax.Array:
        """Returns the action as an encoder sees it: in [−1, 1], or one-hot."""
        if jnp.shape(action) != self.shape:
            raise EmpjaxError(
                f"Expected one action of shape {self.shape}, not {jnp.shape(action)}."
            )
        if not self.low:
            return jax.nn.one_hot(action, self.size)
        centre, radius = self._box()
        return jnp.clip((jnp.ravel(action) - centre) / np.where(radius > 0, radius, 1), -1, 1)

    def _box(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array([self.low, self.high], np.float32)
        return (high + low) / 2, (high - low) / 2
