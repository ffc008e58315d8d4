"""Between an environment's actions and a network's outputs."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import EmpjaxError
from ..types import ArrayLike, Key, Space

UNBOUNDED = 1e30  # gymnax writes the largest float32 for infinity.
FEW_ACTIONS = 8


@dataclasses.dataclass(frozen=True)
class Actions:
    """An action space. A policy gives a *raw action*: `size` unbounded numbers.

    In a Box, the action is the raw action clipped to [−1, 1] and stretched to the bounds. Unlike
    tanh, clipping lets a linear policy run at full speed and then stop on the spot. In a Discrete
    space, which has no bounds, the action is the index of the largest number.
    """

    size: int
    shape: tuple[int, ...] = ()
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    integer: bool = False

    @classmethod
    def of(cls, space: Space) -> "Actions":
        """Describes a gymnax space."""
        require_supported(space)
        if hasattr(space, "n"):
            return cls(int(space.n))
        low, high = (np.full(space.shape, x, float) for x in (space.low, space.high))
        if not ((low > -UNBOUNDED) & (low <= high) & (high < UNBOUNDED)).all():
            raise EmpjaxError(
                f"Cannot act in {space}: unbounded actions hold unbounded information. "
                "Give the Box finite bounds, with low ≤ high."
            )
        integer = not jnp.issubdtype(space.dtype, jnp.floating)
        lows, highs = (tuple(x.ravel().tolist()) for x in (low, high))
        return cls(low.size, low.shape, lows, highs, integer)

    @property
    def discrete(self) -> bool:
        return not self.low

    @property
    def many(self) -> bool:
        """Whether there are too many discrete actions to learn a separate score for each."""
        return self.discrete and self.size > FEW_ACTIONS

    def zero(self) -> jax.Array:
        """Returns the action that is nearest to 0."""
        if self.discrete:
            return jnp.int32(0)
        return jnp.asarray(np.clip(0, self.low, self.high).reshape(self.shape), jnp.float32)

    def sample(self, key: Key) -> jax.Array:
        """Returns a uniform action."""
        return self.from_raw(jax.random.uniform(key, (self.size,), minval=-1))

    def from_raw(self, raw_action: jax.Array) -> jax.Array:
        """Returns the action that the environment gets."""
        if self.discrete:
            return jnp.argmax(raw_action)
        centre, radius = self._box()
        action = (centre + radius * jnp.clip(raw_action, -1, 1)).reshape(self.shape)
        return jnp.round(action) if self.integer else action

    def responds(self, raw_action: jax.Array, noise: jax.Array) -> jax.Array:
        """Returns, for each entry, whether adding and subtracting `noise` can act differently."""
        return jnp.abs(raw_action) < (jnp.inf if self.discrete else 1) + jnp.abs(noise)

    def to_features(self, action: ArrayLike) -> jax.Array:
        """Returns the action as an encoder sees it: in [−1, 1], or one-hot."""
        if np.shape(action) != self.shape:
            raise EmpjaxError(f"Expected one action of shape {self.shape}, not {np.shape(action)}.")
        if self.discrete:
            return jax.nn.one_hot(action, self.size)
        centre, radius = self._box()
        return jnp.clip(
            (jnp.ravel(jnp.asarray(action)) - centre) / np.where(radius > 0, radius, 1), -1, 1
        )

    def _box(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array([self.low, self.high], np.float32)
        return (high + low) / 2, (high - low) / 2


def require_supported(space: Space) -> None:
    if not hasattr(space, "n") and not hasattr(space, "low"):
        raise EmpjaxError(
            f"Cannot act in a {type(space).__name__} space. Use a Discrete space or a Box: a "
            "wrapper can split one Box into the parts that the environment takes."
        )
