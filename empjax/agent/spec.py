"""`Spec`: everything about an agent but its numbers. It is what agent.json holds."""

import dataclasses
import math
from typing import Any

import flax.linen as nn

from ..envs.actions import Actions
from ..envs.observations import Observations, Part
from ..errors import EmpjaxError
from ..networks.encoders import (
    GatedEncoder,
    IdentityEncoder,
    LinearEncoder,
    OwnEncoder,
    PlainEncoder,
)
from ..networks.keypoints import Keypoints
from ..networks.policies import Policy
from ..networks.posteriors import Posterior


@dataclasses.dataclass(frozen=True)
class Spec:
    """The spaces, the episode's lengths, and the `agent` settings of docs/config.md."""

    observations: Observations
    actions: Actions
    history_steps: int
    skill_steps: int
    skill_dim: int
    keypoints: int
    image_filters: int
    encoder: str
    memory: bool
    context_size: int
    gate_bias: tuple[float, float]
    feedback: float
    rotate: bool
    encoder_hidden: tuple[int, ...]
    policy_hidden: tuple[int, ...]
    policy_skip: bool
    products: bool
    hypernetwork: bool
    hypernetwork_hidden: tuple[int, ...]
    hypernetwork_gain: float
    dead_zone: float = 0.0
    clock: int = 0
    sharpness: float = 3.0
    history: str = "zero"
    squash: bool = False  # The raw_action goes through tanh, as SAC needs.
    # The evaluator's posterior is the same for every agent, and so not a setting.
    posterior_hidden: tuple[int, ...] = (48, 48)
    posterior_components: int = 3
    posterior_keypoints: int = 6

    # A user's linen module. It is code, so it is passed again when the agent is loaded.
    own_encoder: Any = None

    def __post_init__(self) -> None:
        if self.observations.images and self.encoder == "identity":
            raise EmpjaxError(
                "`identity` takes a vector, (entries,), but observations have shape "
                f"{self.observations.shapes}. An image needs an encoder: `fixed` gives an "
                "untrained one."
            )

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(dataclasses.replace(self, own_encoder=None))

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Spec":
        def tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}

        parts = tuple(Part(**tuples(part)) for part in content["observations"]["parts"])
        spaces: dict[str, Any] = {
            "actions": Actions(**tuples(content["actions"])),
            "observations": Observations(parts),
        }
        return cls(**tuples(content) | spaces)

    def encoder_module(self) -> nn.Module:
        if self.own_encoder is not None:
            return OwnEncoder(self.own_encoder, self.observations)
        if self.encoder == "identity":
            return IdentityEncoder()
        if self.encoder == "linear":
            return LinearEncoder(self.context_size)
        if self.encoder == "plain":
            return PlainEncoder(self.context_size, self.encoder_hidden, self.memory)
        start = self.gate_bias, self.feedback, self.rotate
        return GatedEncoder(self.context_size, *start, self.memory, self.encoder == "mixed")

    def keypoints_module(self) -> Keypoints:
        """Returns what reads an image for the encoder."""
        return Keypoints(self.keypoints, self.image_filters, self.sharpness)

    def embedding_size(self) -> int:
        """Returns the length of an observation as the encoder gets it."""
        parts = self.observations.parts
        return sum(2 * self.keypoints if part.image else math.prod(part.layout) for part in parts)

    def feature_size(self) -> int:
        """Returns the length of the representation."""
        units = 0 if self.encoder == "identity" else self.context_size
        return units + self.embedding_size() * (self.encoder in ("gated", "mixed", "identity"))

    def learned_units(self) -> slice:
        """Returns the part of the representation that is not a copy of the observation."""
        return slice(0 if self.observations.images else -self.context_size, None)

    def policy_module(self) -> Policy:
        products = self.products * min(self.embedding_size(), self.feature_size())
        return Policy(
            self.actions.size,
            self.policy_hidden,
            self.policy_skip,
            products,
            self.clock,
            not self.actions.low,
        )

    def posterior_module(self) -> Posterior:
        """Returns the posterior that the evaluator fits."""
        channels = max((image.layout[2] for image in self.observations.images), default=0)
        return Posterior(
            self.skill_dim,
            self.posterior_hidden,
            self.posterior_components,
            1e-4,
            flexible=True,
            observations=self.observations,
            keypoints=max(self.posterior_keypoints, 2 * channels),
        )
