"""The shipped worlds, by name."""

import importlib
from typing import TYPE_CHECKING, Any

from ..errors import unknown

if TYPE_CHECKING:
    from .base import World

WORLDS = {
    "password": "password.Password",
    "t_maze": "t_maze.TMaze",
    "agent_observation": "agent_observation.AgentObservation",
    "room": "rooms.Room",
    "noisy_room": "rooms.NoisyRoom",
    "gray_room": "rooms.GrayRoom",
    "noisy_gray_room": "rooms.NoisyGrayRoom",
    "plus": "plus.Plus",
    "push": "push.Push",
}


def make(name: str) -> "tuple[World, Any]":
    """Returns a world as a gymnax environment, and its parameters for evaluation.

    >>> env, params = make("t_maze")
    >>> params.wait
    15
    """
    if name not in WORLDS:
        raise unknown("world", str(name), WORLDS)
    from ..parallel import use_all_cores

    use_all_cores()  # The last chance: importing gymnax starts JAX's backend.
    module, world = WORLDS[name].split(".")
    env = getattr(importlib.import_module(f".{module}", __name__), world)()
    return env, env.default_params
