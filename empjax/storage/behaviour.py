"""A record of what a world does on a few fixed episodes.

Hashes of source code miss some edits, such as one to an array in another module. This record finds
them, and it allows for the different rounding of another machine.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from ..devices import parallel
from ..envs.actions import Actions
from ..envs.episodes import play_plan
from ..envs.observations import Observations
from ..envs.task import Task
from ..types import Key

EPISODES, STEPS, COLUMNS = 8, 24, 16
OF_SPREAD, OF_VALUE = 1e-4, 1e-5  # The rounding that is allowed.
GROWTH = 30  # A chaotic world multiplies rounding errors by up to this at each step.

Trace = list[list[list[float]]]  # By episode, step and column.
Behaviour = dict[str, Trace]  # By "training" and "evaluation".


def record(tasks: dict[str, Task]) -> Behaviour:
    """Returns the observations of some random episodes, for each task that repeats them."""
    found = {name: (_trace(task), _trace(task)) for name, task in tasks.items()}
    return {name: first for name, (first, second) in found.items() if alike(first, second)}


def _trace(task: Task) -> Trace:
    """Plays the episodes. A long observation is summed into `COLUMNS` numbers."""
    task = task.replace(history_steps=0, history="zero")
    with task.simulator.running():
        found = jax.device_get(_program()(task, task.actions(), task.observations(images=False)))
    return [[[float(f"{x:.8g}") for x in row] for row in episode] for episode in found.tolist()]


def alike(stored: Trace, found: Trace) -> bool:
    """Returns whether two records differ only by rounding.

    >>> first = [[[0.0], [1.0]]] * 2
    >>> alike(first, [[[0.0], [1.000001]]] * 2), alike(first, [[[0.0], [1.01]]] * 2)
    (True, False)
    """
    old, new = np.array(stored), np.array(found)
    if old.shape != new.shape:
        return False
    allowed = OF_SPREAD * old.std((0, 1), keepdims=True) + OF_VALUE * np.abs(old) + 1e-30
    errors = (np.abs(new - old) / allowed).max(2)
    # Rounding errors grow by degrees, while an edit shows at once.
    before = np.maximum.accumulate(np.pad(errors, ((0, 0), (1, 0)))[:, :-1], 1)
    # Rounding can also tip one episode over a threshold, after which it goes another way.
    return bool((errors > 1 + GROWTH * before).any(1).sum() <= 1)


@functools.cache
def _program() -> parallel.Program:
    return parallel.jit_locally(_play, static_argnums=(1, 2))


def _play(task: Task, actions: Actions, observations: Observations) -> jax.Array:
    def episode(key: Key) -> jax.Array:
        keys = jax.random.split(key, 2 + STEPS // 3)
        plan = jnp.repeat(jax.vmap(actions.sample)(keys[2:]), 3, 0)
        played = play_plan(keys[0], keys[1], task, actions, plan)
        values = jax.vmap(observations.flatten)(played.from_reset())
        columns = min(COLUMNS, observations.size)
        values = jnp.pad(values, ((0, 0), (0, -observations.size % columns)))
        return values.reshape(len(values), -1, columns).sum(1)

    keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), EPISODES)
    return jax.vmap(episode)(keys)
