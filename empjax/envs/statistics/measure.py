"""From pairs of random episodes to the statistics that an agent keeps."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import EmpjaxError, unknown
from ...types import Json
from ..actions import Actions
from ..observations import Observations
from ..task import Task
from . import components, dimensions, robust, start
from .echoes import find_echoes
from .pairs import Pairs, Player

RESOLUTION = 0.005  # Of the spread that actions give an entry.
REASONS = ("", "not chosen", "constant", "echoes an action")
DRIFT = 8  # An entry drifts if its median moves this many times further than actions move it.
FEW_BYSTANDERS = 8  # The more there are past this, the less they weigh together.
MOST_ROWS, BLOCK, CHANCE_CORRELATION = 2048, 1024, 0.3
log = logging.getLogger("empjax")

#: Arrays with a value for each flat entry of an observation.
#:   centre, scale: normalise what the encoder sees. Only these two are always there.
#:   outcome: 1 for an entry of the outcome, else 0. `left_out` is then an index in `REASONS`.
#:   resolution: the s.d. of the noise on a posterior's view, in the user's units.
#:   outcome_centre, outcome_scale: normalise that view.
#:   start_entries, start_weights: which features of c0 are subtracted from it first.
#:   motion_gain, motion_drift: by feature. Where the gain is above 0, the policy sees the change
#:     since c0, less the drift at that step of the skill, times the gain.
#:   summary: (entries, components), which shortens a wide observation once it is normalised.
#:   step_size: its change in one step. `map` is the linear posterior of an agent that aims.
#:   controllable: one number, of the directions in which actions move the outcome, if known.
#:   score_outcome, score_left_out, score_resolution: the evaluator's own, if it has any.
Statistics = dict[str, Any]


def declared(task: Task) -> Statistics:
    """Returns the statistics of a world that declares its scales."""
    assert task.abilities.scales
    centre, scale = (np.array(x, np.float32) for x in task.abilities.scales)
    return {"centre": centre, "scale": scale}


def measure(
    tasks: Sequence[Task],
    actions: Actions,
    observations: Observations,
    outcome: Sequence[str] | None = None,
    resolution: Sequence[float] | None = None,
    places_in_context: np.ndarray | None = None,
    inherited: Statistics | None = None,
    scored: tuple[Sequence[str] | None, Sequence[float] | None] = (None, None),
    summary_size: int = 0,
) -> Statistics:
    """Measures `tasks` together.

    Args:
        tasks: The world in training and, if it differs, in evaluation.
        actions: Its actions.
        observations: Its observations.
        outcome: The setting `world.outcome`.
        resolution: The setting `world.resolution`.
        places_in_context: For each flat entry, its index among the features of c0, or −1.
        inherited: The statistics of an earlier agent, whose weights need its centre and scale.
        scored: The settings `evaluation.outcome` and `evaluation.resolution`.
        summary_size: The length of the summary that networks get, if they get one.
    """
    names, groups = groups_of(observations)
    chosen = None if outcome is None else [select(item, names) for item in outcome]
    given = resolutions(resolution, chosen, names)
    scored_chosen = (
        chosen if scored[0] is None else [select(x, names, "evaluation") for x in scored[0]]
    )
    scored_given = given | resolutions(scored[1], scored_chosen, names, "evaluation")
    player, pixels = Player(tasks, actions, observations), observations.pixels()
    (pairs, plans), history = _play_skills(player), tasks[0].history_steps
    values = pairs.values.reshape(-1, *pairs.values.shape[2:])
    during = values[:, 1 + history :]
    # Drift and noise are the same in both episodes of a pair, so only the actions' effect is left.
    differences = (during[0::2] - during[1::2]) / np.float32(np.sqrt(2))
    differences[np.abs(differences) <= 2 * np.spacing(np.abs(during[0::2]))] = 0
    effects = np.array([robust.spread(differences[..., at]) for at in groups])
    effect = by_entry(effects, groups)
    left_out = _left_out(player, during, names, groups, effects, chosen)

    # Entries that repeat each other share one entry's weight and resolution. Those that actions
    # cannot move share the weight of a few, or their noise would drown the rest.
    alone = by_entry([len(at) == 1 for at in groups], groups) > 0
    repeats = _repeats(differences, effect * alone * (left_out == 0))
    bystanders = alone & (effect == 0) & (np.ptp(values, axis=(0, 1)) > 0)
    crowd = bystanders.sum() * max(1, bystanders.sum() / FEW_BYSTANDERS)
    sharing = np.sqrt(np.maximum(1, np.where(bystanders, crowd, repeats) / 2))

    centre, scale = normalisers(values, groups, pixels)
    # A drift says only what time it is, and at full size it would drive the memory at every step.
    trend = np.median(during, 0, keepdims=True)
    spread = by_entry([robust.spread(during[..., at] - trend[..., at]) for at in groups], groups)
    drifts = np.ptp(trend[0], axis=0) > np.maximum(DRIFT * effect, start.WIDE * spread)
    scale *= np.where(drifts & alone & (effect > 0), DRIFT, 1)
    found: Statistics = {"centre": centre, "scale": scale * sharing}
    found |= {name: inherited[name] for name in found} if inherited else {}
    ends, plain_scale = during[:, -1].astype(float), found["scale"] / sharing
    starts = (values[:, history] - found["centre"][None]) / plain_scale[None]
    remainders, entries, weights = start.subtract(ends, starts, effect * alone, ~pixels)
    moved = effect
    if start.acts_non_linearly(player, remainders, differences[:, -1], effect * alone):
        # A posterior must then model the world's own motion before it can see the skill. At a finer
        # resolution than it can do that, the simplest policy would score best.
        moved = np.maximum(effect, spread)
    elif places_in_context is not None and (places_in_context >= 0).any():
        ends, paths = remainders, values[:, history:]
        if weights.any():
            found["start_entries"] = places_in_context[entries].clip(0)
            found["start_weights"] = weights * sharing[entries]
        found |= start.motion(paths, plain_scale, sharing, effect * alone, places_in_context)
    end_centre, end_scale = normalisers(ends[:, None], groups, pixels)
    # An image keeps the encoder's scale, since training posteriors read it with the same weights.
    own = ~pixels & (np.ptp(ends, axis=0) > 0)
    found["outcome_centre"] = np.where(pixels, found["centre"], end_centre)
    found["outcome_scale"] = np.where(own, np.maximum(end_scale, effect) * sharing, found["scale"])
    if summary_size:
        found |= {"centre": values.mean((0, 1)), "scale": scale}
        paths = (values[:, history:] - found["centre"]) / scale.astype(np.float32)
        found["summary"] = components.fit(paths, np.concatenate(plans), actions, summary_size)
        found |= {x: inherited[x] for x in ("centre", "scale", "summary")} if inherited else {}
        found |= {"outcome_centre": found["centre"], "outcome_scale": found["scale"]}

    default = RESOLUTION * np.sqrt(repeats) * np.where(effect > 0, moved, end_scale / 3)
    found |= outcome_of(left_out, default, given, names, groups)
    if scored != (None, None):
        if scored[0] is not None:
            left_out = _left_out(player, during, names, groups, effects, scored_chosen)
        own = outcome_of(left_out, default, scored_given, names, groups)
        found |= {f"score_{name}": x for name, x in own.items()}
    counted = effect * found["outcome"]
    if directions := dimensions.controllable(player, during[:, -1], counted, found["resolution"]):
        found["controllable"] = directions
    found = {
        k: np.asarray(x, np.int32 if k == "start_entries" else np.float32) for k, x in found.items()
    }
    tell(report(found, observations, outcome))
    return found


def for_score(statistics: Statistics) -> Statistics:
    """Returns the statistics with the outcome and the resolution that the evaluator uses."""
    own = {k.removeprefix("score_"): x for k, x in statistics.items() if k.startswith("score_")}
    return statistics | own


def report(
    statistics: Statistics, observations: Observations, outcome: Sequence[str] | None
) -> Json:
    """Returns "resolution" and "left_out" by name, for result.json. A declared world has none."""
    if "outcome" not in statistics:
        return {}
    statistics = for_score(statistics)
    found: Json = {"resolution": {}, "left_out": {}}
    for name, (entry, *_) in zip(*groups_of(observations), strict=True):
        if statistics["outcome"][entry]:
            found["resolution"][name] = float(f"{statistics['resolution'][entry]:.4g}")
        elif "left_out" in statistics:
            found["left_out"][name] = REASONS[int(statistics["left_out"][entry])]
        else:  # Formats 2 and 3 did not store the reason.
            found["left_out"][name] = REASONS[1] if outcome else " or ".join(REASONS[2:])
    return found


def outcome_of(
    left_out: np.ndarray,
    default: np.ndarray,
    given: dict[str, float],
    names: list[str],
    groups: list[np.ndarray],
) -> Statistics:
    stated = by_entry([given.get(name, np.nan) for name in names], groups)
    resolution = np.where(np.isnan(stated), default, stated) * (left_out == 0)
    return {"left_out": left_out, "outcome": left_out == 0, "resolution": resolution}


def _play_skills(player: Player) -> tuple[Pairs, np.ndarray]:
    """Plays actions that are held for random times, as a skill's are. Also returns the actions."""
    steps, random = player.tasks[0].skill_steps, player.random
    count = player.count(steps)
    changes = random.random((count, 2, steps)) < random.random((count, 2, 1)) ** 3
    changes[..., 0] = True
    plans = player.deal(changes.sum())[changes.cumsum().reshape(changes.shape) - 1]
    pairs = player.play(plans)
    if not pairs.live[..., -1].any():
        log.warning(
            "Every episode ends by step %d, before the skill does. Is max_steps_in_episode right?",
            pairs.live.sum(2).max(),
        )
    return pairs, plans[pairs.kept]


def normalisers(values: np.ndarray, groups: list[np.ndarray], pixels: np.ndarray) -> np.ndarray:
    found = [robust.centre_and_scale(values[..., at], pixels[at[0]]) for at in groups]
    return np.array([by_entry(column, groups) for column in zip(*found, strict=True)])


def _repeats(differences: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """Returns how many times each entry is in the observation: its summed squared correlations."""
    moved, found = np.flatnonzero(effect), np.ones(len(effect))
    rows = differences.reshape(-1, len(effect))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]]
    columns = robust.standardised(rows[:, moved], effect[moved])
    for first in range(0, len(moved), BLOCK):
        squares = np.square(columns[:, first : first + BLOCK].T @ columns)
        found[moved[first : first + BLOCK]] = squares.sum(1, where=squares > CHANCE_CORRELATION**2)
    return np.maximum(found, 1)


def _left_out(
    player: Player,
    during: np.ndarray,
    names: list[str],
    groups: list[np.ndarray],
    effects: np.ndarray,
    chosen: list[list[str]] | None,
) -> np.ndarray:
    """Returns why each flat entry is left out of the outcome, as an index in `REASONS`."""
    if chosen is not None:
        named = {name for item in chosen for name in item}
        reasons = ["" if name in named else "not chosen" for name in names]
    else:
        varies, echoes = np.ptp(during, axis=(0, 1)) > 0, find_echoes(player, groups, effects)
        reasons = [
            "echoes an action" if echo else "" if varies[at].any() else "constant"
            for at, echo in zip(groups, echoes, strict=True)
        ]
    return by_entry([REASONS.index(reason) for reason in reasons], groups)


def groups_of(observations: Observations) -> tuple[list[str], list[np.ndarray]]:
    """Returns the names that `world.outcome` uses, and the flat entries of each."""
    found: dict[str, list[int]] = {}
    for entry, name in enumerate(observations.names().tolist()):
        found.setdefault(name, []).append(entry)
    return list(found), [np.array(entries) for entries in found.values()]


def by_entry(values: Any, groups: list[np.ndarray]) -> np.ndarray:
    found = np.zeros(sum(map(len, groups)))
    found[np.concatenate(groups)] = np.repeat(values, [len(at) for at in groups])
    return found


def select(item: str, names: list[str], section: str = "world") -> list[str]:
    found = [name for name in names if name == item or name.startswith(f"{item}.")]
    if not found:
        raise unknown(f"entry in {section}.outcome:", item, names)
    return found


def resolutions(
    resolution: Sequence[float] | None,
    chosen: list[list[str]] | None,
    names: list[str],
    section: str = "world",
) -> dict[str, float]:
    items = [[name] for name in names] if chosen is None else chosen
    if resolution is None:
        return {}
    if len(resolution) not in (1, len(items)):
        raise EmpjaxError(
            f"{section}.resolution has {len(resolution)} values. Give one, or {len(items)}: one "
            f"for each {'entry of an observation' if chosen is None else 'item of the outcome'}."
        )
    values = np.broadcast_to(resolution, len(items))
    return {name: value for item, value in zip(items, values, strict=True) for name in item}


def tell(found: Json) -> None:
    for reason in REASONS[2:]:
        if names := [name for name, why in found["left_out"].items() if why == reason]:
            listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
            log.warning("Observation entries left out of the outcome (%s): %s.", reason, listed)
    if not found["resolution"]:
        log.warning("No entry is left, so the score will be 0. world.outcome can name some.")
