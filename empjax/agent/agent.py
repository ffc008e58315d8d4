"""`Agent`: an encoder, a hypernetwork and a skill-conditioned policy."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree

from ..devices.parallel import full_precision
from ..envs.observations import one_sample
from ..networks.policies import Hypernetwork
from ..networks.posteriors import Density
from .spec import Spec


class Context(NamedTuple):
    """What the agent knows: the encoder's own carry, and the features that it shows.

    `time` counts the steps since the reset, for a policy with a clock.
    """

    carry: Any
    features: jax.Array
    time: Any = None


class Skillset(NamedTuple):
    """θ_z, and the context's time when the skill started."""

    weights: Any
    start: Any


class Agent(struct.PyTreeNode):
    """A pytree whose calls each take one sample, so `jax.jit` and `jax.vmap` apply to them.

    Attributes:
        spec: The spaces and the architecture.
        params: The weights: "encoder" (η), and "policy" and "hypernetwork" (together λ).
        statistics: The "centre" and "scale" by which observations are normalised and, from a
            user's world, which entries are the "outcome" and their "resolution".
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
        seen = jnp.zeros(spec.observations.size if spec.own_encoder else spec.embedding_size())
        blank = (None, jnp.zeros(spec.actions.size), seen, None)
        (_, features), core = spec.encoder_module().init_with_output(keys[0], *blank)
        encoder = {"core": core}
        for index, image in enumerate(spec.observations.images):
            weights = spec.keypoints_module().init(keys[3], jnp.zeros(image.layout))
            encoder[_keypoints(index)] = weights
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
        return self.action(self.raw_action(skillset, context, skill))

    def log_posterior(self, context: Context, observation: Any, skill: Any) -> jax.Array:
        """Returns log q(z | c0, o_n), where `context` is c0 and `observation` is o_n."""
        density = self.density(context.features, self.outcome(observation))
        return density.log_prob(self._skill(skill))

    def skill_for(self, context: Context, goal_observation: Any) -> jax.Array:
        """Returns the skill that ends at `goal_observation`, when it starts from `context`."""
        density = self.density(context.features, self.outcome(goal_observation))
        return jnp.clip(density.peak(), -1, 1)

    # The calls below serve the methods and the figures.

    @full_precision()
    def density(self, features: jax.Array, outcome: jax.Array) -> Density:
        """Returns q(· | c0, o_n), from c0's features and what `outcome` gives."""
        return self.spec.posterior_module().apply(self.posterior, features, outcome)

    @full_precision()
    def raw_action(self, skillset: Any, context: Context, skill: Any) -> jax.Array:
        """Returns the policy's output, before it is clipped into an action."""
        weights, inputs = skillset.weights, context.features
        if not self.spec.hypernetwork:
            weights, inputs = self.params["policy"], jnp.concatenate([inputs, weights])
        phase = None
        if self.spec.clock:
            phase = jnp.minimum((context.time - skillset.start + 0.5) / self.skill_steps, 1)
        return self.spec.policy_module().apply(weights, self._skill(skill), inputs, phase)

    def action(self, raw_action: jax.Array) -> jax.Array:
        """Returns the action of a raw_action.

        Inside the dead zone the agent rests. Where observations are coarse, as pixels are, a
        policy without one keeps correcting an error that it cannot see, and drifts off its target.
        """
        raw_action = jnp.tanh(raw_action) if self.spec.squash else raw_action
        if self.spec.dead_zone:
            raw_action = jnp.where(jnp.abs(raw_action) < self.spec.dead_zone, 0, raw_action)
        return self.spec.actions.from_raw(raw_action)

    @full_precision()
    def hypernetwork(self, context: Context) -> Any:
        """Returns what c0 adds to the policy's weights, and the hidden layer behind that."""
        return self._hypernetwork().apply(self.params["hypernetwork"], context.features)

    @full_precision()
    def encode(self, context: Context | None, action: Any, observation: Any, noise: Any) -> Context:
        """Steps the encoder, from the reset if `context` is None, with noise already drawn."""
        actions = self.spec.actions
        carry = None if context is None else context.carry
        action = jnp.zeros(actions.size) if context is None else actions.to_features(action)
        flat = self.normalise(observation)
        inputs = (carry, action, flat if self.spec.own_encoder else self.embed(flat), noise)
        carry, features = self.spec.encoder_module().apply(self.params["encoder"]["core"], *inputs)
        if not self.spec.clock:
            return Context(carry, features)
        return Context(carry, features, jnp.int32(0) if context is None else context.time + 1)

    def context_noise(self, key: jax.Array | None, *steps: int) -> jax.Array | None:
        """Draws the noise that `encode` takes."""
        return None if key is None else jax.random.normal(key, (*steps, self.spec.context_size))

    def normalise(self, observation: Any) -> jax.Array:
        """Returns an observation as one flat vector, with entries in about [−1, 1]."""
        flat = self.spec.observations.flatten(observation)
        return (flat - self.statistics["centre"]) / self.statistics["scale"]

    def outcome(self, observation: Any, key: jax.Array | None = None) -> jax.Array:
        """Returns what a posterior sees of o_n. Given a key, it has the resolution's noise."""
        flat, statistics = self.normalise(observation), self.statistics
        if "outcome" not in statistics:
            return flat
        if key is not None:
            spread = statistics["resolution"] / statistics["scale"]
            flat += spread * jax.random.normal(key, flat.shape)
        return flat * statistics["outcome"]

    def embed(self, normalised: jax.Array) -> jax.Array:
        """Returns a normalised observation with each image replaced by its keypoints."""
        module, weights = self.spec.keypoints_module(), self.params["encoder"]
        return self.spec.observations.embed(
            normalised, lambda index, image: module.apply(weights[_keypoints(index)], image)
        )

    def with_params(self, **parts: Any) -> "Agent":
        return self.replace(params={**self.params, **parts})

    def with_fixed_keypoints(self) -> "Agent":
        """Returns the same agent, but no gradient reaches its keypoints."""
        encoder = self.params["encoder"]
        return self.with_params(encoder=jax.lax.stop_gradient(encoder) | {"core": encoder["core"]})

    def _skill(self, skill: Any) -> jax.Array:
        return one_sample("skill", skill, (self.skill_dim,))

    def _hypernetwork(self) -> Hypernetwork:
        size = optax.tree.size(self.params["policy"])
        return Hypernetwork(size, self.spec.hypernetwork_hidden, self.spec.hypernetwork_gain)


def _keypoints(index: int) -> str:
    """Names the weights that read image number `index`."""
    return f"keypoints{index or ''}"
