"""The 4-bit password: a sequence to remember, so the memory starts open and rotating."""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "password",
            "world.params.bits": 4,
            "world.params.curriculum": True,
            "agent.gate_bias": (3, 3),
            "agent.feedback": 1.1,
            "agent.rotate": True,
        },
        ensemble={
            "iterations": 600,
            "agent.context_size": 6,
        },
        direct={
            "iterations": 6000,
            "agent.context_size": 16,
            "training.action_noise": (0.3, 0.015),
            "training.blur": (0.1, 0.001),
            "direct.widest_probe": 0.5,
            "direct.other_noise": 0.3,
        },
        model={"model.real_steps": 30_000},
        sac={"iterations": 9000, "agent.context_size": 16},
        diayn={"sac.entropy_weight": (0.02, 0.02), "training.action_noise": (0.3, 0.03)},
    )
