"""A posterior for skills that start at any step of an episode.

The score's posterior knows only the step at which the agent was trained to start. Elsewhere it is
confidently wrong, for example if the observation shows the time. This one is fitted to starts from
a population of episodes under way, whose actions are zero, random, or the agent's own skills.
"""

import functools
import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs.task import Task
from ..networks.optimizer import Trainable
from ..types import Key, Params, PyTree
from . import evaluator

WALKERS, STRIDE, LONGEST = 1024, 8, 1024
ROUNDS, KEPT = 128, 8


class AnyStepPosterior(NamedTuple):
    """The evaluator's network, on inputs that are divided by `scales` since they can be large."""

    params: Params
    scales: tuple[jax.Array, jax.Array]

    def view(self, ending: rollout.Ending) -> rollout.Ending:
        context, outcome = ending.context / self.scales[0], ending.outcome / self.scales[1]
        return ending._replace(context=context, outcome=outcome)


class _Walker(NamedTuple):
    """An episode under way. It starts again when it ends, or when it is `horizon` steps old."""

    carry: rollout.Carry
    age: jax.Array
    horizon: jax.Array


def posterior_for(task: Task, agent: Agent) -> AnyStepPosterior:
    """Returns the posterior. It is fitted once and remembered, unless its inputs are traced."""
    leaves, structure = jax.tree.flatten((task, agent.replace(posterior=None)))
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
        return parallel.on_one_device(_fit)(task, agent)
    values = hashlib.sha256(b"".join(np.asarray(leaf).tobytes() for leaf in leaves)).digest()
    if (structure, values) not in _fitted:
        # Another thread is outside whatever `jit` or `vmap` the caller is tracing.
        with ThreadPoolExecutor(1) as pool:
            found = pool.submit(_fit_now, jax.tree.unflatten(structure, leaves)).result()
        _fitted[structure, values] = found
        if len(_fitted) > KEPT:
            del _fitted[next(iter(_fitted))]
    return _fitted[structure, values]


_fitted: dict[tuple[PyTree, bytes], AnyStepPosterior] = {}


def _fit_now(arguments: tuple[Task, Agent]) -> AnyStepPosterior:
    with parallel.one_blas_thread():
        return jax.device_get(_program()(*jax.device_get(arguments)))


@functools.cache
def _program() -> parallel.Program:
    return parallel.jit(_fit)


def _fit(task: Task, agent: Agent) -> AnyStepPosterior:
    key, spec, burn_in = jax.random.key(0), agent.spec, LONGEST // STRIDE

    def each(fn: PyTree, key: Key, walkers: _Walker) -> PyTree:
        items = jax.random.split(key, WALKERS), walkers
        return parallel.sharded_map(lambda x: fn(task, agent, *x), items, evaluator.CHUNK)

    def learn(state: PyTree, walkers: _Walker, index: jax.Array) -> PyTree:
        posterior, scales = state
        block = each(_endings, jax.random.fold_in(key, 2 * index + 1), walkers)
        block = jax.tree.map(lambda x: x.swapaxes(0, 1).reshape(-1, *x.shape[2:]), block)
        sizes = tuple(jnp.maximum(1, 2 * jnp.sqrt(jnp.square(x).mean(0))) for x in block[:2])
        scales = optax.tree.where(index == burn_in, sizes, scales)
        block = jax.vmap(AnyStepPosterior(None, scales).view)(block)
        return evaluator.fit_round(spec, posterior, block, index - burn_in, ROUNDS), scales

    def step(index: jax.Array, carry: PyTree) -> PyTree:
        walkers = each(_advance, jax.random.fold_in(key, 2 * index), carry[0])
        return walkers, jax.lax.cond(
            index < burn_in, lambda x, *_: x, learn, carry[1], walkers, index
        )

    # Horizons are spread by equal factors, so early and late steps get equal shares of the data.
    horizons = jnp.geomspace(STRIDE, LONGEST, WALKERS)
    walkers = jax.vmap(lambda horizon: _Walker(_begin(key, task, agent), horizon, horizon))(
        horizons
    )
    posterior: Trainable = evaluator.fresh_posterior(spec, key)
    state = posterior, (jnp.ones(spec.feature_size()), jnp.ones(spec.outcome_size()))
    posterior, scales = jax.lax.fori_loop(0, burn_in + ROUNDS, step, (walkers, state))[1]
    return AnyStepPosterior(posterior.params, scales)


def _begin(key: Key, task: Task, agent: Agent) -> rollout.Carry:
    state = task.start(key)
    return rollout.Carry(state, agent.begin(state.observation))


def _advance(task: Task, agent: Agent, key: Key, walker: _Walker) -> _Walker:
    """Takes `STRIDE` steps or, in a new episode, a random number fewer."""
    keys, actions = jax.random.split(key, (STRIDE + 2, 2)), agent.spec.actions
    over = walker.carry.state.done | (walker.age >= walker.horizon)
    carry = optax.tree.where(over, _begin(keys[0, 0], task, agent), walker.carry)
    steps = jnp.where(over, jax.random.randint(keys[0, 1], (), 0, STRIDE), STRIDE)
    skillset, skill = agent.skillset(carry.context), agent.spec.skills.sample(keys[1, 0])
    kind = (walker.horizon * 1000).astype(int) % 3

    def step(carry: rollout.Carry, inputs: tuple[Key, jax.Array]) -> tuple[rollout.Carry, None]:
        keys, time = inputs
        choices = actions.zero(), actions.sample(keys[0]), agent.act(skillset, carry.context, skill)
        action = jnp.stack(choices)[kind]
        state = task.step(keys[1], carry.state, action)
        after = rollout.Carry(state, agent.observe(carry.context, action, state.observation))
        return optax.tree.where(time < steps, after, carry), None

    carry, _ = jax.lax.scan(step, carry, (keys[2:], jnp.arange(STRIDE)))
    return _Walker(carry, jnp.where(over, 0, walker.age) + steps, walker.horizon)


def _endings(task: Task, agent: Agent, key: Key, walker: _Walker) -> rollout.Ending:
    keys = jax.random.split(key, evaluator.BLOCK // WALKERS)
    found = jax.vmap(functools.partial(random_ending, task, agent, walker.carry))(keys)
    return found._replace(valid=found.valid & ~walker.carry.state.done)


def random_ending(task: Task, agent: Agent, start: rollout.Carry, key: Key) -> rollout.Ending:
    """Runs a random skill from `start`."""
    keys = rollout.Keys.split(key)
    skill = agent.spec.skills.sample(keys.skill)
    end, _ = rollout.run_skill(keys.steps, task, agent, start, skill)
    return rollout.ending(keys.outcome, agent.as_scored(), start, end, skill)
