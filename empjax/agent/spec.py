"""`Spec`: everything about an agent but its weights and statistics. It is what agent.json holds."""

import dataclasses
import math
from typing import Any

import flax.linen as nn
import numpy as np

from ..envs.actions import Actions
from ..envs.observations import Observations, Part
from ..errors import EmpjaxError
from ..networks.embedders import EMBEDDERS, Embedder
from ..networks.encoders import (
    GatedEncoder,
    IdentityEncoder,
    LinearEncoder,
    OwnEncoder,
    PlainEncoder,
)
from ..networks.policies import AimingPolicy, Policy
from ..networks.posteriors import Posterior
from ..networks.skills import DiscreteSkills, SkillSpace, UniformSkills
from ..types import Json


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
    skill_count: int | None = None
    dead_zone: float = 0.0
    clock: int = 0
    sharpness: float = 3.0
    history: str = "zero"
    fewest_history_steps: int | None = None  # If the length varies, `history_steps` is the most.
    squash: bool = False  # The raw action goes through tanh, and is not clipped.
    image_encoder: str = "keypoints"
    conv_widths: tuple[int, ...] = (12, 24, 6)
    # With many discrete actions, the policy also gives a point in a plane where each action has a
    # direction. Its closeness to an action, times this, is added to that action's score.
    steering: float = 0.0
    aims: bool = False  # A skill is a target for the linear map in the agent's statistics.
    summary: int = 0  # A wide observation reaches the networks as this many linear components.
    # The evaluator's posterior is the same for every agent, and so not a setting.
    posterior_hidden: tuple[int, ...] = (48, 48)
    posterior_components: int = 3

    # A user's linen module. It is code, so it is passed again when the agent is loaded.
    own_encoder: nn.Module | None = None

    def __post_init__(self) -> None:
        if self.observations.images and self.encoder == "identity":
            raise EmpjaxError(
                "`identity` takes a vector, (entries,), but observations have shape "
                f"{self.observations.shapes}. An image needs an encoder: `fixed` gives an "
                "untrained one."
            )

    def to_json(self) -> Json:
        return dataclasses.asdict(dataclasses.replace(self, own_encoder=None))

    @classmethod
    def from_json(cls, content: Json) -> "Spec":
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

    @property
    def skills(self) -> SkillSpace:
        return (
            DiscreteSkills(self.skill_count) if self.skill_count else UniformSkills(self.skill_dim)
        )

    @property
    def raw_action_size(self) -> int:
        return self.actions.size + 2 * bool(self.steering)

    def embedder(self) -> Embedder:
        """Returns what reads an image for the encoder, and for the training posterior."""
        return EMBEDDERS[self.image_encoder].for_encoder(vars(self))

    def embedding_size(self) -> int:
        """Returns the length of an observation as the encoder gets it."""
        return self.summary or sum(map(self._embedded_size, self.observations.parts))

    def outcome_size(self) -> int:
        """Returns the length of what `Agent.outcome` gives."""
        return self.summary or self.observations.size

    def embedded(self) -> "Spec":
        """Returns the spec of the same agent, if it observed embeddings in place of images."""
        parts = (
            Part(part.name, (self._embedded_size(part),)) if part.image else part
            for part in self.observations.parts
        )
        return dataclasses.replace(self, observations=Observations(tuple(parts)))

    def embedded_entries(self) -> np.ndarray:
        """Returns the flat entry behind each embedded one. For an image, that is its first."""
        found, first = [], 0
        for part in self.observations.parts:
            found.append(first + np.arange(self._embedded_size(part)) * (not part.image))
            first += math.prod(part.layout)
        return np.concatenate(found)

    def shows_observation(self) -> bool:
        """Returns whether the representation starts with the embedded observation itself."""
        return self.encoder in ("gated", "mixed", "identity")

    def places_in_context(self) -> np.ndarray:
        """Returns where the representation shows each flat entry of an observation, or −1."""
        if self.summary:
            return np.full(self.observations.size, -1)
        places, first = [], 0
        for part in self.observations.parts:
            entries = first + np.arange(math.prod(part.layout))
            places.append(
                entries if self.shows_observation() and not part.image else 0 * entries - 1
            )
            first += self._embedded_size(part)
        return np.concatenate(places)

    def _embedded_size(self, part: Part) -> int:
        return len(self.embedder().labels()) if part.image else math.prod(part.layout)

    def feature_size(self) -> int:
        """Returns the length of the representation."""
        units = 0 if self.encoder == "identity" else self.context_size
        return units + self.embedding_size() * self.shows_observation()

    def learned_units(self) -> slice:
        """Returns the part of the representation that is not a copy of the observation."""
        return slice(0 if self.observations.images else -self.context_size, None)

    def policy_module(self) -> nn.Module:
        if self.aims:
            return AimingPolicy(self.raw_action_size, self.policy_hidden)
        products = self.products * min(self.embedding_size(), self.feature_size())
        return Policy(
            self.skills,
            self.raw_action_size,
            self.policy_hidden,
            self.policy_skip,
            products,
            self.clock,
            self.actions.discrete,
            bool(self.steering),
        )

    def posterior_module(self) -> Posterior:
        """Returns the posterior that the evaluator fits."""
        return Posterior(
            self.skills,
            self.posterior_hidden,
            self.posterior_components,
            1e-4,
            flexible=True,
            observations=None if self.summary else self.observations,
            embedder=EMBEDDERS[self.image_encoder].for_evaluator(self.observations.channels),
        )
