"""`Task`: all that the rest of the library knows of a world."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import chex
import jax
import jax.numpy as jnp
import optax
from flax import struct

from ..devices import parallel
from ..types import ArrayLike, EnvParams, Key, Observation, Space, WorldState
from .actions import Actions
from .observations import Observations

HistoryFunction = Callable[[Key, Observation], ArrayLike]


class Region(NamedTuple):
    """A rectangle in a picture of a world: free floor, or a goal.

    A grid world may give many at once, with a row of `low` and `high` for each.
    """

    low: ArrayLike
    high: ArrayLike
    goal: bool = False


class Goal(NamedTuple):
    """A place to go to, and the observation that the agent would get there."""

    observation: Observation
    position: jax.Array


class GoalSource(Protocol):
    """A world that can draw goals for an agent whose episode is in `state`."""

    def goal_anywhere(self, key: Key, state: WorldState, params: EnvParams) -> Goal:
        """Returns a goal that is uniform over the floor."""

    def goal_in_reach(self, key: Key, state: WorldState, params: EnvParams) -> Goal:
        """Returns a goal that is uniform over the places where one skill can end."""


@dataclasses.dataclass(frozen=True)
class Abilities:
    """What a world may offer besides its dynamics. Each is None if the world does not.

    Attributes:
        position: The agent's place in the plane, (2,), or that of several bodies, (bodies, 2),
            with the agent first. Pictures and goals use it.
        hidden: The true quantities that the representation is probed for, by name.
        regions: What a picture shows beneath the agent.
        goals: Draws goals. Without it, they are the places where random actions end.
        ceiling: The most nats that any agent can score.
        published: The score that a paper reports.
        lengths: The steps of the history and of a skill, given the parameters.
        scales: The centre and the scale of an observation. A world that declares them is not
            measured, and its outcome is its whole observation with no added noise.
        endless: No episode ever ends or holds a NaN, so steps need not be checked for that.
        renderer: Returns an `adapters.base.Renderer`, which gives the frame of a state.
        host_batch: The world runs on the host, this many episodes at a time for each device. Its
            steps are then costly, and its state cannot be copied.
    """

    position: Callable[[WorldState], ArrayLike] | None = None
    hidden: Callable[[WorldState, Observation], dict[str, ArrayLike]] | None = None
    regions: Callable[[WorldState], list[Region]] | None = None
    goals: GoalSource | None = None
    ceiling: float | None = None
    published: float | None = None
    lengths: Callable[[EnvParams], tuple[int, int]] | None = None
    scales: tuple[ArrayLike, ArrayLike] | None = None
    endless: bool = False
    renderer: Callable[[], Any] | None = None
    host_batch: int | None = None


class Simulator(abc.ABC):
    """A world's dynamics for one episode, with no automatic reset. `adapters/` builds these.

    A simulator is a static argument of compiled programs. Two that compare equal share them.

    >>> import gymnasium
    >>> class Line(Simulator):
    ...     name = "Line"
    ...     def reset(self, key, params):
    ...         return jnp.zeros(1), jnp.zeros(1)
    ...     def step(self, key, state, action, params):
    ...         return state + action, state + action, False
    ...     def action_space(self, params):
    ...         return gymnasium.spaces.Box(-1, 1, (1,))
    >>> task, key = Task(Line(), None, history_steps=0, skill_steps=4), jax.random.key(0)
    >>> task.step(key, task.start(key), jnp.ones(1)).observation.tolist()
    [1.0]
    """

    name: str
    abilities = Abilities()

    @abc.abstractmethod
    def reset(self, key: Key, params: EnvParams) -> tuple[Observation, WorldState]:
        """Starts an episode."""

    @abc.abstractmethod
    def step(
        self, key: Key, state: WorldState, action: jax.Array, params: EnvParams
    ) -> tuple[Observation, WorldState, ArrayLike]:
        """Returns the observation, the state, and whether the episode has ended."""

    @abc.abstractmethod
    def action_space(self, params: EnvParams) -> Space:
        """Returns a Box or a Discrete space."""

    def observation_space(self, params: EnvParams) -> Space | None:
        """Returns the declared space, if any. It only tells categories from other integers."""
        return None

    def check(self, params: EnvParams) -> None:
        """Raises an `EmpjaxError` for a fault that shows only when the world runs."""
        return None

    def running(self) -> contextlib.AbstractContextManager[None]:
        """Wraps a program that steps the world, and the wait for it. Raises what the world did."""
        return contextlib.nullcontext()

    def close(self) -> None:
        """Frees any processes. They start again if the world is used again."""
        return None


class TaskState(NamedTuple):
    """An episode so far. Once it is `done`, further steps change nothing.

    Attributes:
        world: The simulator's own state.
        observation: The latest observation. After the end, it is the episode's real last one.
        done: The episode has ended.
        failed: It ended because the simulator gave a NaN or an infinity. `observation` is then
            the last finite one, so that nothing computed from it holds a NaN.
    """

    world: WorldState
    observation: Observation
    done: jax.Array
    failed: jax.Array


@jax.custom_batching.custom_vmap
def _first_of_batch(value: jax.Array) -> jax.Array:
    """Under `vmap`, gives the whole batch its first item's value."""
    return value


@_first_of_batch.def_vmap
def _(size: int, batched: list[bool], values: jax.Array) -> tuple[jax.Array, bool]:
    return _first_of_batch(values[0]), False


class Task(struct.PyTreeNode):
    """A simulator, its parameters and the protocol of an episode.

    A task is a pytree, and methods get it as a traced argument. So new values of the parameters
    need no new compilation.

    Attributes:
        simulator: The dynamics.
        params: Their parameters.
        history_steps: The steps between the reset and the start of the skill, or the most of them.
        skill_steps: The steps of a skill.
        history: The history's actions: "zero", "random", the agent's own "skills", or a function
            of a key and an observation.
        checked: A NaN or an infinity ends an episode. Only a search for its source turns this off.
        fewest_history_steps: If given, each episode draws its history's length from here to
            `history_steps`. Arrays keep the longest length, with padding before a shorter history.
    """

    simulator: Simulator = struct.field(pytree_node=False)
    params: EnvParams
    history_steps: int = struct.field(pytree_node=False)
    skill_steps: int = struct.field(pytree_node=False)
    history: str | HistoryFunction = struct.field(pytree_node=False, default="zero")
    checked: bool = struct.field(pytree_node=False, default=True)
    fewest_history_steps: int | None = struct.field(pytree_node=False, default=None)

    @property
    def name(self) -> str:
        return self.simulator.name

    @property
    def abilities(self) -> Abilities:
        return self.simulator.abilities

    @property
    def episode_steps(self) -> int:
        return self.history_steps + self.skill_steps

    def start(self, key: Key) -> TaskState:
        """Resets the world. This is the only reset of an episode."""
        observation, world = self.simulator.reset(key, self.params)
        if self.abilities.endless:
            return self.resume(world, observation)
        failed = self._fails(observation)
        observation = optax.tree.where(failed, optax.tree.zeros_like(observation), observation)
        return TaskState(world, observation, failed, failed)

    def resume(self, world: WorldState, observation: Observation | None = None) -> TaskState:
        """Returns an episode that goes on from the simulator's state `world`."""
        if observation is None:
            observation = optax.tree.zeros_like(self.example_observation())
        return TaskState(world, observation, jnp.array(False), jnp.array(False))

    def step(self, key: Key, state: TaskState, action: ArrayLike) -> TaskState:
        """Takes one step, unless the episode has ended."""
        chex.assert_shape((state.done, state.failed), ())
        observation, world, done = self.simulator.step(key, state.world, action, self.params)
        if self.abilities.endless:
            return state._replace(world=world, observation=observation)
        failed = ~state.done & self._fails(observation)
        world, observation = optax.tree.where(state.done | failed, state[:2], (world, observation))
        return TaskState(world, observation, state.done | failed | done, state.failed | failed)

    def draw_padding(self, key: Key) -> jax.Array | None:
        """Returns how many steps a history is short of the longest, or None if all are as long."""
        if self.fewest_history_steps is None or self.fewest_history_steps >= self.history_steps:
            return None
        padding = jax.random.randint(key, (), 0, self.history_steps - self.fewest_history_steps + 1)
        # The host steps all the episodes of a batch or none, so they share one length.
        return _first_of_batch(padding) if self.abilities.host_batch else padding

    def padded_step(
        self, key: Key, state: TaskState, action: ArrayLike, time: jax.Array, padding: ArrayLike
    ) -> tuple[TaskState, jax.Array]:
        """Takes step number `time`, unless it is padding. Also returns whether it was live."""
        if padding is None:
            return self.step(key, state, action), ~state.done
        taken = time >= padding
        if self.abilities.host_batch:  # There a step cannot be taken and then thrown away.
            after = jax.lax.cond(taken, lambda: self.step(key, state, action), lambda: state)
        else:
            after = optax.tree.where(taken, self.step(key, state, action), state)
        return after, taken & ~state.done

    def history_action(self, key: Key, observation: Observation, actions: Actions) -> jax.Array:
        """Returns a history step's action. Without an agent, random ones stand in for skills."""
        if callable(self.history):
            return jnp.asarray(self.history(key, observation), actions.zero().dtype)
        return actions.zero() if self.history == "zero" else actions.sample(key)

    def chunk(self, usual: int) -> int:
        """Returns the `chunk` for a `sharded_map` that plays episodes."""
        if not (batch := self.abilities.host_batch):
            return usual
        return min(usual, batch if parallel.on_cpu() else -(-batch // parallel.ACCELERATOR_CHUNKS))

    def actions(self) -> Actions:
        """Describes the action space."""
        return Actions.of(self.simulator.action_space(self.params))

    def observations(self, images: bool = True) -> Observations:
        """Describes the observations. With `images`, arrays that look like images are such."""
        declared = self.simulator.observation_space(self.params)
        return Observations.of(self.example_observation(), declared, images)

    def example_observation(self) -> Observation:
        """Returns the shapes and types of an observation."""
        return jax.eval_shape(self.simulator.reset, jax.random.key(0), self.params)[0]

    def _fails(self, observation: Observation) -> jax.Array:
        finite = jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(observation)])
        return ~finite.all() & self.checked

    # The calls below read the true state. They serve pictures, probes and goals, never learning.

    def bodies(self, state: TaskState) -> jax.Array:
        """Returns the positions of the agent and of any objects, (bodies, 2)."""
        assert self.abilities.position
        places = jnp.atleast_2d(jnp.asarray(self.abilities.position(state.world), float))
        chex.assert_shape(places, (None, {1, 2}))
        return jnp.pad(places, ((0, 0), (0, 2 - places.shape[1])))

    def position(self, state: TaskState) -> jax.Array:
        """Returns the agent's position, (2,)."""
        return self.bodies(state)[0]

    def hidden(self, state: TaskState) -> dict[str, jax.Array]:
        """Returns each hidden quantity as a vector."""
        assert self.abilities.hidden
        found = self.abilities.hidden(state.world, state.observation)
        return {name: jnp.asarray(x, float).ravel() for name, x in found.items()}

    def regions(self, state: TaskState) -> list[Region]:
        """Returns the rectangles beneath the agent in a picture, if the world has any."""
        return self.abilities.regions(state.world) if self.abilities.regions else []

    def goal(self, key: Key, state: TaskState, actions: Actions, in_reach: bool) -> Goal:
        """Draws a goal anywhere or, with `in_reach`, where one skill from `state` can end."""
        if source := self.abilities.goals:
            draw = source.goal_in_reach if in_reach else source.goal_anywhere
            return draw(key, state.world, self.params)

        def step(state: TaskState, inputs: tuple[Key, jax.Array]) -> tuple[TaskState, None]:
            return self.step(inputs[0], state, inputs[1]), None

        # A random action is held for a part of the way, and another for the rest.
        steps = self.skill_steps * (1 if in_reach else 2)
        keys = jax.random.split(key, steps + 3)
        later = jnp.arange(steps) >= jax.random.randint(keys[0], (), 0, steps)
        plan = jax.vmap(actions.sample)(keys[1:3])[later.astype(int)]
        end, _ = jax.lax.scan(step, state, (keys[3:], plan))
        return Goal(end.observation, self.position(end))
