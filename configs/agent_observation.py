"""Agent observation: a position to store precisely, and a skill that `reached` switches on."""

from ml_collections import ConfigDict

from empjax.config import build


def get_config(variants: str = "") -> ConfigDict:
    return build(
        variants,
        {
            "world.name": "agent_observation",
            "world.params.curriculum": True,
            "agent.context_size": 4,
            "agent.products": True,
            "training.policy_rate": 0.01,
            "training.action_noise": (0.2, 0.015),
            "training.blur": (0.05, 0.001),
            "posterior.hidden": (48, 48),
            "evaluation.curve_rounds": 20,
        },
        ensemble={
            "iterations": 2000,
            "ensemble.trunk_steps": 4,
            "training.encoder_rate": 0.01,
        },
        direct={
            "iterations": 45000,
            "agent.hypernetwork": True,
            "agent.hypernetwork_hidden": (16,),
            "agent.policy_hidden": (),
            "training.action_noise": (0.3, 0.015),
            "direct.histories": 48,
            "direct.skills": 4,
            "direct.other_noise": 0.3,
            "direct.widest_probe": 0.3,
        },
        model={"model.real_steps": 200_000},
        direct_model={"iterations": 16000},
        sac={"iterations": 46000, "training.encoder_rate": 0.003, "sac.hidden": (64, 64)},
        vic={
            "training.policy_rate": 0.001,
            "training.action_noise": (0.4, 0.025),
            "training.blur": (0.2, 0.002),
            "posterior.rate": 0.002,
            "posterior.prior_weight": 0.05,
            "sac.buffer_episodes": 8192,
            "sac.entropy_weight": (0.01, 0.002),
        },
        diayn={"sac.entropy_weight": (0.02, 0.02), "training.action_noise": (0.3, 0.03)},
    )
