"""Gymnasium's HalfCheetah, which moves along one axis."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "gymnasium/HalfCheetah-v5",
            "agent.skill_dim": 1,
            "evaluation.outcome": ("0",),
            "evaluation.goal_range": 100,
        },
        families.ROBOTS,
        method="td",
        td={
            "iterations": 1750,
            "training.action_noise": (0.35, 0.15),
            "td.episodes": 32,
            "td.discount": 0.98,
            "td.trace": 0.8,
            "td.kl": (0.1, 0.03),
            "td.reach": (4, 1.5),
        },
    )
