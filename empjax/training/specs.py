"""The spec of a new agent: what the config sets, and what follows from the world."""

import dataclasses
import math

import flax.linen as nn
import jax
import numpy as np
from ml_collections import ConfigDict

from ..agent import Agent, Spec
from ..agent.own_networks import check_posterior, encoder_size
from ..envs import checks
from ..envs.actions import Actions
from ..envs.observations import MAX_CHANNELS, Observations
from ..envs.statistics import Player, Statistics, components, dimensions, objects
from ..envs.task import Task
from ..errors import EmpjaxError
from ..methods import Method
from ..models import spaces
from ..models.log import Log
from ..networks.embedders import KeypointEmbedder
from ..types import Json

NEARLY_ALL, FEW_SKILLS = 0.1, 0.25  # In nats below ln K, and as a share of K.


def spec_for(
    config: ConfigDict,
    tasks: tuple[Task, Task],
    method: Method,
    encoder: nn.Module | None,
    init_from: Agent | None,
) -> Spec:
    """Traces the user's code, and returns the spec. `tasks` are training's and evaluation's."""
    settings, task = config.agent.to_dict(), tasks[0]
    actions, observations = _spaces(*tasks, settings["keypoints"])
    suited = _suited(actions, observations, task.history_steps)
    # These read every entry of an observation, or were asked to.
    whole = encoder or task.abilities.scales or method.aims or config.model.enabled
    suited["summary"] = 0 if whole else components.suited_count(observations)
    if init_from is not None:
        suited = {name: getattr(init_from.spec, name) for name in suited}
    settings |= {name: x for name, x in suited.items() if settings.get(name) is None}
    if encoder is not None:
        settings["context_size"] = encoder_size(encoder, actions, observations)
    spec = Spec(
        observations,
        actions,
        task.history_steps,
        task.skill_steps,
        history=task.history if isinstance(task.history, str) else "own",
        fewest_history_steps=task.fewest_history_steps,
        squash=method.squashes,
        aims=method.aims,
        own_encoder=encoder,
        **settings,
    )
    part = observations.parts[0]
    if config.evaluation.goal_range and (part.name or part.categories or len(part.shape) != 1):
        raise EmpjaxError(
            "evaluation.goal_range needs observations that are one vector of numbers, not "
            f"{observations.shapes}. Leave it 0."
        )
    if method.own_posterior is not None:
        check_posterior(method.own_posterior, spec)
    if init_from is not None:
        _check_architecture(init_from.spec, spec)
    return spec


def image_encoder_for(task: Task, images: bool, data: Log | None, init_from: Agent | None) -> str:
    """Returns "keypoints" if colour tells a world's objects apart, and otherwise "conv"."""
    if init_from is not None:
        return init_from.spec.image_encoder
    if not images or task.abilities.scales:
        return "keypoints"
    actions, observations = task.actions(), task.observations()
    if data:
        data = spaces.conformed(data, task, observations, actions)
        rows = np.linspace(0, len(data.last) - 1, objects.MOST_FRAMES, dtype=int)
        frames = np.asarray(jax.vmap(observations.flatten)(data.at(rows)))
    else:
        checks.check_task(task)
        frames = objects.random_frames(Player([task], actions, observations))
    return "keypoints" if objects.told_apart_by_colour(observations, frames) else "conv"


def skill_advice(spec: Spec, found: Statistics, nats: float | None = None) -> str | None:
    """Says if the skill space is too small or too large for the world, or for a final score."""
    if not spec.skill_count:
        directions = int(found.get("controllable", 0))
        return dimensions.advice(directions, spec.skill_dim) if directions else None
    if nats is not None and nats > math.log(spec.skill_count) - NEARLY_ALL:
        return f"agent.skill_count={spec.skill_count} limits the score. Raise it to score more."
    if nats is not None and math.exp(nats) < FEW_SKILLS * spec.skill_count:
        return (
            f"agent.skill_count={spec.skill_count} is more than this agent uses: about "
            f"{math.exp(nats):.0f} of its skills can be told apart."
        )
    return None


def _spaces(
    task: Task, evaluation_task: Task, keypoints: int | None
) -> tuple[Actions, Observations]:
    declared = task.abilities.scales is not None
    actions, observations = (
        task.actions(),
        task.observations(declared or keypoints != 0),
    )
    checks.check_task(task)
    checks.check_fits(evaluation_task, actions, observations)
    if declared and keypoints and not observations.images:
        raise EmpjaxError(
            f"The image encoder takes (height, width, channels), with up to {MAX_CHANNELS} "
            f"channels, but observations have shape {observations.shapes}. "
            "A vector needs agent.keypoints=0."
        )
    if keypoints == 0 and observations.images:
        raise EmpjaxError(
            f"With agent.keypoints=0 the encoder takes a vector, (entries,), but observations "
            f"have shape {observations.shapes}. Set agent.keypoints above 0."
        )
    return actions, observations


def _suited(actions: Actions, observations: Observations, history_steps: int) -> Json:
    """Returns the fields of a spec that follow from the world, unless the config sets them."""
    return {
        "keypoints": KeypointEmbedder.suited_count(observations.channels),
        "context_size": 10 if history_steps else 2,
        "products": bool(history_steps) and observations.size <= 16,
        # Neighbouring directions then differ as much in score as those of a few actions do.
        "steering": actions.size**2 / 5 if actions.many else 0.0,
    }


def _check_architecture(theirs: Spec, ours: Spec) -> None:
    free = ("history_steps", "fewest_history_steps", "skill_steps", "history", "own_encoder")
    for name in (field.name for field in dataclasses.fields(Spec) if field.name not in free):
        if getattr(theirs, name) != getattr(ours, name):
            raise EmpjaxError(
                f"The agent of init_from has {name}={getattr(theirs, name)}, and this run has "
                f"{getattr(ours, name)}. Start from the config that it was trained with, in a "
                "world with the same spaces."
            )
