"""Settings that several worlds share, in the layers that `build` takes."""

from typing import Any

Family = dict[str, dict[str, Any]]

# No memory, as in the paper, and a context so narrow that it must learn what to leave out.
_MARKOV = {
    "agent.memory": False,
    "agent.encoder": "linear",
    "agent.context_size": 2,
    "agent.hypernetwork": True,
    "agent.hypernetwork_hidden": (16,),
}

ROOMS: Family = {
    "common": _MARKOV,
    "ensemble": {"iterations": 2500, "training.encoder_rate": 0.01, "training.blur": (0.1, 0.001)},
    "direct": {
        "iterations": 20000,
        "agent.policy_hidden": (),
        "training.policy_rate": 0.015,
        "training.encoder_rate": 0.001,
        "training.action_noise": (0.4, 0.015),
        "training.blur": (0.05, 0.001),
    },
    "model": {"model.real_steps": 10_000},
    "direct_model": {"iterations": 12000},
    "sac": {"iterations": 34000},
    "vic": {"sac.buffer_episodes": 32},
    "diayn": {"agent.policy_hidden": ()},
    "paper_nets": {"agent.context_size": 5},
    "paper": {"iterations": 1000},
}

# What `td` changes for long skills.
TD_LONG: dict[str, Any] = {
    "td.posterior": "linear",
    "iterations": 600,
    "training.action_noise": (0.4, 0.15),
    "agent.policy_hidden": (128, 128),
    "td.episodes": 16,
    "td.epochs": 4,
    "td.minibatches": 4,
    "td.discount": 0.985,
    "td.trace": 0.7,
    "td.kl": (0.07, 0.02),
    "td.critic_hidden": (128, 128),
    "td.critic_rate": (0.002, 0.0004),
}

# What `direct` changes in a user's world with a few discrete actions: each value, and the one that
# takes its place.
DIRECT_DISCRETE: dict[str, tuple[Any, Any]] = {
    "direct.alternatives": (None, 2),
    "direct.histories": (32, 8),
    "direct.skills": (4, 16),
    "agent.policy_hidden": ((32,), (64, 64)),
    "training.blur": ((0.1, 0.001), (0.2, 0.02)),
    "posterior.components": (1, 3),
    "posterior.rate": (0.02, 0.01),
    "posterior.prior_weight": (0.05, 0.2),
}

# METRA's protocol: one skill of 200 steps with no early end, and observations with the position.
# Only the score is told which entries that is.
ROBOTS: Family = {
    "common": {
        "world.skill_steps": 200,
        "world.params.exclude_current_positions_from_observation": False,
        "agent.encoder": "identity",
        "evaluation.outcome": ("0", "1"),
        "evaluation.resolution": 0.5,
        "evaluation.curve_points": 1,
    },
    "td": TD_LONG | {"log_every": 20},
    "model": {"model.real_steps": 200_000},
    "sac": {
        "iterations": 6000,
        "agent.policy_hidden": (128, 128),
        "posterior.hidden": (128, 128),
        "sac.hidden": (128, 128),
        "sac.episodes": 2,
        "sac.batch": 4,
        "sac.buffer_bytes": 2**27,
    },
    # A skill of one entry is an angle, which these two read as a unit vector in two dimensions.
    "csf": {"agent.skill_dim": 1},
    "metra": {"agent.skill_dim": 1},
    "smoke": {"log_every": 4, "evaluation.episodes": 64},
}

# A pixel is 0.34 wide, so perturbations stay large enough to cross one, and other noise is small.
IMAGES: Family = {
    "common": _MARKOV
    | {"agent.keypoints": 4, "training.blur": (0.03, 0.003), "evaluation.curve_points": 4},
    "ensemble": {
        "iterations": 800,
        "training.encoder_rate": 0.01,
        "training.action_noise": (0.1, 0.005),
        "ensemble.policy_delta": (0.3, 0.04),
        "ensemble.encoder_delta": (0.1, 0.02),
        "ensemble.trunk_batch": 128,
        "ensemble.chunk": 2,
    },
    "direct": {
        "iterations": 4000,
        "agent.image_filters": 1,
        "agent.policy_hidden": (8,),
        "training.policy_rate": 0.008,
        "training.encoder_rate": 0.005,
        "training.action_noise": (0.3, 0.08),
        "direct.last_step": 0,
        "direct.other_noise": 0.03,
    },
    # Inside a model there are no pixels, so iterations are cheap and every step can be noisy.
    "direct_model": {
        "iterations": 14000,
        "agent.dead_zone": 0.13,
        "training.policy_rate": 0.005,
        "training.action_noise": (0.3, 0.04),
        "posterior.prior_weight": 0.01,
        "direct.last_step": 0.3,
        "direct.other_noise": 1.0,
    },
    "sac": {"iterations": 27000, "sac.episodes": 16, "sac.batch": 16},
    "vic": {
        "training.blur": (0.03, 0.003),
        "training.action_noise": (0.3, 0.05),
        "training.policy_rate": 0.002,
        "sac.buffer_episodes": 64,
    },
    "diayn": {"agent.policy_hidden": ()},
    "paper_nets": {"agent.context_size": 5},
    "paper": {"iterations": 3000},
}
