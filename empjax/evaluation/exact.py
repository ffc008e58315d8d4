"""Exact empowerment of discrete worlds: the capacity of the channel from actions to outcomes."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..envs import checks, registry
from ..envs.task import Task
from ..errors import EmpjaxError
from ..types import Environment, EnvParams, Key, Observation, PyTree, WorldState
from .capacity import held_out_bound

MOST_ROLLOUTS, MOST_VALUES = 2**25, 2**28
AGREEING = 2**15  # The fewest rollouts that must agree before a world counts as deterministic.
SAMPLES, CHUNK = 256, 2**12

Outcome = Callable[[Observation], PyTree]


def exact_empowerment(
    env: Environment,
    state: WorldState,
    steps: int,
    env_params: EnvParams | None = None,
    key: Key | None = None,
    *,
    outcome: Outcome | None = None,
) -> float:
    """Returns the nats that `steps` actions from `state` can put into the last observation.

    Every sequence of actions is tried. In a deterministic world the result is exact: the log of
    the number of outcomes. In a stochastic one it is a lower bound, up to sampling error: a
    sequence cannot react as a skill can, and the channel is fitted on half of the samples and
    scored on the rest.

    Args:
        env: A gymnax environment with Discrete actions.
        state: Its state, from `reset` or `step`.
        steps: The length of a sequence.
        env_params: Its parameters; by default, `env.default_params`.
        key: For a stochastic world.
        outcome: Maps an observation to the part of it that counts. By default, all of it does.
    """
    if not isinstance(steps, int | np.integer) or steps < 1:
        raise EmpjaxError(f"steps must be a whole number from 1, not {steps!r}.")
    task = registry.make_task(env, env_params).replace(skill_steps=int(steps))
    checks.require_copies(task, "exact_empowerment")
    if not (actions := task.actions()).discrete:
        raise EmpjaxError(
            "Exact empowerment needs Discrete actions. For a Box, train an agent and call "
            "empjax.empowerment."
        )
    sequences, key = actions.size ** int(steps), jax.random.key(0) if key is None else key

    def sample(samples: int, why: str = "") -> np.ndarray:
        """Returns (sequences, samples) labels of outcomes."""
        if sequences * samples > MOST_ROLLOUTS:
            raise EmpjaxError(
                f"{actions.size}^{steps} sequences{why} need more than {MOST_ROLLOUTS:,} rollouts. "
                "Take fewer steps, or train an agent and call empjax.empowerment."
            )
        rollouts = _Rollouts(key, task, state, samples, actions.size)
        with checks.tracing(f"{task.name}.step, from this state,"):
            return _labels(rollouts, sequences * samples, outcome).reshape(sequences, samples)

    found = sample(max(2, AGREEING // sequences))
    if (found == found[:, :1]).all():
        return float(np.log(found.max() + 1))
    return held_out_bound(sample(max(SAMPLES, 8 * AGREEING // sequences), " of a stochastic world"))


class _Rollouts(NamedTuple):
    """Rollout number i plays sequence i // `samples`, whose digits in `base` are actions."""

    key: Key
    task: Task
    state: WorldState
    samples: int
    base: int


def _labels(rollouts: _Rollouts, total: int, outcome: Outcome | None) -> np.ndarray:
    """Numbers the outcomes of `total` rollouts. Those that differ only by rounding are one."""

    def run(part: str, indices: np.ndarray) -> np.ndarray:
        chunks = np.resize(indices, (-(-len(indices) // CHUNK), CHUNK))
        return np.concatenate([_roll_out(rollouts, x, outcome)[part] for x in chunks])[
            : len(indices)
        ]

    # A hash stands for an outcome of any size. Only one rollout of each is then kept in full.
    hashes = run("hash", np.arange(total, dtype=np.int32)).view(np.uint64).ravel()
    _, examples, labels = np.unique(hashes, return_index=True, return_inverse=True)
    examples = examples.astype(np.int32)
    if len(examples) * run("reals", examples[:1]).shape[1] > MOST_VALUES:
        raise EmpjaxError(
            f"There are {len(examples):,} outcomes, too many to compare at this size. Take fewer "
            "steps, or give outcome= to keep only the part of an observation that counts."
        )
    reals, integers = run("reals", examples), run("integers", examples).view(np.uint64).ravel()
    held = (x for x in map(np.asarray, _plain_leaves(rollouts.state)) if x.dtype.kind == "f")
    largest = max(np.abs(x[np.isfinite(x)]).max(initial=0) for x in (reals, *held))
    merged = np.unique(integers, return_inverse=True)[1]
    for column in reals.T:
        cells = _cells(column, rollouts.task.skill_steps, float(largest))
        merged = np.unique(merged * (cells.max() + 1) + cells, return_inverse=True)[1]
    return merged[labels]


def _cells(values: np.ndarray, steps: int, largest: float) -> np.ndarray:
    """Numbers `values`, giving one number to those that `steps` roundings could have parted."""
    distinct, places = np.unique(values, return_inverse=True)
    if (distinct == np.round(distinct)).all():  # Sums of integers are not rounded.
        return places
    error, size = 2 * steps * np.finfo(values.dtype).eps, np.abs(distinct).max()
    # An entry may be computed from larger numbers than itself, such as cos(π / 2) from π / 2.
    inherited = error * largest
    tolerance = max(error * size, min(inherited, 1e-4 * np.ptp(distinct)))
    if size <= min(inherited, error):
        return np.zeros_like(places)
    starts = np.append(True, np.diff(distinct) > tolerance)
    # Values that are dense but truly different must not merge into one, neighbour by neighbour.
    across = (distinct - distinct[starts][starts.cumsum() - 1]) // (4 * tolerance)
    return ((starts | np.append(True, np.diff(across) != 0)).cumsum() - 1)[places]


@functools.partial(jax.jit, static_argnums=2)
def _roll_out(rollouts: _Rollouts, indices: jax.Array, outcome: Outcome | None) -> PyTree:
    """Returns each outcome's real entries, a hash of its "integers", and a hash of both."""
    key, task, state, samples, base = rollouts

    def one(index: jax.Array) -> PyTree:
        actions = index // samples // base ** jnp.arange(task.skill_steps) % base
        keys = jax.random.split(jax.random.fold_in(key, index), task.skill_steps)
        end, _ = jax.lax.scan(
            lambda state, x: (task.step(x[0], state, x[1]), None),
            task.resume(state),
            (keys, actions),
        )
        last = outcome(end.observation) if outcome else end.observation
        leaves = [jnp.ravel(jnp.asarray(x)) for x in jax.tree.leaves(last)]
        real = [jnp.issubdtype(x.dtype, jnp.floating) for x in leaves]
        reals = [x.astype(jnp.float32) for x, is_real in zip(leaves, real, strict=True) if is_real]
        rest = [
            x.astype(jnp.uint32) for x, is_real in zip(leaves, real, strict=True) if not is_real
        ]
        values = jnp.concatenate([jnp.zeros(1, jnp.float32), *reals])
        words = jnp.concatenate([end.failed[None].astype(jnp.uint32), *rest])
        both = jnp.concatenate([words, values.view(jnp.uint32)])
        return {"reals": values, "integers": _hash(words), "hash": _hash(both)}

    return jax.vmap(one)(indices)


def _hash(words: jax.Array) -> jax.Array:
    salts = jax.random.split(jax.random.key(0, impl="threefry2x32"), len(words))
    return jax.random.key_data(jax.vmap(jax.random.fold_in)(salts, words)).sum(0, dtype=jnp.uint32)


def _plain_leaves(tree: PyTree) -> list[PyTree]:
    """Returns the leaves that NumPy can hold, which random keys are not."""
    leaves = map(jnp.asarray, jax.tree.leaves(tree))
    return [x for x in leaves if not jnp.issubdtype(x.dtype, jax.dtypes.prng_key)]
