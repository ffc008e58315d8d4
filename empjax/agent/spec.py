"""`Spec`: everything about an agent but its numbers. It is what agent.json holds."""

import dataclasses
from typing import Any

import flax.linen as nn

from ..posterior import Posterior
from .encoders import GatedEncoder, IdentityEncoder, PlainEncoder
from .policies import Policy
from .spaces import Actions


@dataclasses.dataclass(frozen=True)
class Spec:
    """The spaces, the episode's lengths, and the `agent` settings of docs/config.md."""

    observation_shape: tuple[int, ...]
    actions: Actions
    history_steps: int
    skill_steps: int
    skill_dim: int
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
    # The evaluator's posterior is the same for every agent, and so not a setting.
    posterior_hidden: tuple[int, ...] = (48, 48)
    posterior_components: int = 3

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Spec":
        def tuples(fields: dict[str, Any]) -> dict[str, Any]:
            return {name: tuple(x) if isinstance(x, list) else x for name, x in fields.items()}

        return cls(**tuples(content) | {"actions": Actions(**tuples(content["actions"]))})

    def encoder_module(self) -> nn.Module:
        if self.encoder == "identity":
            return IdentityEncoder()
        if self.encoder == "plain":
            return PlainEncoder(self.context_size, self.encoder_hidden, self.memory)
        return GatedEncoder(
            self.context_size, self.gate_bias, self.feedback, self.rotate, self.memory
        )

    def feature_size(self) -> int:
        """Returns the length of the representation."""
        shown = 0 if self.encoder == "plain" else self.observation_shape[0]
        return shown + (0 if self.encoder == "identity" else self.context_size)

    def policy_module(self) -> Policy:
        products = self.products * self.observation_shape[0]
        return Policy(self.actions.size, self.policy_hidden, self.policy_skip, products)

    def posterior_module(self) -> Posterior:
        """Returns the posterior that the evaluator fits."""
        return Posterior(
            self.skill_dim, self.posterior_hidden, self.posterior_components, 1e-4, flexible=True
        )
