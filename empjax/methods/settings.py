"""The settings that a method reads, as a pytree, and the schedules that follow from them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from ..types import ArrayLike

WARM_UP, LAST_RATE = 0.02, 0.01
# These describe the world, the agent or the score. A method learns of them through its arguments.
_NOT_THE_METHODS = (
    "seed",
    "log_every",
    "method",
    "variants",
    "world",
    "agent",
    "model",
    "evaluation",
)


@jax.tree_util.register_pytree_node_class
class Settings:
    """A read-only view of a config, as in `settings.training.policy_rate`.

    Real numbers and `iterations` are traced, so changing them compiles nothing again. Sizes,
    switches and names are static.

    >>> import empjax
    >>> settings = Settings.of(empjax.load_config("room", "direct"))
    >>> settings.direct.histories, jax.tree.leaves(settings.posterior)
    (64, [0.05, 0.02])
    """

    def __init__(self, traced: dict[str, Any], static: tuple[tuple[str, Any], ...]):
        vars(self).update(traced, **dict(static), _traced=traced, _static=static)

    @classmethod
    def of(cls, config: ConfigDict) -> "Settings":
        values = {name: x for name, x in config.to_dict().items() if name not in _NOT_THE_METHODS}
        # A part of the agent whose rate is 0 gets no optimiser, which changes the program.
        frozen = tuple(part for part, rate in agent_rates(config).items() if not rate)
        return cls._section(values | {"frozen": frozen})

    @classmethod
    def _section(cls, values: Mapping[str, Any]) -> "Settings":
        traced, static = {}, []
        for name, value in sorted(values.items()):
            first = value[0] if isinstance(value, tuple) and value else value
            if isinstance(value, Mapping):
                traced[name] = cls._section(value)
            elif isinstance(first, float) or name == "iterations":
                traced[name] = value
            else:
                static.append((name, value))
        return cls(traced, tuple(static))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"A method's settings have no {name!r}. The agent's are in agent.spec."
        )

    def tree_flatten(self) -> tuple[list[dict[str, Any]], Any]:
        return [self._traced], self._static

    @classmethod
    def tree_unflatten(cls, static: Any, children: Any) -> "Settings":
        return cls(children[0], static)


def agent_rates(settings: Settings | ConfigDict) -> dict[str, ArrayLike]:
    """Returns the learning rate of each part of the agent."""
    policy, encoder = settings.training.policy_rate, settings.training.encoder_rate
    return {"policy": policy, "hypernetwork": policy, "encoder": encoder}


class Schedule(NamedTuple):
    """The settings that change as training goes on.

    Attributes:
        progress: From 0 to 1.
        rate: A factor on every learning rate.
        action_noise: The s.d. of the noise on each raw action.
        blur: The s.d. of the noise on a training posterior's view of the outcome. A wall absorbs
            action noise, so without blur the first skills learn to hug walls, and stay there.
    """

    progress: jax.Array
    rate: jax.Array
    action_noise: jax.Array
    blur: jax.Array

    @classmethod
    def at(cls, settings: Settings, iteration: ArrayLike) -> "Schedule":
        training, progress = settings.training, iteration / settings.iterations
        cosine = LAST_RATE + (1 - LAST_RATE) * (1 + jnp.cos(jnp.pi * progress)) / 2
        warm = jnp.minimum(1, 0.05 + progress / WARM_UP)
        return cls(
            progress,
            cosine * warm if training.anneal else jnp.ones(()),
            geometric(progress, *training.action_noise),
            geometric(progress, *training.blur),
        )

    def scaled(self, rates: dict[str, ArrayLike]) -> dict[str, ArrayLike]:
        """Returns learning rates by name, as they are at this point of training."""
        return {name: self.rate * rate for name, rate in rates.items()}


def geometric(progress: ArrayLike, start: ArrayLike, end: ArrayLike) -> jax.Array:
    """Goes from `start` to `end` by equal factors as `progress` goes from 0 to 1."""
    return start ** (1 - progress) * end**progress
