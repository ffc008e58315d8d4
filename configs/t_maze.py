"""The T-maze: one cue to hold through a wait, so the memory starts as latches."""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "t_maze",
            "world.params.wait": 15,
            "world.params.curriculum": True,
            "agent.gate_bias": (0, 2),
            "agent.feedback": 2,
        },
        ensemble={
            "agent.context_size": 3,
        },
        direct={
            "iterations": 8000,
            "direct.histories": 32,
            "direct.skills": 4,
            "training.policy_rate": 0.01,
            "training.encoder_rate": 0.001,
        },
        model={"model.real_steps": 200_000},
        sac={"iterations": 9600, "agent.context_size": 8},
        vic={
            "training.action_noise": (0.5, 0.025),
            "training.blur": (0.15, 0.002),
            "sac.entropy_weight": (0.1, 0.01),
        },
    )
