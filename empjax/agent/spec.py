"""`Spec`: everything about an agent but its numbers. It is what agent.json holds."""

import dataclasses
from typing import Any

import flax.linen as nn

from ..errors import EmpjaxError
from ..keypoints import Keypoints
from ..posterior import Posterior
from .encoders import GatedEncoder, IdentityEncoder, LinearEncoder, PlainEncoder
from .policies import Policy
from .spaces import Actions

MAX_CHANNELS = 32


@dataclasses.dataclass(frozen=True)
class Spec:
    """The spaces, the episode's lengths, and the `agent` settings of docs/config.md."""

    observation_shape: tuple[int, ...]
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
    # The evaluator's posterior is the same for every agent, and so not a setting.
    posterior_hidden: tuple[int, ...] = (48, 48)
    posterior_components: int = 3
    posterior_keypoints: int = 6

    def __post_init__(self) -> None:
        shape = self.observation_shape
        if self.keypoints and (len(shape) != 3 or shape[2] > MAX_CHANNELS):
            raise EmpjaxError(
                f"The image encoder takes (height, width, channels), with up to {MAX_CHANNELS} "
                f"channels, but observations have shape {shape}. "
                "A vector needs agent.keypoints=0."
            )
        if not self.keypoints and len(shape) != 1:
            raise EmpjaxError(
                f"With agent.keypoints=0 the encoder takes a vector, (entries,), but observations "
                f"have shape {shape}. For (height, width, channels), set agent.keypoints above 0."
            )
        if self.keypoints and self.encoder == "identity":
            raise EmpjaxError(
                f"`identity` takes a vector, (entries,), but observations have shape {shape}. "
                "An image needs an encoder: `fixed` gives an untrained one."
            )

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Spec":
        def tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}

        fields = tuples(content)
        fields["actions"] = Actions(**tuples(content["actions"]))
        return cls(**fields)

    def encoder_module(self) -> nn.Module:
        if self.encoder == "identity":
            return IdentityEncoder()
        if self.encoder == "linear":
            return LinearEncoder(self.context_size)
        if self.encoder == "plain":
            return PlainEncoder(self.context_size, self.encoder_hidden, self.memory)
        return GatedEncoder(
            self.context_size, self.gate_bias, self.feedback, self.rotate, self.memory
        )

    def keypoints_module(self) -> Keypoints | None:
        """Returns what reads an image for the encoder, if observations are images."""
        return Keypoints(self.keypoints, self.image_filters) if self.keypoints else None

    def seen_size(self) -> int:
        """Returns the length of an observation as the encoder gets it."""
        return 2 * self.keypoints or self.observation_shape[0]

    def feature_size(self) -> int:
        """Returns the length of the representation."""
        return self.learned_units().stop

    def learned_units(self) -> slice:
        """Returns the part of the representation that is not a copy of the observation."""
        first = self.seen_size() if self.encoder in ("gated", "identity") else 0
        return slice(first, first + (0 if self.encoder == "identity" else self.context_size))

    def policy_module(self) -> Policy:
        products = self.products * self.seen_size()
        return Policy(self.actions.size, self.policy_hidden, self.policy_skip, products, self.clock)

    def posterior_module(self) -> Posterior:
        """Returns the posterior that the evaluator fits."""
        keypoints = self.posterior_keypoints if self.keypoints else 0
        return Posterior(
            self.skill_dim,
            self.posterior_hidden,
            self.posterior_components,
            1e-4,
            flexible=True,
            keypoints=keypoints,
        )
