"""Agent observation: a position to store precisely, so the memory starts with no feedback."""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "agent_observation",
            "world.params.curriculum": True,
            "agent.feedback": 0,
            "training.action_noise": (0.3, 0.015),
            "training.blur": (0.05, 0.001),
            "posterior.hidden": (48, 48),
        },
        ensemble={
            "iterations": 1500,
            "agent.context_size": 3,
            "agent.products": True,
            "ensemble.trunk_steps": 4,
            "training.policy_rate": 0.01,
            "training.encoder_rate": 0.01,
        },
        direct={"iterations": 12000, "direct.other_noise": 0.3},
    )
