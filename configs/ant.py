"""Gymnasium's Ant, without its contact forces."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "gymnasium/Ant-v5",
            "world.params.include_cfrc_ext_in_observation": False,
            "world.params.terminate_when_unhealthy": False,
            "evaluation.goal_range": 50,
        },
        families.ROBOTS,
        method="td",
        td={"iterations": 4600, "training.action_noise": (0.15, 0.12)},
    )
