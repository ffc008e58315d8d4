"""`Agent`: an encoder, a hypernetwork and a skill-conditioned policy."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree

from ..errors import EmpjaxError
from ..posterior import Density
from .policies import Hypernetwork
from .spec import Spec


class Context(NamedTuple):
    """What the agent knows: the encoder's own carry, and the features that it shows.

    `time` counts the steps since the reset, for a policy with a clock.
    """

    carry: Any
    features: jax.Array
    time: jax.Array | None = None


class Skillset(NamedTuple):
    """θ_z, and the context's time when the skill started."""

    weights: Any
    start: jax.Array | None


class Agent(struct.PyTreeNode):
    """A pytree whose calls each take one sample, so `jax.jit` and `jax.vmap` apply to them.

    Attributes:
        spec: The spaces and the architecture.
        params: The weights: "encoder" (η), and "policy" and "hypernetwork" (together λ).
        statistics: The "centre" and "scale" by which observations are normalised.
        posterior: The weights of the posterior that the evaluator last fitted to this agent.
    """

    spec: Spec = struct.field(pytree_node=False)
    params: Any = struct.field(repr=False)
    statistics: Any = struct.field(repr=False)
    posterior: Any = struct.field(repr=False, default=None)

    @classmethod
    def create(cls, key: jax.Array, spec: Spec, statistics: dict[str, Any]) -> "Agent":
        """Returns an untrained agent."""
        keys = jax.random.split(key, 4)
        blank = (None, jnp.zeros(spec.actions.size), jnp.zeros(spec.seen_size()), None)
        (_, features), core = spec.encoder_module().init_with_output(keys[0], *blank)
        encoder = {"core": core}
        if keypoints := spec.keypoints_module():
            encoder["keypoints"] = keypoints.init(keys[3], jnp.zeros(spec.observation_shape))
        inputs = features if spec.hypernetwork else jnp.tile(features, 2)
        policy = spec.policy_module().init(keys[1], jnp.zeros(spec.skill_dim), inputs, 0.0)
        agent = cls(spec, {"encoder": encoder, "policy": policy}, statistics)
        if not spec.hypernetwork:
            return agent
        return agent.with_params(hypernetwork=agent._hypernetwork().init(keys[2], features))

    @property
    def skill_dim(self) -> int:
        return self.spec.skill_dim

    @property
    def skill_steps(self) -> int:
        return self.spec.skill_steps

    def begin(self, observation: Any, key: jax.Array | None = None) -> Context:
        """Returns the context after the reset. `key` is as in `observe`."""
        return self.encode(None, None, observation, self.context_noise(key))

    def observe(
        self, context: Context, action: Any, observation: Any, key: jax.Array | None = None
    ) -> Context:
        """Returns the next context: the mean of p_η(c′ | c, a, o′) or, given a key, a sample."""
        return self.encode(context, action, observation, self.context_noise(key))

    def features(self, context: Context) -> jax.Array:
        """Returns the representation, as a vector."""
        return context.features

    def skillset(self, context: Context) -> Skillset:
        """Returns θ_z = f_λ(c0). Call it once, when a skill starts.

        Without a hypernetwork this is c0 itself, which one shared policy then reads.
        """
        if not self.spec.hypernetwork:
            return Skillset(context.features, context.time)
        base, unravel = ravel_pytree(self.params["policy"])
        return Skillset(unravel(base + self.hypernetwork(context)[0]), context.time)

    def act(self, skillset: Any, context: Context, skill: Any) -> jax.Array:
        """Returns the noise-free action of a skill in [−1, 1]^d, ready for `env.step`."""
        return self.action(self.drive(skillset, context, skill))

    def log_posterior(self, context: Context, observation: Any, skill: Any) -> jax.Array:
        """Returns log q(z | c0, o_n), where `context` is c0 and `observation` is o_n."""
        return self.skill_density(context, observation).log_prob(self._skill(skill))

    # The calls below serve the methods and the figures.

    def skill_density(self, context: Context, observation: Any) -> Density:
        """Returns q(· | c0, o_n)."""
        return self.spec.posterior_module().apply(
            self.posterior, context.features, self.normalise(observation)
        )

    def drive(self, skillset: Any, context: Context, skill: Any) -> jax.Array:
        """Returns the policy's output, before it is clipped into an action."""
        weights, inputs = skillset.weights, context.features
        if not self.spec.hypernetwork:
            weights, inputs = self.params["policy"], jnp.concatenate([inputs, weights])
        phase = None
        if self.spec.clock:
            phase = jnp.minimum((context.time - skillset.start + 0.5) / self.skill_steps, 1)
        return self.spec.policy_module().apply(weights, self._skill(skill), inputs, phase)

    def action(self, drive: jax.Array) -> jax.Array:
        """Returns the action of a drive.

        Inside the dead zone the agent rests. Where observations are coarse, as pixels are, a
        policy without one keeps correcting an error that it cannot see, and drifts off its target.
        """
        if self.spec.dead_zone:
            drive = jnp.where(jnp.abs(drive) < self.spec.dead_zone, 0, drive)
        return self.spec.actions.from_drive(drive)

    def hypernetwork(self, context: Context) -> Any:
        """Returns what c0 adds to the policy's weights, and the hidden layer behind that."""
        return self._hypernetwork().apply(self.params["hypernetwork"], context.features)

    def encode(self, context: Context | None, action: Any, observation: Any, noise: Any) -> Context:
        """Steps the encoder, from the reset if `context` is None, with noise already drawn."""
        actions = self.spec.actions
        carry = None if context is None else context.carry
        action = jnp.zeros(actions.size) if context is None else actions.to_features(action)
        inputs = (carry, action, self.see(self.normalise(observation)), noise)
        carry, features = self.spec.encoder_module().apply(self.params["encoder"]["core"], *inputs)
        if not self.spec.clock:
            return Context(carry, features)
        return Context(carry, features, jnp.int32(0) if context is None else context.time + 1)

    def context_noise(self, key: jax.Array | None, *steps: int) -> jax.Array | None:
        """Draws the noise that `encode` takes."""
        return None if key is None else jax.random.normal(key, (*steps, self.spec.context_size))

    def normalise(self, observation: Any) -> jax.Array:
        if self.spec.keypoints and jnp.issubdtype(
            getattr(observation, "dtype", float), jnp.integer
        ):
            raise EmpjaxError(
                f"Expected a float image of shape {self.spec.observation_shape}, not "
                f"{observation.dtype} of shape {observation.shape}. Scale the pixels to [0, 1]."
            )
        observation = _one("observation", observation, self.spec.observation_shape)
        return (observation - self.statistics["centre"]) / self.statistics["scale"]

    def see(self, normalised: jax.Array) -> jax.Array:
        """Returns a normalised observation as a vector: itself or, for an image, its keypoints."""
        keypoints = self.spec.keypoints_module()
        return (
            keypoints.apply(self.params["encoder"]["keypoints"], normalised)
            if keypoints
            else normalised
        )

    def with_params(self, **parts: Any) -> "Agent":
        return self.replace(params={**self.params, **parts})

    def _skill(self, skill: Any) -> jax.Array:
        return _one("skill", skill, (self.skill_dim,))

    def _hypernetwork(self) -> Hypernetwork:
        size = optax.tree.size(self.params["policy"])
        return Hypernetwork(size, self.spec.hypernetwork_hidden, self.spec.hypernetwork_gain)


def _one(name: str, value: Any, shape: tuple[int, ...]) -> jax.Array:
    try:
        value = jnp.asarray(value, jnp.float32)
    except (TypeError, ValueError):
        found = type(value).__name__
        raise EmpjaxError(
            f"Expected the {name} as an array of shape {shape}, not a {found}."
        ) from None
    if value.shape != shape:
        raise EmpjaxError(
            f"Expected one {name} of shape {shape}, not {value.shape}. For a batch, use jax.vmap."
        )
    return value
