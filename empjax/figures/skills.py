"""The papers' skill picture: the four entropies in I(Z; O_n), from one history."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from .. import parallel, rollout
from ..agent import Agent
from ..worlds.task import Task

END_POINTS, TRAJECTORIES, SKILLS, TRIES = 1000, 45, 4, 5


def draw(task: Task, agent: Agent) -> Figure:
    sample = parallel.jit(_sample, once=True)
    inputs = parallel.replicate((jax.random.key(0), task, agent))
    world, skills, bodies, guesses = jax.device_get(sample(*inputs))
    paths = bodies[:, :, 0]
    figure = Figure(figsize=(16, 4.6))
    figure.subplots_adjust(left=0.03, right=0.99, bottom=0.08, top=0.86, wspace=0.15)
    trajectories, ends, tries, posterior = figure.subplots(1, 4)
    shown = [0, min(1, agent.skill_dim - 1)]  # The first two entries of z.
    shades = np.column_stack([(skills[:, shown] + 1) / 2, np.full(len(skills), 0.55)])

    for path, shade in zip(paths[-TRAJECTORIES:], shades[-TRAJECTORIES:], strict=True):
        trajectories.plot(*path.T, color=shade, linewidth=0.8, marker=".", markevery=[-1])
    ends.scatter(*paths[-END_POINTS:, -1].T, c=shades[-END_POINTS:], s=6)
    for body in range(1, bodies.shape[2]):
        ends.scatter(*bodies[-END_POINTS:, -1, body].T, c="black", marker="s", s=3, label="object")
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
    ends.set_title(f"{END_POINTS:,} end points, coloured by skill: H(O)")
    tries.set_title(f"{SKILLS} skills × {TRIES} tries: H(O | Z)")
    posterior.set_title("posterior samples and their skills: H(Z | O)")
    posterior.add_patch(Rectangle((-1, -1), 2, 2, fill=False))
    posterior.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    for axes in (trajectories, ends, tries):
        _draw_world(axes, task.env.regions(world), paths)
    return figure


def _sample(key: jax.Array, task: Task, agent: Agent) -> Any:
    """Runs the repeated skills, then the random ones, all from one history."""
    keys = rollout.Keys.split(key)
    start = rollout.recall(agent, rollout.run_history(keys.history, task))
    skills = jax.random.uniform(keys.skill, (SKILLS + END_POINTS, agent.skill_dim), minval=-1)
    skills = jnp.vstack([jnp.repeat(skills[:SKILLS], TRIES, 0), skills[SKILLS:]])

    def run(item: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (move, guess), skill = item
        end, steps = rollout.run_skill(
            move, task, agent, start, agent.skillset(start.context), skill
        )
        first, rest = map(task.env.bodies, (start.state.world, steps.after.state.world))
        path = jnp.concatenate([first[None], rest])
        return path, agent.skill_density(start.context, end.observation).sample(guess)

    paths, guesses = parallel.sharded_map(
        run, (jax.random.split(keys.steps, (len(skills), 2)), skills), 256
    )
    return start.state.world, skills, paths, guesses


def _draw_world(axes: Axes, regions: list[Any], paths: np.ndarray) -> None:
    if any(not region.goal for region in regions):
        axes.set_facecolor("0.75")
    for region in regions:
        low, high = np.asarray(region.low), np.asarray(region.high)
        style: dict[str, Any] = {"color": "white", "zorder": 0}
        if region.goal:
            style = {
                "color": "darkorange",
                "fill": False,
                "linestyle": "--",
                "linewidth": 2,
                "zorder": 3,
            }
        axes.add_patch(Rectangle(tuple(low), *(high - low), **style))
    axes.plot(*paths[0, 0], "k*", markersize=10)
    axes.update_datalim(paths.reshape(-1, 2))
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale_view()
