"""Two halls that cross, as a picture."""

from ml_collections import ConfigDict

from empjax.config import build, families

# For `direct` and the baselines alike.
NETWORKS = {
    "agent.keypoints": 3,
    "agent.sharpness": 5,
    "agent.image_filters": 0,
    "agent.clock": 1,
    "agent.hypernetwork": False,
    "agent.policy_hidden": (32, 32),
    "posterior.hidden": (64, 64),
}


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {"world.name": "plus", "posterior.components": 2},
        families.IMAGES,
        direct=NETWORKS
        | {
            "iterations": 22000,
            "direct.other_noise": 0.4,
            "direct.last_step": 0.1,
            "training.action_noise": (0.2, 0.03),
            "training.policy_rate": 0.001,
            "training.encoder_rate": 0.001,
        },
        sac=NETWORKS | {"iterations": 40000},
        paper_nets={"agent.context_size": 7},
    )
