"""A film of a few skills, from the environment's own renderer."""

from pathlib import Path

import jax
import numpy as np
from PIL import Image

from ..agent import Agent
from ..envs.task import Task
from ..errors import EmpjaxError
from ..types import Environment

SKILLS, WIDTH, MOST_FRAMES, USUAL_FPS = 4, 240, 100, 10
_act, _observe = jax.jit(Agent.act), jax.jit(Agent.observe)


def save(path: Path, task: Task, agent: Agent) -> None:
    """Writes a GIF of `SKILLS` skills side by side, each after a history of the task's length."""
    if not task.abilities.renderer:
        raise EmpjaxError(f"A video needs a Gymnasium environment, and {task.name} is not one.")
    skills = jax.vmap(agent.spec.skills.sample)(jax.random.split(jax.random.key(0), SKILLS))
    stride = -(-task.skill_steps // MOST_FRAMES)
    with task.abilities.renderer() as env:
        films = [_film(env, task, agent, skill, stride) for skill in skills]
        fps = env.metadata.get("render_fps") or USUAL_FPS
    frames = [
        Image.fromarray(np.hstack([film[min(index, len(film) - 1)] for film in films]))
        for index in range(max(map(len, films)))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    duration = max(20, 1000 * stride / fps)
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=duration, loop=0)


def _film(
    env: Environment, task: Task, agent: Agent, skill: jax.Array, stride: int
) -> list[np.ndarray]:
    observation, _ = env.reset(seed=0)
    context, frames = agent.begin(observation), []
    skillset, space = agent.skillset(context), env.action_space
    for step in range(-task.history_steps, task.skill_steps + 1):
        if step == 0:
            skillset = agent.skillset(context)
        if step >= 0 and step % stride == 0:
            frames.append(_frame(env, task.name))
        if step < 0:
            action = task.history_action(jax.random.key(-step), observation, agent.spec.actions)
        else:
            action = _act(agent, skillset, context, skill)
        taken = (np.asarray(action) + getattr(space, "start", 0)).astype(space.dtype)[()]
        observation, _, terminated, truncated, _ = env.step(taken)
        if terminated or truncated:
            return [*frames, _frame(env, task.name)]
        context = _observe(agent, context, action, observation)
    return frames


def _frame(env: Environment, name: str) -> np.ndarray:
    try:
        image = Image.fromarray(np.asarray(env.render(), np.uint8)).convert("RGB")
    except Exception as error:
        raise EmpjaxError(
            f"{name} cannot render ({type(error).__name__}: {error}). With no screen, MuJoCo needs "
            "`apt-get install libosmesa6` and MUJOCO_GL=osmesa. Gymnasium's other worlds need "
            "`pip install pygame-ce`, and your own needs the render_mode rgb_array."
        ) from error
    return np.asarray(image.resize((WIDTH, WIDTH * image.height // image.width)))
