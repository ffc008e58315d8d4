"""`Episodes`: what happened in whole episodes, as arrays."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ..types import Key, Observation, PyTree
from .actions import Actions
from .task import Task, TaskState


class Episodes(NamedTuple):
    """Episodes of T steps, history included. They hold nothing of the simulator's state.

    The shapes below are for one episode, and `vmap` adds a leading axis to each array. Under
    `jit`, a field that nobody reads is never computed.

    Attributes:
        first: The observation after the reset.
        actions: (T, …).
        observations: (T, …), the one after each action. Past the end, the last one repeats.
        last: The last observation.
        live: (T,), whether the episode was still going before each step. Padding is not live.
        failed: The simulator gave a NaN or an infinity.
        skill: z. This field and those down to `hidden` are None if no agent played.
        raw_actions: (skill steps, action size), with their noise.
        context: The agent's features when the skill started, which are c0.
        features: (T + 1, F), its features from the reset on.
        bodies: (skill steps + 1, bodies, 2), if the world has a `position`.
        hidden: The true quantities when the skill started, if the world has `hidden`.
        padding: If the history's length varies, the number of steps at the start that were not
            taken. They repeat the first observation.
    """

    first: Observation
    actions: jax.Array
    observations: Observation
    last: Observation
    live: jax.Array
    failed: jax.Array
    skill: jax.Array | None = None
    raw_actions: jax.Array | None = None
    context: jax.Array | None = None
    features: jax.Array | None = None
    bodies: jax.Array | None = None
    hidden: dict[str, jax.Array] | None = None
    padding: jax.Array | None = None

    def from_reset(self) -> Observation:
        """Returns all T + 1 observations of one episode."""
        return prepend(self.first, self.observations)


def prepend(first: PyTree, rest: PyTree) -> PyTree:
    """Returns the stacked steps in `rest`, with `first` before them."""
    return jax.tree.map(lambda x, y: jnp.concatenate([x[None], y]), first, rest)


def play_plan(
    reset_key: Key, noise_key: Key, task: Task, actions: Actions, plan: jax.Array
) -> Episodes:
    """Plays one episode with no agent: the task's history, and then the actions in `plan`."""

    def step(state: TaskState, inputs: tuple[Key, jax.Array]) -> tuple[TaskState, tuple]:
        key, time = inputs
        watching = task.history_action(jax.random.fold_in(key, 1), state.observation, actions)
        action = jnp.where(time < 0, watching, plan[jnp.maximum(time, 0)])
        after, live = task.padded_step(key, state, action, time + task.history_steps, padding)
        return after, (action, after.observation, live)

    padding = task.draw_padding(jax.random.fold_in(reset_key, 1))
    start, times = task.start(reset_key), jnp.arange(-task.history_steps, len(plan))
    inputs = jax.random.split(noise_key, len(times)), times
    end, (taken, observations, live) = jax.lax.scan(step, start, inputs)
    return Episodes(
        start.observation, taken, observations, end.observation, live, end.failed, padding=padding
    )
