"""The T-maze: one cue to hold through a wait."""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {"world.name": "t_maze", "world.params.wait": 15, "world.params.curriculum": True},
        ensemble={"agent.context_size": 3},
        direct={"direct.histories": 32, "direct.skills": 4, "training.policy_rate": 0.01},
    )
