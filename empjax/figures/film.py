"""Frames of skills: from the environment's own renderer, or else its image observations."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib import colormaps
from PIL import Image

from ..agent import Agent, Skillset, rollout
from ..devices import parallel
from ..envs.adapters.base import USUAL_FPS, Renderer
from ..envs.observations import Observations
from ..envs.task import Task, TaskState
from ..errors import EmpjaxError
from ..types import Key, Observation

WIDTH, HISTORIES = 240, 16
REMEDY = (
    "With no screen, MuJoCo needs MUJOCO_GL=egl, or `apt-get install libosmesa6` and "
    "MUJOCO_GL=osmesa. Classic-control worlds need `pip install pygame-ce`. Your own needs "
    "render(state, params) or, in Gymnasium, the render mode rgb_array."
)


class Films(NamedTuple):
    """The frames of each skill, which stop where its episode ends, and their rate."""

    frames: list[list[np.ndarray]]
    fps: float


def possible(task: Task, agent: Agent) -> bool:
    return bool(task.abilities.renderer or agent.spec.observations.images)


def record(task: Task, agent: Agent, skills: np.ndarray, stride: int) -> Films:
    """Plays each skill after the same history. Keeps every `stride`th frame, and the last."""
    if not possible(task, agent):
        raise EmpjaxError(f"{task.name} has no renderer, and shows no image. {REMEDY}")
    with _rendering(task.name):
        renderer: Renderer | None = task.abilities.renderer and task.abilities.renderer()
    if renderer and renderer.simulator:
        task = task.replace(simulator=renderer.simulator)
    (start, step), (task, agent) = _programs(), jax.device_put(jax.device_get((task, agent)))

    def frame(state: TaskState) -> np.ndarray:
        with _rendering(task.name):
            if renderer:
                return _resized(np.asarray(renderer.render(state.world)))
            return _resized(_image(agent.spec.observations, state.observation))

    def run(program: parallel.Program, *arguments: object) -> rollout.Carry:
        with task.simulator.running():
            return jax.block_until_ready(program(task, agent, *arguments))

    def film(history: Key, skill: np.ndarray, first: np.ndarray) -> list[np.ndarray]:
        carry, frames = run(start, history), [first]
        skillset = _skillset(agent, carry.context)
        for time in range(1, task.skill_steps + 1):
            carry = run(step, time, carry, skillset, skill)
            if (done := bool(carry.state.done)) or time % stride == 0 or time == task.skill_steps:
                frames.append(frame(carry.state))
            if done:
                break
        return frames

    with contextlib.closing(task.simulator):
        for history in map(jax.random.key, range(HISTORIES)):
            if not (state := run(start, history).state).done:
                break
        first = frame(state)
        films = [film(history, skill, first) for skill in skills]
    return Films(films, (renderer.fps if renderer else USUAL_FPS) / stride)


_skillset = jax.jit(lambda agent, context: agent.skillset(context))


@functools.cache
def _programs() -> tuple[parallel.Program, parallel.Program]:
    return parallel.jit_locally(_start), parallel.jit_locally(_step)


def _start(task: Task, agent: Agent, key: Key) -> rollout.Carry:
    # With no weak types, the first step has the same types as the rest, and compiles once.
    carry = jax.tree.map(jnp.asarray, rollout.run_to_start(key, task, agent))
    return jax.tree.map(lambda x: jnp.asarray(x, x.dtype) if jax.typeof(x).weak_type else x, carry)


def _step(
    task: Task,
    agent: Agent,
    time: jax.Array,
    carry: rollout.Carry,
    skillset: Skillset,
    skill: jax.Array,
) -> rollout.Carry:
    key, task = jax.random.fold_in(jax.random.key(0), time), task.replace(skill_steps=1)
    return rollout.run_skill(key, task, agent, carry, skill, skillset=skillset)[0]


@contextlib.contextmanager
def _rendering(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error).removesuffix(". Mend the environment.").partition("\n")[0]
        cause = cause if isinstance(error, EmpjaxError) else f"{type(error).__name__}: {cause}"
        raise EmpjaxError(f"{name} cannot render ({cause}). {REMEDY}") from error


def _image(observations: Observations, observation: Observation) -> np.ndarray:
    """Returns the first image of an observation. Unless it is grey or RGB, channels get colours."""
    found, part = observations.unflatten(observations.flatten(observation)), observations.images[0]
    image = np.asarray(found[part.name] if part.name else found)
    image = (image - image.min()) / (np.ptp(image) or 1)
    if image.shape[2] in (1, 3):
        return np.broadcast_to(image, (*image.shape[:2], 3))
    colours = colormaps["turbo"](np.linspace(0.1, 0.9, image.shape[2]))[:, :3]
    return np.minimum(image @ colours, 1)


def _resized(frame: np.ndarray) -> np.ndarray:
    """Floats that are all within [0, 1] are shares of white. Any other values run to 255."""
    frame = 255 * frame if frame.dtype.kind in "fb" and frame.max() <= 1 else frame
    image = Image.fromarray(frame.clip(0, 255).astype(np.uint8)).convert("RGB")
    how = Image.Resampling.NEAREST if image.width < WIDTH else Image.Resampling.LANCZOS
    return np.asarray(image.resize((WIDTH, max(1, WIDTH * image.height // image.width)), how))
