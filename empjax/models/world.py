"""The learned model as a world, in which any method can train."""

import dataclasses
import math
from functools import partial
from typing import NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from ..agent import Agent
from ..envs.actions import Actions
from ..envs.observations import Observations
from ..envs.task import Abilities, Simulator, Task
from ..methods import Method, Schedule
from ..types import ArrayLike, Key, LearnerState, Metrics, Observation, Params, Space
from . import latent
from .dynamics import Dynamics, Memory, Prediction
from .scales import Scales
from .support import Support

MOST_PRODUCTS = 160  # Of recent observations and the action.


class Model(NamedTuple):
    """All that has been learned of a world. `weights` are stacked over an ensemble's members."""

    weights: Params
    scales: Scales
    axes: latent.Axes


class Starts(NamedTuple):
    """Real beginnings of episodes.

    Attributes:
        vectors: (places, 1 + replayed steps, entries). Only the first `used` places count.
        times: (places,), the steps that the real episode had taken before.
        used: A traced number, so that more data needs no new compilation.
    """

    vectors: np.ndarray
    times: np.ndarray
    used: np.ndarray


class WorldParams(NamedTuple):
    model: Model
    starts: Starts
    support: Support | None


class ModelState(NamedTuple):
    vector: jax.Array
    memory: Memory
    steps: jax.Array
    start: jax.Array
    member: jax.Array


@dataclasses.dataclass(frozen=True)
class LearnedWorld(Simulator):
    """An episode begins as a real one did, and goes on as one member of the ensemble predicts.

    Attributes:
        observations: Those of the agent inside the model.
        actions: The real world's.
        history_steps: The real task's.
        replayed: This many steps show what the real episode did, and are not predicted.
        window: The steps of an episode that the network is fitted to at a time.
        width: Of its hidden layers.
        ends: Episodes can end.
        declared: The scales that the real world declares, if any, so that both are scored alike.
    """

    observations: Observations
    actions: Actions
    history_steps: int
    replayed: int
    window: int
    width: int
    ends: bool
    declared: tuple[ArrayLike, ArrayLike] | None
    name = "the learned model"

    @property
    def abilities(self) -> Abilities:  # type: ignore[override]
        return Abilities(scales=self.declared, endless=not self.ends)

    def blank_scales(self) -> Scales:
        parts = self.observations.parts
        tables = (16, 4) if any(part.integer for part in parts) else (3, 2)
        return Scales.blank(sum(math.prod(part.shape) for part in parts), *tables)

    def network(self) -> Dynamics:
        products = self.observations.size * self.actions.size
        lags = min(self.history_steps + 1, MOST_PRODUCTS // products)
        return Dynamics(Prediction.size(self.blank_scales()), self.width, lags, self.window)

    def blank_memory(self) -> Memory:
        return self.network().blank(self.observations.size)

    def first_weights(self, key: Key) -> Params:
        blank = jnp.zeros(self.observations.size), jnp.zeros(self.actions.size), jnp.int32(0)
        return self.network().init(key, self.blank_memory(), *blank)

    def inputs(self, scales: Scales, vector: jax.Array) -> jax.Array:
        """Returns a vector as the network reads it: ids are one-hot, and far values are shrunk."""
        parts = self.observations.parts
        ids = np.repeat([bool(x.categories) for x in parts], [math.prod(x.shape) for x in parts])
        shrunk = jnp.arcsinh(2 * (vector - scales.centre) / scales.spread)
        unrounded = Observations(tuple(dataclasses.replace(x, integer=False) for x in parts))
        named = latent.observation_of(jnp.where(ids, jnp.round(vector), shrunk), unrounded, {})
        return self.observations.flatten(named)

    def reset(self, key: Key, params: WorldParams) -> tuple[Observation, ModelState]:
        members = len(jax.tree.leaves(params.model.weights)[0])
        start, member = jax.random.randint(key, (2,), 0, jnp.array([params.starts.used, members]))
        vector = jnp.asarray(params.starts.vectors)[start, 0]
        state = ModelState(vector, self.blank_memory(), jnp.int32(0), start, member)
        return latent.observation_of(vector, self.observations, params.model.axes), state

    def step(
        self, key: Key, state: ModelState, action: jax.Array, params: WorldParams
    ) -> tuple[Observation, ModelState, jax.Array]:
        (weights, scales, axes), starts = params.model, jax.tree.map(jnp.asarray, params.starts)
        seen, time = self.inputs(scales, state.vector), starts.times[state.start] + state.steps
        inputs = state.memory, seen, self.actions.to_features(action), time
        if (members := len(jax.tree.leaves(weights)[0])) == 1:
            memory, outputs = self.network().apply(member_of(weights, 0), *inputs)
        else:  # Running every member is faster than fetching one's weights for each episode.
            each = [self.network().apply(member_of(weights, x), *inputs) for x in range(members)]
            memory, outputs = jax.tree.map(partial(jax.lax.select_n, state.member), *each)
        vector, ends = Prediction.of(outputs, state.vector, scales).sample(key)
        if params.support is not None:
            # A skill that leaves the data ends at a random place, which says nothing of z.
            held = params.support.holds(vector)
            vector = jnp.where(held, vector, params.support.sample(jax.random.fold_in(key, 1)))
            ends |= ~held
        if replayed := self.replayed:
            real = starts.vectors[state.start, jnp.minimum(state.steps + 1, replayed)]
            vector = jnp.where(state.steps < replayed, real, vector)
            ends &= state.steps >= replayed
        state = state._replace(vector=vector, memory=memory, steps=state.steps + 1)
        return latent.observation_of(vector, self.observations, axes), state, ends

    def action_space(self, params: WorldParams) -> Space:
        actions = self.actions
        if actions.discrete:
            return gymnasium.spaces.Discrete(actions.size)
        kind = np.int32 if actions.integer else np.float32
        low, high = (np.array(x, kind).reshape(actions.shape) for x in (actions.low, actions.high))
        return gymnasium.spaces.Box(low, high, dtype=kind)  # type: ignore[arg-type]


class InModel(Method):
    """Takes each iteration of `method` in one member, so an ensemble costs no more than one."""

    method: Method

    def init(self, key: Key, task: Task, agent: Agent) -> LearnerState:
        return self.method.init(key, task, agent)

    def step(
        self, key: Key, task: Task, agent: Agent, learner: LearnerState, schedule: Schedule
    ) -> tuple[Agent, LearnerState, Metrics]:
        keys, model = jax.random.split(key), task.params.model
        member = jax.random.randint(keys[0], (1,), 0, len(jax.tree.leaves(model.weights)[0]))
        model = model._replace(weights=member_of(model.weights, member))
        task = task.replace(params=task.params._replace(model=model))
        return self.method.step(keys[1], task, agent, learner, schedule)


def member_of(weights: Params, index: int | jax.Array) -> Params:
    return jax.tree.map(lambda x: x[index], weights)
