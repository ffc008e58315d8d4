"""The report's pictures. Each is saved in `folder`, and returned as Markdown."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from matplotlib.animation import FuncAnimation, PillowWriter

import empjax
from empjax import figures
from empjax.envs.registry import make_task
from empjax.envs.worlds import WORLDS
from empjax.figures import canvas, floor, scene, skills

from .data import Data, curve, goals
from .grid import FIRST_SEED
from .published import GOAL_WORLDS, IMAGES, NON_MARKOV

MOVING, HISTORIES, FRAMES_A_STEP, PAUSE = 400, 2, 2, 6


def curves(
    folder: Path, name: str, data: Data, worlds: Sequence[str], methods: Sequence[str], across: str
) -> str:
    found = {
        world: {x: [curve(row) for row in data[world][x]] for x in methods if x in data[world]}
        for world in worlds
        if set(methods) & set(data.get(world, ()))
    }
    return _save(folder, {name: figures.of_sweep(found, [across])} if found else {})


def phase_2(folder: Path, data: Data) -> str:
    drawn = {}
    for world in (world for world in GOAL_WORLDS if goals(data, world)):
        for kind, figure in figures.of_goals(
            make_task(*empjax.make(world)), goals(data, world)
        ).items():
            figure.suptitle(world)
            drawn[f"goals_{world}_{kind}"] = figure
    return _save(folder, drawn)


def worlds(folder: Path) -> str:
    """A vector world is drawn from above, and an image world as the agent sees it."""
    figure = canvas.new((2.3 * len(WORLDS), 2.9))
    for axes, name in zip(figure.subplots(1, len(WORLDS)), WORLDS, strict=True):
        env, params = empjax.make(name)
        observation, state = jax.device_get(jax.jit(env.reset)(jax.random.key(3), params))
        if name in IMAGES:
            axes.imshow(observation[..., 0], cmap="gray", vmin=0, vmax=1, origin="lower")
            axes.set(xlabel="pixel column", ylabel="pixel row")
        else:
            axes.plot(*state.position, "k*", markersize=10)
            floor.draw(axes, env.regions(state), np.array([[-7, -7], [7, 7]]))
            axes.set(xlabel="x", ylabel="y")
        axes.set(title=name, box_aspect=1)
    figure.supxlabel(
        "From above, the star is the agent, white is floor, grey is wall, and dashes mark a goal. "
        "The images are what the agent sees.",
        fontsize="medium",
    )
    return _save(folder, {"worlds": figure})


def of_runs(root: Path) -> str:
    """Links to the skills and representations that each world's first run drew."""
    paths = (
        path for world in WORLDS for path in sorted(_first(root, world).glob("figures/[rs]*.png"))
    )
    return "\n\n".join(f"![{x.stem}](../{x.relative_to(root).as_posix()})" for x in paths)


def animation(folder: Path, root: Path) -> str:
    """Skills in motion, coloured by z, after each of a few histories."""
    names = [world for world in NON_MARKOV if (_first(root, world) / "result.json").exists()]
    if not names:
        return ""
    figure, scenes = canvas.new((3 * len(names), 3.2)), []
    figure.set_layout_engine("none")
    figure.subplots_adjust(0.01, 0.02, 0.99, 0.9, 0.04)
    panels = figure.subplots(1, len(names), squeeze=False)[0]
    for name in names:
        task, agent = make_task(*empjax.make(name)), empjax.load(_first(root, name))
        scenes.append([scene.sample(task, agent, n) for n in range(HISTORIES)])
    moving = FRAMES_A_STEP * (scenes[0][0].paths.shape[1] - 1)

    def draw(frame: int) -> Any:
        history, tick = divmod(frame, moving + PAUSE)
        step, part = divmod(min(tick, moving - 1) + 1, FRAMES_A_STEP)
        for axes, name, found in zip(panels, names, scenes, strict=True):
            chosen, _, bodies, _, regions = found[history]
            paths, share = bodies[-MOVING:, :, 0], part / FRAMES_A_STEP
            here = (
                paths[:, step]
                if not part
                else (1 - share) * paths[:, step] + share * paths[:, step + 1]
            )
            axes.clear()
            axes.scatter(*here.T, c=skills.shade(chosen[-MOVING:]), s=7)
            floor.draw(axes, regions, paths)
            axes.set(title=name, xticks=[], yticks=[])

    frames = FuncAnimation(figure, draw, HISTORIES * (moving + PAUSE))
    frames.save(folder / "skills.gif", PillowWriter(fps=8), dpi=80)
    return "![Skills in motion](skills.gif)"


def _first(root: Path, world: str) -> Path:
    return root / world / "ensemble" / f"seed-{FIRST_SEED}"


def _save(folder: Path, drawn: dict[str, Any]) -> str:
    figures.save(folder, drawn)
    return "\n\n".join(f"![{name}]({name}.png)" for name in drawn)
