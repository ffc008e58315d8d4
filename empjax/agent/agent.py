"""`Agent`: an encoder, a hypernetwork and a skill-conditioned policy."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax.flatten_util import ravel_pytree

from ..devices.parallel import full_precision
from ..envs.statistics import Statistics, for_score
from ..networks.policies import Hypernetwork, directions
from ..networks.skills import Density
from ..types import ArrayLike, Key, Observation, Params, PyTree
from .spec import Spec

LINEAR_RANGE = 5.0  # Past this, a normalised entry grows only by its logarithm.


class Context(NamedTuple):
    """What the agent knows: the encoder's own carry, and the features that it shows.

    `time` counts the steps since the reset, for a policy with a clock. `place` is the observation
    under the linear map of an agent that aims.
    """

    carry: PyTree
    features: jax.Array
    time: ArrayLike = None
    place: ArrayLike = None


class Skillset(NamedTuple):
    """θ_z, and the context when the skill started, without the encoder's carry."""

    weights: Params
    start: Context


class Agent(struct.PyTreeNode):
    """A trained or untrained agent. `empjax.train` and `empjax.load` return one.

    It is a pytree whose calls each take one sample, so `jax.jit` and `jax.vmap` apply to them.

    >>> import empjax
    >>> agent = empjax.train(empjax.load_config("password", "direct,smoke")).agent
    >>> env, params = empjax.make("password")
    >>> observation, state = env.reset(jax.random.key(0), params)
    >>> context = agent.begin(observation)
    >>> action = agent.act(agent.skillset(context), context, skill=[0.5, -0.5])
    >>> observation, state, *_ = env.step(jax.random.key(1), state, action, params)
    >>> agent.features(agent.observe(context, action, observation)).shape
    (21,)

    Attributes:
        spec: The spaces and the architecture.
        params: The weights: "encoder" (η), and "policy" and "hypernetwork" (together λ).
        statistics: How observations are normalised, and what the outcome of a skill is.
        posterior: The weights of the posterior that the evaluator last fitted to this agent.
    """

    spec: Spec = struct.field(pytree_node=False)
    params: dict[str, Params] = struct.field(repr=False)
    statistics: Statistics = struct.field(repr=False)
    posterior: Params = struct.field(repr=False, default=None)

    @classmethod
    def create(cls, key: Key, spec: Spec, statistics: Statistics) -> "Agent":
        """Returns an untrained agent."""
        keys = jax.random.split(key, 4)
        seen = jnp.zeros(spec.observations.size if spec.own_encoder else spec.embedding_size())
        blank = (None, jnp.zeros(spec.actions.size), seen, None)
        (_, features), core = spec.encoder_module().init_with_output(keys[0], *blank)
        encoder = {"core": core}
        for index, image in enumerate(spec.observations.images):
            weights = spec.embedder().module().init(keys[3], jnp.zeros(image.layout))
            encoder[_embedder_name(spec, index)] = weights
        inputs = features if spec.hypernetwork or spec.aims else jnp.tile(features, 2)
        policy = spec.policy_module().init(keys[1], jnp.zeros(spec.skills.size), inputs, 0.0)
        agent = cls(spec, {"encoder": encoder, "policy": policy}, statistics)
        if not spec.hypernetwork:
            return agent
        return agent.with_params(hypernetwork=agent._hypernetwork().init(keys[2], features))

    @property
    def skill_dim(self) -> int:
        return self.spec.skill_dim

    @property
    def skill_count(self) -> int | None:
        """K, if skills are the integers below it. None if they are vectors in [−1, 1]^d."""
        return self.spec.skill_count

    @property
    def skill_steps(self) -> int:
        return self.spec.skill_steps

    def begin(self, observation: Observation, key: Key | None = None) -> Context:
        """Returns the context after the reset. `key` is as in `observe`."""
        return self.encode(None, None, observation, self.context_noise(key))

    def observe(
        self, context: Context, action: ArrayLike, observation: Observation, key: Key | None = None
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
            return Skillset(None, context._replace(carry=None))
        base, unravel = ravel_pytree(self.params["policy"])
        return Skillset(unravel(base + self.hypernetwork(context)[0]), context._replace(carry=None))

    def act(self, skillset: Skillset, context: Context, skill: ArrayLike) -> jax.Array:
        """Returns the noise-free action of a skill, ready for `env.step`."""
        return self.action(self.raw_action(skillset, context, skill))

    def log_posterior(
        self, context: Context, observation: Observation, skill: ArrayLike
    ) -> jax.Array:
        """Returns log q(z | c0, o_n), where `context` is c0 and `observation` is o_n."""
        density = self.density(
            context.features, self.as_scored().outcome(context.features, observation)
        )
        return density.log_prob(self.spec.skills.checked(skill))

    def skill_for(self, context: Context, goal_observation: Observation) -> jax.Array:
        """Returns the skill that ends at `goal_observation`, when it starts from `context`."""
        if self.spec.aims:
            skill = self._place(goal_observation) - context.place
            return skill / jnp.maximum(
                1, jnp.abs(skill).max()
            )  # Clipping would bend its direction.
        outcome = self.as_scored().outcome(context.features, goal_observation)
        return self.density(context.features, outcome).peak()

    # The calls below serve the methods and the figures.

    @full_precision()
    def density(self, features: jax.Array, outcome: jax.Array) -> Density:
        """Returns q(· | c0, o_n), from c0's features and the evaluator's outcome."""
        spec, weights = self.spec, self.posterior
        if "embedded" in weights:  # It was fitted inside a learned model, which shows no pixels.
            spec, weights, outcome = spec.embedded(), weights["embedded"], self.embed(outcome)
        return spec.posterior_module().apply(weights, features, outcome)

    @full_precision()
    def raw_action(self, skillset: Skillset, context: Context, skill: ArrayLike) -> jax.Array:
        """Returns the policy's output, before it is clipped into an action."""
        weights, inputs, skills = skillset.weights, context.features, self.spec.skills
        embedded = skills.embed(skills.checked(skill))
        if self.spec.aims:
            error = embedded - (context.place - skillset.start.place)
            return self.spec.policy_module().apply(self.params["policy"], error, inputs, None)
        if "motion_gain" in self.statistics:
            inputs = self._with_motion(skillset.start, context)
        if not self.spec.hypernetwork:
            weights, inputs = (
                self.params["policy"],
                jnp.concatenate([inputs, skillset.start.features]),
            )
        phase = None
        if self.spec.clock:
            phase = jnp.minimum((context.time - skillset.start.time + 0.5) / self.skill_steps, 1)
        return self.spec.policy_module().apply(weights, embedded, inputs, phase)

    def bounded(self, raw_action: jax.Array) -> jax.Array:
        """Returns a raw action in [−1, 1], by tanh or by clipping as the spec says."""
        return jnp.tanh(raw_action) if self.spec.squash else jnp.clip(raw_action, -1, 1)

    @full_precision()
    def action(self, raw_action: jax.Array) -> jax.Array:
        """Returns the action that the environment gets.

        Inside the dead zone the agent rests. Where observations are coarse, as pixels are, a
        policy without one keeps correcting an error that it cannot see, and drifts off its target.
        """
        raw_action = jnp.tanh(raw_action) if self.spec.squash else raw_action
        if self.spec.dead_zone:
            raw_action = jnp.where(jnp.abs(raw_action) < self.spec.dead_zone, 0, raw_action)
        return self.spec.actions.from_raw(self.steered(raw_action))

    def steered(self, raw_action: jax.Array) -> jax.Array:
        """Returns a raw action with any steering applied. For discrete actions, it scores each."""
        if not self.spec.steering:
            return raw_action
        closeness = raw_action[:2] @ directions(self.spec.actions.size)
        return raw_action[2:] + self.spec.steering * closeness

    @full_precision()
    def hypernetwork(self, context: Context) -> tuple[jax.Array, jax.Array]:
        """Returns what c0 adds to the policy's weights, and the hidden layer that gave it."""
        return self._hypernetwork().apply(self.params["hypernetwork"], context.features)

    @full_precision()
    def encode(
        self,
        context: Context | None,
        action: ArrayLike,
        observation: Observation,
        noise: jax.Array | None,
    ) -> Context:
        """Steps the encoder, from the reset if `context` is None, with noise already drawn."""
        actions = self.spec.actions
        carry = None if context is None else context.carry
        action = jnp.zeros(actions.size) if context is None else actions.to_features(action)
        flat = self.normalise(observation)
        inputs = (carry, action, flat if self.spec.own_encoder else self.embed(flat), noise)
        carry, features = self.spec.encoder_module().apply(self.params["encoder"]["core"], *inputs)
        time = None
        if self.spec.clock or "motion_gain" in self.statistics:
            time = jnp.int32(0) if context is None else context.time + 1
        return Context(carry, features, time, self._place(observation) if self.spec.aims else None)

    def context_noise(self, key: Key | None, *steps: int) -> jax.Array | None:
        """Draws the noise that `encode` takes."""
        return None if key is None else jax.random.normal(key, (*steps, self.spec.context_size))

    def normalise(self, observation: Observation) -> jax.Array:
        """Returns an observation as one flat vector, with entries in about [−1, 1]."""
        flat = self.spec.observations.flatten(observation)
        return self._tamed((flat - self.statistics["centre"]) / self.statistics["scale"])

    def outcome(
        self, features: jax.Array, observation: Observation, key: Key | None = None
    ) -> jax.Array:
        """Returns o_n as a posterior sees it, after a skill that started with these `features`.

        Given a key, it has the noise that sets the resolution.
        """
        flat, found = self.spec.observations.flatten(observation), self.statistics
        centre, scale = (
            found[f"outcome_{x}" if "outcome_scale" in found else x] for x in ("centre", "scale")
        )
        flat -= centre
        if "start_entries" in found:
            flat -= (found["start_weights"] * features[found["start_entries"]]).sum(1)
        if "outcome" not in found:
            return flat / scale
        if key is not None:
            flat += found["resolution"] * jax.random.normal(key, flat.shape)
        return self._tamed(flat / scale, found["outcome"])

    def outcome_noise(self) -> ArrayLike:
        """Returns the s.d. of the noise on each entry of `outcome`."""
        found = self.statistics
        noise = found.get("resolution", 0) / found.get("outcome_scale", found["scale"])
        return (noise**2 @ found["summary"] ** 2) ** 0.5 if self.spec.summary else noise

    def as_scored(self) -> "Agent":
        """Returns the agent with the evaluator's outcome, which training may not have been told."""
        return self.replace(statistics=for_score(self.statistics))

    def embed(self, normalised: jax.Array) -> jax.Array:
        """Returns a normalised observation with each image replaced by its embedding."""
        if self.spec.summary:
            return normalised
        module, weights = self.spec.embedder().module(), self.params["encoder"]
        return self.spec.observations.embed(
            normalised, lambda index, x: module.apply(weights[_embedder_name(self.spec, index)], x)
        )

    def with_params(self, **parts: Params) -> "Agent":
        """Returns the agent with those of `parts` that it has, and ignores the others."""
        own = {name: x for name, x in parts.items() if name in _PARTS}
        return self.replace(params=self.params | own)

    def with_fixed_embedders(self) -> "Agent":
        """Returns the same agent, except that no gradient reaches its image embedders."""
        encoder = self.params["encoder"]
        return self.with_params(encoder=jax.lax.stop_gradient(encoder) | {"core": encoder["core"]})

    def _with_motion(self, start: Context, context: Context) -> jax.Array:
        """Returns the features, with the skill's own effect in place of any that would hide it."""
        gain, drifts = (jnp.asarray(self.statistics[f"motion_{x}"]) for x in ("gain", "drift"))
        now, first = context.features[: len(gain)], start.features[: len(gain)]
        drift = drifts[jnp.minimum(context.time - start.time, len(drifts) - 1)]
        moved = jnp.clip(gain * (now - first - drift), -LINEAR_RANGE, LINEAR_RANGE)
        return context.features.at[: len(gain)].set(jnp.where(gain > 0, moved, now))

    @full_precision()
    def _place(self, observation: Observation) -> jax.Array:
        flat = self.spec.observations.flatten(observation)
        return (flat - self.statistics["centre"]) @ self.statistics["map"]

    @full_precision()
    def _tamed(self, flat: jax.Array, kept: ArrayLike = 1) -> jax.Array:
        """Shrinks far-out entries, so that one bad reading cannot upset a network.

        Entries that are not `kept` become 0. A wide observation then becomes its summary.
        """
        if self.spec.summary:
            flat = jnp.clip(kept * flat, -LINEAR_RANGE, LINEAR_RANGE) @ self.statistics["summary"]
            return jnp.clip(flat, -LINEAR_RANGE, LINEAR_RANGE)
        if "outcome_scale" not in self.statistics:  # Its scales were declared, or are older.
            return kept * flat

        def shrink(x: jax.Array) -> jax.Array:
            beyond = jnp.log1p(jnp.clip(jnp.abs(x) - LINEAR_RANGE, 0, 1e30))
            return jnp.clip(x, -LINEAR_RANGE, LINEAR_RANGE) + jnp.sign(x) * beyond

        return kept * self.spec.observations.embed(
            flat, lambda _, image: jnp.clip(image, -LINEAR_RANGE, LINEAR_RANGE).ravel(), shrink
        )

    def _hypernetwork(self) -> Hypernetwork:
        size = optax.tree.size(self.params["policy"])
        return Hypernetwork(size, self.spec.hypernetwork_hidden, self.spec.hypernetwork_gain)


_PARTS = ("encoder", "policy", "hypernetwork")


def _embedder_name(spec: Spec, index: int) -> str:
    """Names the weights that read image number `index`."""
    return f"{spec.image_encoder}{index or ''}"
