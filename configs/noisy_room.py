"""x"""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "noisy_room",
            "agent.memory": False,
            "agent.encoder": "linear",
            "agent.context_size": 2,
        },
        ensemble={
            "iterations": 2500,
            "agent.hypernetwork_hidden": (16,),
            "training.blur": (0.1, 0.001),
        },
        direct={
            "iterations": 20000,
            "agent.hypernetwork": True,
            "agent.hypernetwork_hidden": (16,),
            "agent.policy_hidden": (),
            "training.policy_rate": 0.015,
            "training.encoder_rate": 0.001,
            "training.action_noise": (0.4, 0.015),
            "training.blur": (0.05, 0.001),
        },
    )
