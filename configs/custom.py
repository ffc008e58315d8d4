"""Any gymnax or Gymnasium environment. docs/custom.md says how to name yours."""

from ml_collections import ConfigDict

from empjax.config import build

# On gymnax's worlds, VIC and DIAYN score far less with a hidden layer and the rooms' noise.
QUIET = {
    "agent.policy_hidden": (),
    "training.encoder_rate": 0.0003,
    "training.action_noise": (0.1, 0.01),
    "training.blur": (0.02, 0.001),
    "sac.buffer_episodes": 4096,
}


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "Pendulum-v1",
            "agent.encoder": "mixed",
            "agent.clock": 1,
            # None suits these four to the world.
            "agent.image_encoder": None,
            "agent.keypoints": None,
            "agent.context_size": None,
            "agent.products": None,
            "training.action_noise": (0.3, 0.015),
            "training.blur": (0.1, 0.001),
            "posterior.hidden": (48, 48),
        },
        ensemble={
            "iterations": 1500,
            "agent.conv_widths": (3, 4, 4),  # Each weight needs rollouts of its own.
            "ensemble.trunk_steps": 4,
            "training.action_noise": (0.25, 0.015),
            "training.policy_rate": 0.01,
            "training.encoder_rate": 0.01,
        },
        direct={
            "iterations": 16000,
            "direct.histories": 32,
            "direct.skills": 4,
            "direct.alternatives": None,  # As suits the action space.
            "training.policy_rate": 0.003,
        },
        td={"direct.alternatives": 0},
        sac={"iterations": 20000},
        vic=QUIET | {"training.policy_rate": 0.001, "sac.entropy_weight": (0.05, 0.002)},
        diayn=QUIET | {"training.policy_rate": 0.0003, "sac.entropy_weight": (0.02, 0.002)},
    )
