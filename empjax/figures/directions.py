"""A plane in which to draw a world with no position: the directions that the skill moves most."""

import numpy as np

from ..agent import Agent
from .scene import Scene

NEIGHBOURHOODS, ONE_ENTRY, FAINT = 24, 0.9, 1e-3


def project(agent: Agent, scene: Scene) -> tuple[np.ndarray, list[str]]:
    """Returns the scene's paths in that plane, (episodes, steps, 2), and the names of its axes.

    Where two entries of the observation hold nearly all that the skill moves, the axes are those
    entries in the user's units.
    """
    moved, names = explained(scene.skills, scene.outcomes), _names(agent)
    if len(names) != moved.shape[1]:
        names = [f"component {index}" for index in range(moved.shape[1])]
    variances, entries = moved.var(0), _leading_entries(moved)
    if variances[entries].sum() >= ONE_ENTRY * variances.sum():
        paths, labels = scene.paths[..., entries], [names[index] for index in entries]
    else:
        _, sizes, directions = np.linalg.svd(moved, full_matrices=False)
        directions = directions[:2][sizes[:2] ** 2 > FAINT * sizes[0] ** 2]
        scales = scene.outcomes.std(0) / np.maximum(scene.paths[:, -1].std(0), 1e-30)
        paths = (scene.paths - scene.paths[:1, :1]) @ (directions * scales[None]).T
        labels = [
            f"direction {n} (most of all {names[np.abs(x).argmax()]})"
            for n, x in enumerate(directions, 1)
        ]
    if len(labels) == 2:
        return paths, labels
    return np.dstack([paths, np.broadcast_to(scene.skills[:, :1], paths.shape[:2])]), [
        *labels,
        "z[0]",
    ]


def explained(skills: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """Returns the part of each outcome that its skill explains, centred. Noise is left out.

    That is the mean outcome of nearby skills, for the entries where it varies by more than chance.
    """
    centres = np.random.default_rng(0).permutation(np.unique(skills, axis=0))[:NEIGHBOURHOODS]
    nearest = np.linalg.norm(skills[:, None] - centres[None], axis=2).argmin(1)
    centred, members = outcomes - outcomes.mean(0), np.eye(len(centres))[nearest]
    means = members @ (members.T @ centred / members.sum(0)[:, None])
    chance = 3 * len(centres) / len(skills) * (centred - means).var(0)
    return means * (means.var(0) > chance)


def _leading_entries(moved: np.ndarray) -> list[int]:
    """Returns the entry that moves most, and any that says most of what that one does not."""
    first = int(moved.var(0).argmax())
    rest = (moved - moved[:, [first]] @ np.linalg.lstsq(moved[:, [first]], moved)[0]).var(0)
    return sorted(
        {first, int(rest.argmax())} if rest.max() > FAINT * moved.var(0).max() else {first}
    )


def _names(agent: Agent) -> list[str]:
    names: list[str] = []
    for part in agent.spec.observations.parts:
        embedded = (f"{part.name} {label}".strip() for label in agent.spec.embedder().labels())
        names += embedded if part.image else (f"observation {name}" for name in part.names())
    return names
