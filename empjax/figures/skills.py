"""The papers' skill picture: the four entropies in I(Z; O_n), from one history."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import FigureBase
from matplotlib.patches import Rectangle

from ..agent import Agent, rollout
from ..devices import parallel
from ..envs import registry
from ..envs.task import Task
from . import floor

END_POINTS, TRAJECTORIES, SKILLS, TRIES = 1000, 45, 4, 5


def draw(figure: FigureBase, task: Task, agent: Agent) -> None:
    """A shipped world is drawn from above. Any other, by the two entries that skills move most."""
    world, skills, bodies, guesses = sample(task, agent)
    if not registry.is_shipped(task.env):
        bodies, labels = _widest_entries(agent, bodies, skills)
    paths = bodies[:, :, 0]
    figure.subplots_adjust(left=0.05, right=0.99, bottom=0.12, top=0.86, wspace=0.24)
    trajectories, ends, tries, posterior = figure.subplots(1, 4)
    shown = [0, min(1, agent.skill_dim - 1)]  # The first two entries of z.
    shades = shade(skills)

    for path, tint in zip(paths[-TRAJECTORIES:], shades[-TRAJECTORIES:], strict=True):
        trajectories.plot(*path.T, color=tint, linewidth=0.8, marker=".", markevery=[-1])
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
    posterior.set_title("skills, and samples of q: H(Z | O)")
    posterior.add_patch(Rectangle((-1, -1), 2, 2, fill=False))
    posterior.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    for axes in (trajectories, ends, tries):
        axes.plot(*paths[0, 0], "k*", markersize=10)
        if registry.is_shipped(task.env):
            floor.draw(axes, task.env.regions(world), paths)
        else:
            axes.set_xlabel(labels[0], parse_math=False)
            axes.set_ylabel(labels[1], parse_math=False)


def _widest_entries(agent: Agent, seen: np.ndarray, skills: np.ndarray) -> tuple[Any, list[str]]:
    """Returns paths through two outcome entries, in the user's units, and their labels."""
    observations = agent.spec.observations
    names: list[str] = []
    for part in observations.parts:
        points = (f"keypoint {k} {axis}" for k in range(agent.spec.keypoints) for axis in "xy")
        own = (f"observation {name}" for name in part.names())
        names += [f"{part.name} {x}".strip() for x in points] if part.image else own

    def by_entry(name: str, for_keypoints: float) -> np.ndarray:
        flat = jnp.broadcast_to(agent.statistics[name], observations.size)
        keypoints = jnp.full(2 * agent.spec.keypoints, for_keypoints)
        return np.asarray(observations.embed(flat, lambda *_: keypoints))

    centre, scale = by_entry("centre", 0.0), by_entry("scale", 1.0)
    noise = seen[: SKILLS * TRIES, -1].reshape(SKILLS, TRIES, -1).var(1, ddof=1).mean(0)
    ends = seen[:, -1] - seen[:, -1].mean(0)
    first = np.argmax(ends.var(0) - noise)
    # The second must add to the first: two keypoints may follow one thing.
    rest = (ends - ends[:, [first]] @ np.linalg.lstsq(ends[:, [first]], ends)[0]).var(0) - noise
    second = np.argmax(rest)
    order = sorted({first, second} if rest[second] > noise[second] + 1e-4 * ends.var() else {first})
    paths, labels = (centre + scale * seen)[..., order], [names[index] for index in order]
    if len(order) == 1:
        paths = np.dstack([paths, np.broadcast_to(skills[:, :1], paths.shape[:2])])
    return paths[:, :, None], [*labels, "skill 0"]


def sample(task: Task, agent: Agent, history: int = 0) -> Any:
    """Returns the world's state after a history, and skills, their paths and samples of q."""
    return jax.device_get(_sampler()(jax.random.key(history), task, jax.device_get(agent)))


def shade(skills: np.ndarray) -> np.ndarray:
    """Returns a colour for each skill, from its first two entries."""
    shown = skills[:, [0, min(1, skills.shape[1] - 1)]]
    return np.column_stack([(shown + 1) / 2, np.full(len(skills), 0.55)])


@functools.cache
def _sampler() -> Any:
    return parallel.jit(_sample, once=True)


def _sample(key: jax.Array, task: Task, agent: Agent) -> Any:
    """Runs the repeated skills, then the random ones, all from one history."""
    keys = rollout.Keys.split(key)
    start = rollout.encode_history(agent, rollout.run_history(keys.history, task, agent))
    skills = jax.random.uniform(keys.skill, (SKILLS + END_POINTS, agent.skill_dim), minval=-1)
    skills = jnp.vstack([jnp.repeat(skills[:SKILLS], TRIES, 0), skills[SKILLS:]])

    def place(carry: rollout.Carry) -> jax.Array:
        if registry.is_shipped(task.env):
            return task.env.bodies(carry.state.world)
        return agent.embed(agent.outcome(carry.observation))

    def run(item: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (move, guess), skill = item
        end, steps = rollout.run_skill(
            move, task, agent, start, agent.skillset(start.context), skill
        )
        path = jnp.concatenate([place(start)[None], jax.vmap(place)(steps.after)])
        ending = rollout.ending(jax.random.fold_in(guess, 0), agent, start, end, skill)
        return path, agent.density(ending.context, ending.outcome).sample(guess)

    paths, guesses = parallel.sharded_map(
        run, (jax.random.split(keys.steps, (len(skills), 2)), skills), 256
    )
    return start.state.world, skills, paths, guesses
