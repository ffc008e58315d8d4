"""Every setting, with its default and its limits. docs/config.md says what each one does."""

from typing import Any

from .kinds import (
    NAME,
    SWITCH,
    TEXT,
    Kind,
    choice,
    count,
    count_or_range,
    number,
    optional,
    several,
)

_RATE, _SHARE, _GAIN = number(0, 10), number(0, 1), number(0, 100)
_WIDTHS, _BATCH, _STEPS = several(count(1, 4096)), count(1, 2**20), count(1, 10_000)

BASELINES = ("vic", "diayn", "csf", "metra")

SETTINGS: dict[str, tuple[Any, Kind]] = {
    "seed": (0, count(0, 2**32 - 1)),
    "iterations": (1000, count(1, 10**9)),
    "log_every": (None, optional(count(1, 10**6))),
    "method": ("ensemble", choice("ensemble", "direct", "td", *BASELINES, "own")),
    "variants": ((), several(TEXT)),
    "world.name": ("password", TEXT),
    "world.history_steps": (None, optional(count_or_range(0, 100_000))),
    "world.skill_steps": (None, optional(_STEPS)),
    "world.history": ("zero", TEXT),
    "world.outcome": (None, optional(several(NAME))),
    "world.resolution": (None, optional(several(number(0, 1e30), one_number_fits=True))),
    "agent.skill_dim": (2, count(1, 32)),
    "agent.skill_count": (None, optional(count(2, 4096))),
    "agent.image_encoder": ("keypoints", optional(choice("keypoints", "conv"))),
    "agent.conv_widths": ((12, 24, 6), several(count(1, 4096), 3)),
    "agent.keypoints": (0, optional(count(0, 256))),
    "agent.image_filters": (0, count(0, 32)),
    "agent.sharpness": (3.0, number(0.1, 20)),
    "agent.encoder": ("gated", choice("gated", "mixed", "linear", "plain", "identity", "own")),
    "agent.memory": (True, SWITCH),
    "agent.context_size": (4, optional(count(1, 1024))),
    "agent.gate_bias": ((-2.0, -1.0), several(number(-20, 20), 2)),
    "agent.rotate": (False, SWITCH),
    "agent.feedback": (0.0, _GAIN),
    "agent.encoder_hidden": ((16,), _WIDTHS),
    "agent.policy_hidden": ((), _WIDTHS),
    "agent.policy_skip": (True, SWITCH),
    "agent.products": (False, optional(SWITCH)),
    "agent.clock": (0, count(0, 32)),
    "agent.dead_zone": (0.0, number(0, 0.99)),
    "agent.hypernetwork": (True, SWITCH),
    "agent.hypernetwork_hidden": ((8,), _WIDTHS),
    "agent.hypernetwork_gain": (0.3, _GAIN),
    "training.optimizer": ("soap", choice("soap", "adam")),
    "training.policy_rate": (0.02, _RATE),
    "training.encoder_rate": (0.005, _RATE),
    "training.anneal": (True, SWITCH),
    "training.action_noise": ((0.5, 0.02), several(number(0, 10), 2)),
    "training.blur": ((0.15, 0.002), several(number(0, 10), 2)),
    "posterior.hidden": ((32, 32), _WIDTHS),
    "posterior.skip": (True, SWITCH),
    "posterior.components": (1, count(1, 32)),
    "posterior.prior_weight": (0.05, number(0, 0.99)),
    "posterior.rate": (0.01, _RATE),
    "ensemble.steps": (1, _STEPS),
    "ensemble.pairs": (32, count(1, 2**16)),
    "ensemble.policy_delta": ((0.2, 0.01), several(number(1e-6, 10), 2)),
    "ensemble.encoder_delta": ((0.2, 0.02), several(number(1e-6, 10), 2)),
    "ensemble.delta_spread": (1.0, number(1, 1000)),
    "ensemble.posteriors": ("heads", choice("heads", "whole", "loose")),
    "ensemble.members_read": ("offset", choice("offset", "value")),
    "ensemble.trunk_steps": (2, _STEPS),
    "ensemble.trunk_batch": (256, _BATCH),
    "ensemble.member_rate": (0.03, _RATE),
    "ensemble.critics": ("linear", choice("linear", "mlp")),
    "ensemble.critic_hidden": ((32, 32), _WIDTHS),
    "ensemble.critic_rate": (0.5, _SHARE),
    "ensemble.encoder_actor_hidden": ((), _WIDTHS),
    "ensemble.chunk": (32, _BATCH),
    "direct.histories": (64, _BATCH),
    "direct.skills": (2, count(1, 1024)),
    "direct.last_step": (0.3, number(0, 0.99)),
    "direct.widest_probe": (0.0, number(0, 10)),
    "direct.other_noise": (1.0, number(1e-3, 1)),
    "direct.alternatives": (0, optional(count(0, 256))),
    "direct.novelty": (0.7, _SHARE),
    "direct.entropy_weight": ((0.3, 0.1), several(number(1e-9, 100), 2)),
    "td.posterior": (None, optional(choice("network", "linear"))),
    "td.episodes": (128, _BATCH),
    "td.epochs": (1, count(1, 1000)),
    "td.minibatches": (1, count(1, 1000)),
    "td.discount": (1.0, _SHARE),
    "td.trace": (0.8, _SHARE),
    "td.kl": ((0.01, 0.001), several(number(1e-9, 10), 2)),
    "td.critic_hidden": ((32, 32), _WIDTHS),
    "td.critic_rate": ((0.005, 0.0005), several(number(1e-9, 10), 2)),
    "td.reach": ((6.0, 2.5), several(number(0.1, 1000), 2)),
    "sac.episodes": (32, _BATCH),
    "sac.batch": (32, _BATCH),
    "sac.buffer_episodes": (256, count(1, 2**30)),
    "sac.buffer_bytes": (2**25, count(1, 2**40)),
    "sac.hidden": ((48, 48), _WIDTHS),
    "sac.rate": (0.005, _RATE),
    "sac.target_rate": (0.3, _SHARE),
    "sac.discount": (0.99, _SHARE),
    "sac.entropy_weight": ((0.05, 0.005), several(number(1e-9, 100), 2)),
    "sac.squash": (True, SWITCH),
    "model.enabled": (False, SWITCH),
    "model.real_steps": (50_000, count(1, 10**8)),
    "model.rounds": (5, count(1, 1000)),
    "model.members": (2, count(1, 32)),
    "model.width": (48, count(2, 2048)),
    "model.fit_steps": (8000, count(10, 10**6)),
    "model.rate": (0.005, number(1e-9, 10)),
    "evaluation.rounds": (64, _STEPS),
    "evaluation.curve_rounds": (6, _STEPS),
    "evaluation.curve_points": (8, _STEPS),
    "evaluation.episodes": (None, optional(count(64, 2**24))),
    "evaluation.outcome": (None, optional(several(NAME))),
    "evaluation.resolution": (None, optional(several(number(0, 1e30), one_number_fits=True))),
    "evaluation.goal_range": (0.0, number(0, 1e30)),
}

DEFAULTS = {key: default for key, (default, _) in SETTINGS.items()}

# A run directory's default name has a hash of its settings. So that a run keeps its name across
# releases, these newer settings count only where they differ from their defaults.
NEWER = (
    "agent.skill_count",
    "agent.image_encoder",
    "agent.conv_widths",
    "ensemble.members_read",
    "sac.squash",
    "direct.alternatives",
    "direct.novelty",
    "direct.entropy_weight",
    *(f"evaluation.{x}" for x in ("episodes", "outcome", "resolution", "goal_range")),
)
# Sections of the config that only some methods read.
SECTIONS = {"sac": (*BASELINES, "own"), "td": ("td", "own")}

SEEDS = count(1, 10_000)
NO_WORLD = "data"  # `world.name` in a run that has logged data and no environment.
HISTORIES = ("zero", "random", "skills")

# The papers' worlds' parameters. A user's world takes the fields of its own `EnvParams`.
WORLD_PARAMS: dict[str, Kind] = {
    "curriculum": SWITCH,
    "bits": count(1, 64),
    "wait": count(0, 10_000),
}
