"""An agent and an object: four dimensions of skill, and a policy that gets every keypoint."""

from ml_collections import ConfigDict

from empjax.config import build, families


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "push",
            "agent.skill_dim": 4,
            "agent.encoder": "gated",
            "agent.context_size": 4,
            "posterior.components": 3,
            "posterior.hidden": (64, 64),
        },
        families.IMAGES,
        direct={
            "agent.hypernetwork": False,
            "agent.policy_hidden": (32,),
            "training.policy_rate": 0.005,
        },
        paper_nets={"agent.context_size": 7},
    )
