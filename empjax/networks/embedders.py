"""Embedders turn an image into a vector. The encoder and the evaluator each have their own."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp

from .conv import Conv
from .keypoints import Keypoints


class Embedder(Protocol):
    """The architecture of an embedder, without its weights.

    >>> import jax, jax.numpy as jnp
    >>> embedder, image = KeypointEmbedder(count=3), jnp.zeros((8, 8, 1))
    >>> vector, _ = embedder.module().init_with_output(jax.random.key(0), image)
    >>> vector.shape == (len(embedder.labels()),)
    True
    """

    @classmethod
    def for_encoder(cls, settings: Mapping[str, Any]) -> "Embedder":
        """Returns the one that the fields of an agent's `Spec` describe."""

    @classmethod
    def for_evaluator(cls, channels: int) -> "Embedder":
        """Returns the evaluator's, which is the same for every agent in a world."""

    def module(self) -> nn.Module:
        """Returns a module from an image, (height, width, channels), to a vector."""

    def labels(self) -> list[str]:
        """Names each entry of that vector, for the axes of a picture."""


@dataclasses.dataclass(frozen=True)
class KeypointEmbedder:
    """Reads the positions of `count` bands of colour. `Keypoints` explains the fields."""

    count: int
    filters: int = 0
    sharpness: float = 3.0

    @classmethod
    def for_encoder(cls, settings: Mapping[str, Any]) -> "KeypointEmbedder":
        return cls(settings["keypoints"], settings["image_filters"], settings["sharpness"])

    @classmethod
    def for_evaluator(cls, channels: int) -> "KeypointEmbedder":
        return cls(max(6, 2 * channels))

    @staticmethod
    def suited_count(channels: int) -> int:
        """Returns the number of keypoints for images that nobody has tuned to, or 0 for none."""
        return channels and max(4, 2 * channels)

    def module(self) -> nn.Module:
        return Keypoints(self.count, self.filters, self.sharpness)

    def labels(self) -> list[str]:
        return [f"keypoint {index} {axis}" for index in range(self.count) for axis in "xy"]


@dataclasses.dataclass(frozen=True)
class ConvEmbedder:
    """Reads an image by a convolutional network with these `widths`, as `Conv` explains.

    The evaluator's has the keypoints too, so that it can see all that theirs would.
    """

    widths: tuple[int, ...]
    keypoints: KeypointEmbedder | None = None

    @classmethod
    def for_encoder(cls, settings: Mapping[str, Any]) -> "ConvEmbedder":
        return cls(settings["conv_widths"])

    @classmethod
    def for_evaluator(cls, channels: int) -> "ConvEmbedder":
        return cls((12, 24, 12), KeypointEmbedder.for_evaluator(channels))

    def module(self) -> nn.Module:
        conv = Conv(self.widths)
        return _SideBySide(conv, self.keypoints.module()) if self.keypoints else conv

    def labels(self) -> list[str]:
        own = [f"feature {index}" for index in range(self.widths[-1])]
        return own + (self.keypoints.labels() if self.keypoints else [])


class _SideBySide(nn.Module):
    first: nn.Module
    second: nn.Module

    def __call__(self, image: jax.Array) -> jax.Array:
        return jnp.concatenate([self.first(image), self.second(image)])


EMBEDDERS: dict[str, type[Embedder]] = {"keypoints": KeypointEmbedder, "conv": ConvEmbedder}
