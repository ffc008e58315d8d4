"""An agent's episode: the history, and then one skill. Everything here is for one sample."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax

from ..envs.episodes import Episodes, prepend
from ..envs.task import Task, TaskState
from ..types import ArrayLike, Key, Observation, PyTree
from .agent import Agent, Context, Skillset


class History(NamedTuple):
    """What the agent did and saw, from the reset on. `encode_history` turns it into a context."""

    first: Observation
    actions: jax.Array
    observations: Observation
    padding: jax.Array | None = None  # As in `Episodes`.


class Carry(NamedTuple):
    """The world and the agent between two steps."""

    state: TaskState
    context: Context


class Step(NamedTuple):
    """One step of a skill.

    Attributes:
        raw_action: The policy's output, before any noise. Gradients pass through this field only.
        action: What the environment got.
        live: The episode had not ended before this step.
        after: The world and the agent after it.
    """

    raw_action: jax.Array
    action: jax.Array
    live: jax.Array
    after: Carry

    @property
    def observation(self) -> Observation:
        return self.after.state.observation


class Ending(NamedTuple):
    """A sample for a posterior: c0's features, the outcome, z, and whether there was no NaN."""

    context: jax.Array
    outcome: jax.Array
    skill: jax.Array
    valid: ArrayLike = True


class Keys(NamedTuple):
    """An episode's randomness. Rollouts that share it differ only by what the agent does."""

    history: Key
    context: Key
    skill: Key
    steps: Key
    noise: Key
    outcome: Key
    blur: Key
    perturbation: Key

    @classmethod
    def split(cls, key: Key) -> "Keys":
        return cls(*jax.random.split(key, len(cls._fields)))


def draw_noise(key: Key, task: Task, agent: Agent) -> jax.Array:
    """Returns standard normal noise for each raw action of a skill."""
    return jax.random.normal(key, (task.skill_steps, agent.spec.raw_action_size))


def run_history(key: Key, task: Task, agent: Agent) -> tuple[TaskState, History, jax.Array]:
    """Resets the world and takes the history's steps. No gradient passes through them.

    Returns:
        The state at the end, the history, and whether the episode was live before each step.
    """
    keys = jax.random.split(key, (task.history_steps + 1, 2))
    start, padding = task.start(keys[0, 0]), task.draw_padding(keys[0, 1])

    def step(state: TaskState, inputs: PyTree) -> tuple[TaskState, PyTree]:
        keys, time = inputs
        action = task.history_action(keys[0], state.observation, agent.spec.actions)
        after, live = task.padded_step(keys[1], state, action, time, padding)
        return after, (action, after.observation, live)

    if task.history == "skills":
        end, found = _chain_skills(keys[1:], task, jax.lax.stop_gradient(agent), start, padding)
    else:
        end, found = jax.lax.scan(step, start, (keys[1:], jnp.arange(task.history_steps)))
    return end, History(start.observation, found[0], found[1], padding), found[2]


def _chain_skills(
    keys: Key, task: Task, agent: Agent, start: TaskState, padding: jax.Array | None
) -> PyTree:
    """Runs random skills in a row. The first is cut short, so that the last one is complete."""

    def step(carry: PyTree, inputs: PyTree) -> PyTree:
        (state, context, plan), (keys, time) = carry, inputs
        starts = (time == first) | ((task.history_steps - time) % task.skill_steps == 0)
        fresh = agent.skillset(context), agent.spec.skills.sample(keys[0])
        plan = optax.tree.where(starts, fresh, plan)
        action = agent.act(plan[0], context, plan[1])
        after, live = task.padded_step(keys[1], state, action, time, padding)
        observed = agent.observe(context, action, after.observation)
        context = _unless_padding(time, padding, observed, context)
        return (after, context, plan), (action, after.observation, live)

    context, first = agent.begin(start.observation), 0 if padding is None else padding
    carry = start, context, (agent.skillset(context), agent.spec.skills.blank())
    end, found = jax.lax.scan(step, carry, (keys, jnp.arange(task.history_steps)))
    return end[0], found


def _unless_padding(time: jax.Array, padding: ArrayLike, new: Context, old: Context) -> Context:
    return new if padding is None else optax.tree.where(time < padding, old, new)


def encode_history(
    agent: Agent, history: History, key: Key | None = None
) -> tuple[Context, Context]:
    """Returns the context after `history`, and the ones before it, stacked. A key samples them."""

    def step(context: Context, inputs: PyTree) -> tuple[Context, Context]:
        time, *seen = inputs
        after = agent.encode(context, *seen)
        return _unless_padding(time, history.padding, after, context), context

    noise = agent.context_noise(key, len(history.actions) + 1)
    first, rest = (None, None) if noise is None else (noise[0], noise[1:])
    inputs = (jnp.arange(len(history.actions)), history.actions, history.observations, rest)
    return jax.lax.scan(step, agent.encode(None, None, history.first, first), inputs)


def all_contexts(agent: Agent, history: History) -> Context:
    """Returns the mean contexts from the reset to the end of `history`, stacked."""
    first = agent.begin(history.first)
    if first.carry is not None or history.padding is not None:
        last, earlier = encode_history(agent, history)
        return jax.tree.map(lambda x, y: jnp.concatenate([x, y[None]]), earlier, last)
    # With no memory, the steps do not depend on each other, and are encoded side by side.
    later = jax.vmap(agent.observe, (None, 0, 0))(first, history.actions, history.observations)
    later = later if first.time is None else later._replace(time=later.time.cumsum())
    return prepend(first, later)


def run_to_start(key: Key, task: Task, agent: Agent, context_key: Key | None = None) -> Carry:
    """Runs a history and encodes it. Returns the point from which a skill starts."""
    state, history, _ = run_history(key, task, agent)
    return Carry(state, encode_history(agent, history, context_key)[0])


def run_skill(
    key: Key,
    task: Task,
    agent: Agent,
    start: Carry,
    skill: jax.Array,
    action_noise: jax.Array | None = None,
    skillset: Skillset | None = None,
    sample_contexts: bool = False,
) -> tuple[Carry, Step]:
    """Runs one skill. No gradient passes through the world.

    Args:
        key: The world's noise, and the contexts'.
        task: The world.
        agent: The agent.
        start: Where the skill starts.
        skill: z.
        action_noise: (steps, action size), added to the raw actions.
        skillset: θ_z, if it is not the one that the agent gives at `start`.
        sample_contexts: Samples each context, in place of taking its mean.

    Returns:
        Where the skill ends, and its steps, stacked.
    """
    if action_noise is not None:
        chex.assert_shape(action_noise, (task.skill_steps, agent.spec.raw_action_size))
    weights = agent.skillset(start.context) if skillset is None else skillset

    def step(carry: Carry, inputs: PyTree) -> tuple[Carry, Step]:
        key, noise, context_noise = inputs
        raw_action = agent.raw_action(weights, carry.context, skill)
        noisy = raw_action if noise is None else raw_action + noise
        action = agent.action(jax.lax.stop_gradient(noisy))
        state = task.step(key, carry.state, action)
        after = Carry(state, agent.encode(carry.context, action, state.observation, context_noise))
        return after, Step(raw_action, action, ~carry.state.done, after)

    keys = jax.random.split(key, task.skill_steps + 1)
    # Drawn outside the scan, or XLA would draw it again for each rollout that shares it.
    context_noise = agent.context_noise(keys[0] if sample_contexts else None, task.skill_steps)
    return jax.lax.scan(step, start, (keys[1:], action_noise, context_noise))


def contexts_before(agent: Agent, start: Context, steps: Step) -> Context:
    """Encodes a skill that has run, and returns the mean context before each step, stacked."""

    def step(context: Context, inputs: PyTree) -> tuple[Context, Context]:
        return agent.observe(context, *inputs), context

    return jax.lax.scan(step, start, (steps.action, steps.observation))[1]


def ending(key: Key, agent: Agent, start: Carry, end: Carry, skill: jax.Array) -> Ending:
    """Returns what a posterior may know of a skill that ran from `start` to `end`."""
    context = agent.features(start.context)
    outcome = agent.outcome(context, end.state.observation, key)
    return Ending(context, outcome, skill, ~end.state.failed)


def ending_of(key: Key, agent: Agent, episode: Episodes) -> Ending:
    """As `ending`, from one episode that `play` gave."""
    assert episode.context is not None and episode.skill is not None
    outcome = agent.outcome(episode.context, episode.last, key)
    return Ending(episode.context, outcome, episode.skill, ~episode.failed)


def play(
    keys: Keys,
    task: Task,
    agent: Agent,
    noise_scale: ArrayLike | None = None,
    skill: jax.Array | None = None,
    sample_contexts: bool = False,
) -> Episodes:
    """Plays a history and one skill. The defaults give an evaluation episode.

    Args:
        keys: The episode's randomness.
        task: The world.
        agent: The agent.
        noise_scale: The s.d. of the noise on the skill's raw actions.
        skill: z. By default, it is drawn from the prior.
        sample_contexts: Samples each context, in place of taking its mean.
    """
    state, history, live = run_history(keys.history, task, agent)
    context, earlier = encode_history(agent, history, keys.context if sample_contexts else None)
    skill = agent.spec.skills.sample(keys.skill) if skill is None else skill
    noise = None if noise_scale is None else noise_scale * draw_noise(keys.noise, task, agent)
    end, steps = run_skill(
        keys.steps, task, agent, Carry(state, context), skill, noise, None, sample_contexts
    )
    before, during = (
        (history.actions, history.observations, live),
        (steps.action, steps.observation, steps.live),
    )
    actions, observations, live = jax.tree.map(lambda *x: jnp.concatenate(x), before, during)
    episode = Episodes(
        history.first,
        actions,
        observations,
        end.state.observation,
        live,
        end.state.failed,
        skill,
        steps.raw_action if noise is None else steps.raw_action + noise,
        context.features,
        jnp.vstack([earlier.features, context.features, steps.after.context.features]),
        padding=history.padding,
    )
    if task.abilities.position:
        bodies = prepend(task.bodies(state), jax.vmap(task.bodies)(steps.after.state))
        episode = episode._replace(bodies=bodies)
    return episode._replace(hidden=task.hidden(state)) if task.abilities.hidden else episode
