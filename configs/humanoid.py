"""Gymnasium's Humanoid."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "gymnasium/Humanoid-v5",
            "world.params.terminate_when_unhealthy": False,
        },
        families.ROBOTS,
        method="td",
        td={"iterations": 2000, "log_every": 5},
    )
