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
from . import robust, start
from .echoes import find_echoes
from .pairs import Pairs, Player

RESOLUTION = 0.005  # Of the spread that actions give an entry.
REASONS = ("", "not chosen", "constant", "echoes an action")
FEW_BYSTANDERS = 8  # The more there are past this, the less they weigh together.
MOST_ROWS, BLOCK, CHANCE_CORRELATION = 2048, 1024, 0.3
log = logging.getLogger("empjax")

#: Arrays with a value for each flat entry of an observation.
#:   centre, scale: normalise what the encoder sees. Only these two are always there.
#:   outcome: 1 for an entry of the outcome, else 0. `left_out` is then an index in `REASONS`.
#:   resolution: the s.d. of the noise on a posterior's view, in the user's units.
#:   outcome_centre, outcome_scale: normalise that view.
#:   start_entries, start_weights: which features of c0 are subtracted from it first.
#:   motion_gain: by feature. If above 0, the policy sees its change since c0, times this.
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
    """
    names, groups = _groups(observations)
    chosen = None if outcome is None else [_select(item, names) for item in outcome]
    given = _resolutions(resolution, chosen, names)
    player, pixels = Player(tasks, actions, observations), observations.pixels()
    pairs, history = _play_skills(player), tasks[0].history_steps
    values = pairs.values.reshape(-1, *pairs.values.shape[2:])
    during = values[:, 1 + history :]
    # Drift and noise are the same in both episodes of a pair, so only the actions' effect is left.
    differences = (during[0::2] - during[1::2]) / np.float32(np.sqrt(2))
    differences[np.abs(differences) <= 2 * np.spacing(np.abs(during[0::2]))] = 0
    effects = np.array([robust.spread(differences[..., at]) for at in groups])
    effect = _by_entry(effects, groups)
    reasons = _reasons(player, during, names, groups, effects, chosen)
    left_out = _by_entry([REASONS.index(reason) for reason in reasons], groups)

    # Entries that repeat each other share one entry's weight and resolution. Those that actions
    # cannot move share the weight of a few, or their noise would drown the rest.
    alone = _by_entry([len(at) == 1 for at in groups], groups) > 0
    repeats = _repeats(differences, effect * alone * (left_out == 0))
    bystanders = alone & (effect == 0) & (np.ptp(values, axis=(0, 1)) > 0)
    crowd = bystanders.sum() * max(1, bystanders.sum() / FEW_BYSTANDERS)
    sharing = np.sqrt(np.maximum(1, np.where(bystanders, crowd, repeats) / 2))

    centre, scale = _normalisers(values, groups, pixels)
    found: Statistics = {"centre": centre, "scale": scale * sharing}
    found |= {name: inherited[name] for name in found} if inherited else {}
    ends = during[:, -1].astype(float)
    if places_in_context is not None:
        starts = (values[:, history] - found["centre"][None]) / (found["scale"] / sharing)[None]
        found |= _subtract_start(ends, starts, effect * alone, places_in_context, sharing)
        found |= _motion_gain(values[:, history:], scale, alone & (effect > 0), places_in_context)
    end_centre, end_scale = _normalisers(ends[:, None], groups, pixels)
    # An image keeps the encoder's scale, since training posteriors read it with the same weights.
    own = ~pixels & (np.ptp(ends, axis=0) > 0)
    found["outcome_centre"] = np.where(pixels, found["centre"], end_centre)
    found["outcome_scale"] = np.where(own, np.maximum(end_scale, effect) * sharing, found["scale"])

    default = RESOLUTION * np.sqrt(repeats) * np.where(effect > 0, effect, end_scale / 3)
    stated = _by_entry([given.get(name, np.nan) for name in names], groups)
    found |= {"left_out": left_out, "outcome": left_out == 0}
    found["resolution"] = np.where(np.isnan(stated), default, stated) * found["outcome"]
    found = {
        k: np.asarray(x, np.int32 if k == "start_entries" else np.float32) for k, x in found.items()
    }
    _tell(report(found, observations, outcome))
    return found


def report(
    statistics: Statistics, observations: Observations, outcome: Sequence[str] | None
) -> Json:
    """Returns "resolution" and "left_out" by name, for result.json. A declared world has none."""
    if "outcome" not in statistics:
        return {}
    found: Json = {"resolution": {}, "left_out": {}}
    for name, (entry, *_) in zip(*_groups(observations), strict=True):
        if statistics["outcome"][entry]:
            found["resolution"][name] = float(f"{statistics['resolution'][entry]:.4g}")
        elif "left_out" in statistics:
            found["left_out"][name] = REASONS[int(statistics["left_out"][entry])]
        else:  # Formats 2 and 3 did not store the reason.
            found["left_out"][name] = REASONS[1] if outcome else " or ".join(REASONS[2:])
    return found


def _play_skills(player: Player) -> Pairs:
    """Plays actions that are held for random times, as a skill's are."""
    steps, random = player.tasks[0].skill_steps, player.random
    count = player.count(steps)
    changes = random.random((count, 2, steps)) < random.random((count, 2, 1)) ** 3
    changes[..., 0] = True
    pairs = player.play(player.deal(changes.sum())[changes.cumsum().reshape(changes.shape) - 1])
    if not pairs.live[..., -1].any():
        log.warning(
            "Every episode ends by step %d, before the skill does. Is max_steps_in_episode right?",
            pairs.live.sum(2).max(),
        )
    return pairs


def _normalisers(values: np.ndarray, groups: list[np.ndarray], pixels: np.ndarray) -> np.ndarray:
    found = [robust.centre_and_scale(values[..., at], pixels[at[0]]) for at in groups]
    return np.array([_by_entry(column, groups) for column in zip(*found, strict=True)])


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


def _subtract_start(
    ends: np.ndarray,
    starts: np.ndarray,
    effect: np.ndarray,
    places: np.ndarray,
    sharing: np.ndarray,
) -> Statistics:
    """Takes from `ends`, in place, what `starts` predict. Returns how an agent can do the same."""
    entries, weights = np.zeros((2, len(effect), start.TERMS))
    shown = np.flatnonzero(places >= 0)
    starts = starts[:, shown]
    for entry in np.flatnonzero(effect) if len(shown) else ():
        columns, found = start.explain(ends[:, entry], starts, effect[entry])
        ends[:, entry] -= starts[:, columns] @ found
        entries[entry, : len(found)] = places[shown[columns]]
        weights[entry, : len(found)] = found * sharing[shown[columns]]
    return {"start_entries": entries, "start_weights": weights} if weights.any() else {}


def _motion_gain(
    paths: np.ndarray, scale: np.ndarray, moved: np.ndarray, places: np.ndarray
) -> Statistics:
    """Finds the entries that a skill changes by a small part of their range, and how small."""
    gain = np.zeros(places.max() + 1)
    for entry in np.flatnonzero(moved & (places >= 0)):
        motion = paths[:, 1:, [entry]] - paths[:, :1, [entry]]
        centre, size = robust.centre_and_scale(motion, pixels=False)
        ratio = scale[entry] / (abs(centre) + size)
        gain[places[entry]] = ratio if ratio > start.WIDE else 0
    return {"motion_gain": gain} if gain.any() else {}


def _reasons(
    player: Player,
    during: np.ndarray,
    names: list[str],
    groups: list[np.ndarray],
    effects: np.ndarray,
    chosen: list[list[str]] | None,
) -> list[str]:
    """Returns why each name is left out of the outcome, or "" if it is not."""
    if chosen is not None:
        named = {name for item in chosen for name in item}
        return ["" if name in named else "not chosen" for name in names]
    varies, echoes = np.ptp(during, axis=(0, 1)) > 0, find_echoes(player, groups, effects)
    return [
        "echoes an action" if echo else "" if varies[at].any() else "constant"
        for at, echo in zip(groups, echoes, strict=True)
    ]


def _groups(observations: Observations) -> tuple[list[str], list[np.ndarray]]:
    """Returns the names that `world.outcome` uses, and the flat entries of each."""
    found: dict[str, list[int]] = {}
    for entry, name in enumerate(observations.names().tolist()):
        found.setdefault(name, []).append(entry)
    return list(found), [np.array(entries) for entries in found.values()]


def _by_entry(values: Any, groups: list[np.ndarray]) -> np.ndarray:
    found = np.zeros(sum(map(len, groups)))
    found[np.concatenate(groups)] = np.repeat(values, [len(at) for at in groups])
    return found


def _select(item: str, names: list[str]) -> list[str]:
    found = [name for name in names if name == item or name.startswith(f"{item}.")]
    if not found:
        raise unknown("entry in world.outcome:", item, names)
    return found


def _resolutions(
    resolution: Sequence[float] | None, chosen: list[list[str]] | None, names: list[str]
) -> dict[str, float]:
    items = [[name] for name in names] if chosen is None else chosen
    if resolution is None:
        return {}
    if len(resolution) not in (1, len(items)):
        raise EmpjaxError(
            f"world.resolution has {len(resolution)} values. Give one, or {len(items)}: one for "
            f"each {'entry of an observation' if chosen is None else 'item of world.outcome'}."
        )
    values = np.broadcast_to(resolution, len(items))
    return {name: value for item, value in zip(items, values, strict=True) for name in item}


def _tell(found: Json) -> None:
    for reason in REASONS[2:]:
        if names := [name for name, why in found["left_out"].items() if why == reason]:
            listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
            log.warning("Observation entries left out of the outcome (%s): %s.", reason, listed)
    if not found["resolution"]:
        log.warning("No entry is left, so the score will be 0. world.outcome can name some.")
