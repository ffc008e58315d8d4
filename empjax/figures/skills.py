"""The papers' skill picture: the four entropies in I(Z; O_n), from one history."""

import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from ..agent import Agent
from ..envs.task import Task
from . import floor
from .scene import SKILLS, TRIES, Scene, sample

TRAJECTORIES = 45


def draw(figure: FigureBase, task: Task, agent: Agent) -> None:
    """A world with a position is drawn from above. Any other, by the entries that skills move."""
    scene, labels = sample(task, agent), None
    skills, guesses, bodies = scene.skills, scene.guesses, scene.paths
    if not task.abilities.position:
        bodies, labels = _widest_entries(agent, scene)
    paths = bodies[:, :, 0]
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.12, top=0.86, wspace=0.24)
    trajectories, ends, tries, posterior = figure.subplots(1, 4)
    shown = [0, min(1, skills.shape[1] - 1)]  # The first two entries of z.
    shades, count = shade(skills), len(skills) - SKILLS * TRIES

    for path, tint in zip(paths[-TRAJECTORIES:], shades[-TRAJECTORIES:], strict=True):
        trajectories.plot(*path.T, color=tint, linewidth=0.8, marker=".", markevery=[-1])
    ends.scatter(*paths[-count:, -1].T, c=shades[-count:], s=6)
    for body in range(1, bodies.shape[2]):
        ends.scatter(*bodies[-count:, -1, body].T, c="black", marker="s", s=3, label="object")
        ends.legend(loc="upper right")
    for index in range(SKILLS):
        rows, colour = slice(index * TRIES, (index + 1) * TRIES), f"C{index}"
        for path in paths[rows]:
            tries.plot(
                *path.T, color=colour, linewidth=0.5, marker="o", markevery=[-1], fillstyle="none"
            )
        posterior.plot(*skills[rows][0, shown], "s", color=colour, markersize=14, alpha=0.3)
        posterior.plot(*guesses[rows][:, shown].T, "o", color=colour, markersize=3)

    trajectories.set_title(f"{TRAJECTORIES} trajectories")
    ends.set_title(f"{count:,} end points, coloured by skill: H(O)")
    tries.set_title(f"{SKILLS} skills × {TRIES} tries: H(O | Z)")
    posterior.set_title("skills, and samples of q: H(Z | O)")
    posterior.add_patch(Rectangle((-1, -1), 2, 2, fill=False))
    posterior.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    for axes in (trajectories, ends, tries):
        axes.plot(*paths[0, 0], "k*", markersize=10)
        if labels is None:
            floor.draw(axes, scene.regions, paths)
        else:
            axes.set_xlabel(labels[0], parse_math=False)
            axes.set_ylabel(labels[1], parse_math=False)


def _widest_entries(agent: Agent, scene: Scene) -> tuple[np.ndarray, list[str]]:
    """Returns paths through two entries of the outcome, in the user's units, and their labels."""
    names: list[str] = []
    for part in agent.spec.observations.parts:
        embedded = (f"{part.name} {label}".strip() for label in agent.spec.embedder().labels())
        names += embedded if part.image else (f"observation {name}" for name in part.names())
    noise = scene.outcomes[: SKILLS * TRIES].reshape(SKILLS, TRIES, -1).var(1, ddof=1).mean(0)
    ends = scene.outcomes - scene.outcomes.mean(0)
    first = np.argmax(ends.var(0) - noise)
    # The second entry must say something that the first does not, or both may follow one thing.
    rest = (ends - ends[:, [first]] @ np.linalg.lstsq(ends[:, [first]], ends)[0]).var(0) - noise
    second = np.argmax(rest)
    order = sorted({first, second} if rest[second] > noise[second] + 1e-4 * ends.var() else {first})
    paths, labels = scene.paths[..., order], [names[index] for index in order]
    if len(order) == 1:
        paths = np.dstack([paths, np.broadcast_to(scene.skills[:, :1], paths.shape[:2])])
    return paths[:, :, None], [*labels, "skill 0"]


def shade(skills: np.ndarray) -> np.ndarray:
    """Returns a colour for each skill, from its first two entries."""
    shown = skills[:, [0, min(1, skills.shape[1] - 1)]]
    return np.column_stack([(shown + 1) / 2, np.full(len(skills), 0.55)])
