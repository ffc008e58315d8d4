"""x"""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "gray_room",
            "agent.memory": False,
            "agent.encoder": "linear",
            "agent.context_size": 2,
            "agent.keypoints": 4,
            "training.blur": (0.03, 0.003),
            "agent.hypernetwork_hidden": (16,),
            "evaluation.rounds": 64,
        },
        ensemble={
            "iterations": 500,
            "ensemble.chunk": 2,
            "ensemble.trunk_batch": 128,
            "training.action_noise": (0.1, 0.005),
            "ensemble.policy_delta": (0.3, 0.04),
            "ensemble.encoder_delta": (0.1, 0.02),
            "training.encoder_rate": 0.01,
        },
        direct={
            "iterations": 2500,
            "agent.hypernetwork": True,
            "agent.policy_hidden": (8,),
            "training.policy_rate": 0.008,
            "training.encoder_rate": 0.005,
            "training.action_noise": (0.3, 0.08),
            "direct.other_noise": 0.03,
            "direct.last_step": 0,
        },
    )
