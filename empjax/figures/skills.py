"""The papers' skill picture: the four entropies in I(Z; O_n), from one history."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from ..agent import Agent
from ..envs.task import Task
from . import directions, floor
from .scene import SKILLS, TRIES, Scene, sample

TRAJECTORIES, FEW_PLACES, JITTER = 45, 0.25, 0.3


def draw(figure: FigureBase, task: Task, agent: Agent) -> None:
    """A world with a position is drawn from above. Any other, in the directions that z moves."""
    scene, discrete = sample(task, agent), bool(agent.spec.skill_count)
    bodies, labels = scene.paths, ["x", "y"]
    if not task.abilities.position:
        paths, labels = directions.project(agent, scene)
        bodies = paths[:, :, None]
    paths, note = _apart(bodies[:, :, 0])
    trajectories, ends, tries, posterior, key = figure.subplots(1, 5, width_ratios=[4, 4, 4, 4, 1])
    shades, count = shade(scene.skills, discrete), len(paths) - SKILLS * TRIES

    for path, tint in zip(paths[-TRAJECTORIES:], shades[-TRAJECTORIES:], strict=True):
        trajectories.plot(*path.T, color=tint, linewidth=0.8, marker=".", markevery=[-1])
    ends.scatter(*paths[-count:, -1].T, c=shades[-count:], s=6)
    for body in range(1, bodies.shape[2]):
        ends.scatter(*bodies[-count:, -1, body].T, c="black", marker="s", s=3)
        note = "\nblack: the objects"
    for index, path in enumerate(paths[: SKILLS * TRIES]):
        colour = f"C{index // TRIES}"
        tries.plot(
            *path.T, color=colour, linewidth=0.5, marker="o", markevery=[-1], fillstyle="none"
        )

    trajectories.set_title(f"{TRAJECTORIES} trajectories from the star")
    ends.set_title(f"{count:,} end points: H(O){note}")
    tries.set_title(f"{SKILLS} skills × {TRIES} tries: H(O | Z)")
    for axes in (trajectories, ends, tries):
        axes.plot(*bodies[0, 0, 0], "k*", markersize=10)
        if task.abilities.position:
            floor.draw(axes, scene.regions, paths)
        else:
            axes.update_datalim(paths.reshape(-1, 2))
            axes.autoscale_view()
        axes.set_xlabel(labels[0], parse_math=False)
        axes.set_ylabel(labels[1], parse_math=False)
    (_discrete_posterior if discrete else _continuous_posterior)(posterior, key, scene)
    key.set_title("colours", fontsize="medium")


def _apart(paths: np.ndarray) -> tuple[np.ndarray, str]:
    """Where many paths end on few points, as in a grid, shifts each a little so that all show."""
    places = np.unique(paths[:, -1].round(4), axis=0)
    if not 1 < len(places) <= FEW_PLACES * len(paths):
        return paths, ""
    gaps = [np.diff(np.unique(x)) for x in places.T]
    sizes = np.array([np.median(x) if len(x) else 0 for x in gaps])
    shifts = np.random.default_rng(0).uniform(-JITTER, JITTER, (len(paths), 1, 2))
    return paths + shifts * sizes, f"\non {len(places)} places, jittered"


def _continuous_posterior(axes: Axes, key: Axes, scene: Scene) -> None:
    size = scene.skills.shape[1]
    shown = [0, min(1, size - 1)]
    for index in range(SKILLS):
        rows, colour = slice(index * TRIES, (index + 1) * TRIES), f"C{index}"
        axes.plot(*scene.skills[rows][0, shown], "s", color=colour, markersize=14, alpha=0.3)
        axes.plot(*scene.guesses[rows][:, shown].T, "o", color=colour, markersize=3)
    axes.add_patch(Rectangle((-1, -1), 2, 2, fill=False))
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    axes.set_title("those skills, and samples of q: H(Z | O)")
    plane = np.dstack(np.meshgrid(*[np.linspace(-1, 1, 32)] * 2))
    colours = shade(plane.reshape(-1, 2)[:, :size]).reshape(32, 32, 3)
    key.imshow(colours, origin="lower", extent=(-1, 1, -1, 1))
    axes.set(xlabel="z[0]", ylabel=f"z[{shown[1]}]")
    key.set(xlabel="z[0]", ylabel="z[1]" * (size > 1), xticks=[-1, 1], yticks=[-1, 1] * (size > 1))


def _discrete_posterior(axes: Axes, key: Axes, scene: Scene) -> None:
    counts, size = scene.guesses.T @ scene.skills, scene.skills.shape[1]
    shares = counts / np.maximum(counts.sum(0, keepdims=True), 1)
    axes.imshow(shares, cmap="Greys", vmin=0, vmax=1, origin="lower")
    axes.set(xlabel="skill", ylabel="sample of q", title="q's answers, black for all: H(Z | O)")
    key.imshow(shade(np.eye(size), True)[:, None], origin="lower", aspect=6 / size)
    key.set(xticks=[], ylabel="skill")
    for axis in (axes.xaxis, axes.yaxis, key.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))


def shade(skills: np.ndarray, discrete: bool = False) -> np.ndarray:
    """Returns a colour for each embedded skill: from its first two entries, or from its number."""
    if discrete:
        return colormaps["turbo"]((skills.argmax(1) + 0.5) / skills.shape[1])[:, :3]
    shown = skills[:, [0, min(1, skills.shape[1] - 1)]]
    return np.column_stack([(shown + 1) / 2, np.full(len(skills), 0.55)])
