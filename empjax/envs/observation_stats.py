"""Measuring a user's world once, under random actions: its scales, and what is an outcome."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from ..devices import parallel
from ..errors import EmpjaxError, unknown
from . import checks
from .actions import Actions
from .observations import Observations
from .task import Task

EPISODES, MOST_VALUES = 4096, 2**22
PALETTE = 64  # So few actions recur in many states, which shows an entry that only echoes them.
ECHO_LAGS = 4
RESOLUTION = 0.005
log = logging.getLogger("empjax")


class Survey(NamedTuple):
    """`statistics` go to the agent, by flat entry. `report` goes to the result, by name."""

    statistics: dict[str, np.ndarray]
    report: dict[str, Any]


class _Episodes(NamedTuple):
    values: Any  # (episodes, 1 + steps, entries), from the reset on.
    choices: Any  # (episodes, steps after the history): each action's index in the palette.
    live: Any  # (episodes, steps): the episode had not ended before this step.
    stale: Any  # The final observation in a step's info was not that step's observation.


def survey(
    tasks: Sequence[Task],
    actions: Actions,
    observations: Observations,
    outcome: Sequence[str] | None = None,
    resolution: Sequence[float] | None = None,
) -> Survey:
    """Measures `tasks` together. The last two arguments are the `world` settings of those names."""
    names, history, steps = observations.names(), tasks[0].history_steps, tasks[0].skill_steps
    unique = list(dict.fromkeys(names.tolist()))
    chosen = None if outcome is None else [_select(item, unique) for item in outcome]
    data = jax.tree.map(
        lambda *x: np.concatenate(x), *(_play(task, actions, observations) for task in tasks)
    )
    _check(data, names, history, type(tasks[0].env).__name__)
    if not data.live[:, history + steps - 1].any():
        log.warning(
            "Every episode ends by step %d, before the skill does. Is max_steps_in_episode right?",
            data.live.sum(1).max(),
        )
    seen, ends = data.values[:, : 1 + history + steps], data.values[:, 1 + history :]
    constant, echo = np.ptp(ends[:, :steps], axis=(0, 1)) == 0, _echoes(data, history)

    pixels = {name for part in observations.images for name in part.names()}
    centre, scale, noise, kept = np.zeros((4, len(names)), np.float32)
    report: dict[str, Any] = {"resolution": {}, "left_out": {}}
    given = _resolutions(resolution, chosen, unique)
    for name in unique:
        at = np.flatnonzero(names == name)
        centre[at], scale[at] = _range(seen[..., at], name in pixels)
        if chosen is not None:
            reason = None if any(name in group for group in chosen) else "not chosen"
        elif constant[at].all():
            reason = "constant"
        else:
            reason = "echoes an action" if (echo | constant)[at].all() else None
        if reason:
            report["left_out"][name] = reason
            continue
        spread = ends[:, :steps, at].std(dtype=float) or float(scale[at[0]])
        kept[at], noise[at] = 1, given.get(name, RESOLUTION * spread)
        report["resolution"][name] = float(f"{noise[at[0]]:.4g}")
    _tell(report)
    return Survey({"centre": centre, "scale": scale, "resolution": noise, "outcome": kept}, report)


def _play(task: Task, actions: Actions, observations: Observations) -> _Episodes:
    """Runs the history, and then actions that are held, as a skill's are, for random times."""
    steps = task.history_steps + max(task.skill_steps, ECHO_LAGS + 2)
    episodes = int(np.clip(MOST_VALUES // (steps * observations.size), 64, EPISODES))

    def episode(task: Task, palette: jax.Array, key: jax.Array) -> _Episodes:
        keys = jax.random.split(key, steps + 3)
        draws = jax.random.uniform(keys[0], (2, steps))
        changes = (draws[0] < jax.random.uniform(keys[1]) ** 3) * jnp.arange(steps)
        choices = (draws[1] * PALETTE).astype(int)[jax.lax.cummax(changes)]

        def step(carry: Any, inputs: Any) -> Any:
            (state, observation), (key, time, choice) = carry, inputs
            watching = task.history_action(jax.random.fold_in(key, 1), observation, actions)
            action = jnp.where(time < task.history_steps, watching, palette[choice])
            shown, *_, info = task.env.step(key, state.world, task.allowed(action), task.params)
            shown, final = map(observations.flatten, (shown, info["final_observation"]))
            after, observation, done = task.step(key, state, action)
            stale = ~done & (jnp.abs(shown - final).max() > 1e-5 * jnp.abs(shown).max())
            return (after, observation), (observations.flatten(observation), ~state.done, stale)

        start, inputs = task.reset(keys[2]), (keys[3:], jnp.arange(steps), choices)
        _, (values, live, stale) = jax.lax.scan(step, start, inputs)
        values = jnp.vstack([observations.flatten(start[1]), values])
        return _Episodes(values, choices[task.history_steps :], live, stale)

    def play(key: jax.Array, task: Task) -> _Episodes:
        keys = jax.random.split(key, PALETTE + episodes)
        palette = jax.vmap(actions.sample)(keys[:PALETTE])
        return parallel.sharded_map(lambda key: episode(task, palette, key), keys[PALETTE:], 256)

    with checks.tracing(type(task.env).__name__):
        return jax.device_get(parallel.jit(play, once=True)(jax.random.key(0), task))


def _check(data: _Episodes, names: np.ndarray, history: int, world: str) -> None:
    bad = ~np.isfinite(data.values).all(0)
    if bad.any():
        time, entry = np.argwhere(bad)[0]
        raise EmpjaxError(
            f"{world} returns NaN or infinity under random actions: observation entry "
            f"{names[entry]}, {f'at step {time}' if time else 'at the reset'}. Guard the "
            "divisions, roots and logarithms behind it, or narrow the action space."
        )
    if data.stale.any() and not data.live.all():
        raise checks.stale_final_observation(world)
    if not data.live[:, history].any():
        raise EmpjaxError(
            f"Every episode of {world} ends within the history's {history} steps, so no skill "
            "would start. Lower world.history_steps, or raise max_steps_in_episode."
        )


def _range(values: np.ndarray, pixels: bool) -> tuple[float, float]:
    """Returns a centre and a scale that bring `values` to about [−1, 1].

    The median is the centre because a cue is mostly at rest, and a memory holds best when rest is
    0. The scale is the far end, not the s.d., because skills reach further than random actions.
    """
    values = values.ravel()
    centre = (float(values.min()) + float(values.max())) / 2 if pixels else np.median(values)
    distances = np.abs(values[values != centre] - centre)
    if not distances.size:
        return float(centre), max(abs(float(centre)), 1.0)
    return float(centre), float(np.quantile(distances, 0.999))


def _echoes(data: _Episodes, history: int) -> np.ndarray:
    """Returns, for each entry, whether one recent action decides it in every state."""
    found = np.zeros(data.values.shape[-1], bool)
    for lag in range(ECHO_LAGS):
        live = data.live[:, history + lag :]
        values = data.values[:, 1 + history + lag :][live]
        choices = data.choices[:, : live.shape[1]][live]
        if len(choices) > 4 * len(set(choices)):
            by_action = np.zeros((PALETTE, len(found)), np.float32)
            by_action[choices] = values
            found |= np.abs(values - by_action[choices]).max(0) < 1e-5 * np.ptp(values, axis=0)
    return found


def _select(item: str, names: list[str]) -> list[str]:
    found = [name for name in names if name == item or name.startswith(f"{item}.")]
    if not found:
        raise unknown("entry in world.outcome:", item, names)
    return found


def _resolutions(
    resolution: Sequence[float] | None, chosen: list[list[str]] | None, names: list[str]
) -> dict[str, float]:
    groups = [[name] for name in names] if chosen is None else chosen
    if resolution is None:
        return {}
    if len(resolution) not in (1, len(groups)):
        raise EmpjaxError(
            f"world.resolution has {len(resolution)} values. Give one, or {len(groups)}: one for "
            f"each {'entry of an observation' if chosen is None else 'item of world.outcome'}."
        )
    values = np.broadcast_to(resolution, len(groups))
    return {name: value for group, value in zip(groups, values, strict=True) for name in group}


def _tell(report: dict[str, Any]) -> None:
    for reason in ("constant", "echoes an action"):
        if names := [name for name, why in report["left_out"].items() if why == reason]:
            listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
            log.warning("Observation entries left out of the outcome (%s): %s.", reason, listed)
    if not report["resolution"]:
        log.warning("No entry is left, so the score will be 0. world.outcome can name some.")
