"""The variants, each as its difference from the defaults, and how they combine."""

import itertools
import re
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from ..errors import EmpjaxError, unknown
from .checks import flatten, nest, override
from .families import DIRECT_DISCRETE, TD_LONG, Family
from .settings import BASELINES, DEFAULTS


class Variant(NamedTuple):
    """A named set of settings.

    Attributes:
        summary: A line for `--help`.
        settings: They override a world's own.
        includes: Other layers of settings, which are applied first.
        beneath: A world's own settings override these, and not the other way round.
    """

    summary: str
    settings: dict[str, Any]
    includes: tuple[str, ...] = ()
    beneath: bool = False


# What the baselines share.
_SAC: dict[str, Any] = {
    "iterations": 8000,
    "agent.policy_hidden": (32,),
    "agent.hypernetwork": False,
    "training.policy_rate": 0.002,
    "training.encoder_rate": 0.001,
    "training.action_noise": (0.3, 0.05),
    "training.blur": (0.0, 0.0),
    "posterior.rate": 0.005,
}


# `td` as it suits short skills.
_TD: dict[str, Any] = {
    "method": "td",
    "iterations": 5000,
    "training.policy_rate": 0.001,
    "training.encoder_rate": 0.0003,
    "training.action_noise": (0.4, 0.03),
    "training.blur": (0.1, 0.002),
    "agent.policy_hidden": (32,),
    "agent.hypernetwork": False,
}

_SMOKE_MODEL = {"model.rounds": 2, "model.fit_steps": 40}

# Applied in this order, whatever order they are named in.
VARIANTS = {
    "direct": Variant(
        "the same objective by back-propagation: faster, and for networks of any size",
        {
            "method": "direct",
            "iterations": 4000,
            "agent.context_size": 8,
            "agent.policy_hidden": (32,),
            "agent.hypernetwork": False,
            "training.policy_rate": 0.005,
            "training.encoder_rate": 0.003,
            "training.action_noise": (0.3, 0.02),
            "training.blur": (0.1, 0.002),
            "posterior.rate": 0.02,
        },
        beneath=True,
    ),
    "td": Variant(
        "the same objective by a learned value: for long skills, and Gymnasium's worlds",
        _TD,
        ("direct",),
    ),
    "vic": Variant(
        "baseline: VIC, rewarded for a last observation that names the skill",
        {
            "method": "vic",
            "training.policy_rate": 0.005,
            "training.action_noise": (0.3, 0.025),
            "training.blur": (0.05, 0.002),
            "posterior.prior_weight": 0.01,
        },
        ("sac",),
    ),
    "diayn": Variant(
        "baseline: DIAYN, rewarded for every observation that names the skill",
        {
            "method": "diayn",
            "training.policy_rate": 0.001,
            "training.action_noise": (0.1, 0.03),
            "sac.buffer_episodes": 4096,
            "sac.entropy_weight": (0.1, 0.1),
        },
        ("sac",),
    ),
    "csf": Variant(
        "baseline: contrastive successor features",
        {"method": "csf", "sac.buffer_episodes": 4096, "sac.entropy_weight": (0.05, 0.1)},
        ("sac",),
    ),
    "metra": Variant(
        "baseline: METRA, rewarded for moving far along the skill's direction",
        {"method": "metra", "sac.buffer_episodes": 4096, "sac.entropy_weight": (0.4, 0.4)},
        ("sac",),
    ),
    "paper_nets": Variant(
        "the papers' networks: a small learned context, no skip paths",
        {
            "agent.encoder": "plain",
            "agent.context_size": 4,
            "agent.policy_hidden": (16, 16),
            "agent.policy_skip": False,
            "agent.products": False,
            "agent.clock": 0,
            "agent.dead_zone": 0.0,
            "agent.hypernetwork": True,
            "agent.hypernetwork_hidden": (32,),
            # These networks learn nothing at the linear policy's rates and blur.
            "agent.hypernetwork_gain": 0.03,
            "training.policy_rate": 0.008,
            "training.encoder_rate": 0.008,
            "training.action_noise": (0.3, 0.02),
            "training.blur": (0.03, 0.002),
            "ensemble.policy_delta": (0.3, 0.03),
            "ensemble.encoder_delta": (0.3, 0.03),
        },
    ),
    "paper": Variant(
        "every published setting; meant for an accelerator",
        {
            "iterations": 5000,
            "log_every": 1,
            "training.policy_rate": 1.5e-5,
            "training.encoder_rate": 1.5e-5,
            "posterior.hidden": (32, 32),
            "posterior.skip": False,
            "posterior.components": 1,
            "posterior.rate": 3e-4,
            "ensemble.steps": 300,
            "ensemble.pairs": 16,
            "ensemble.members_read": "value",
            "ensemble.posteriors": "whole",
            "ensemble.trunk_steps": 300,
            "ensemble.trunk_batch": 32,
            "ensemble.member_rate": 3e-4,
            "ensemble.critics": "mlp",
            "ensemble.critic_rate": 3e-4,
            "ensemble.encoder_actor_hidden": (32,),
            "evaluation.curve_points": 50,
        },
        ("paper_nets",),
    ),
    "paper_laptop": Variant(
        "`paper`, with the counts and the rates changed to suit a CPU",
        {
            "iterations": 4000,
            "log_every": None,
            "training.policy_rate": 0.004,
            "training.encoder_rate": 0.004,
            "ensemble.steps": 2,
            "ensemble.pairs": 8,
            "ensemble.member_rate": 0.01,
            "ensemble.critic_rate": 0.01,
            "evaluation.curve_points": 8,
        },
        ("paper_nets", "paper"),
    ),
    "model": Variant(
        "trains inside a learned model of the world, from few real steps; with any method",
        {"model.enabled": True},
    ),
    "markov": Variant("ablation: no memory", {"agent.memory": False}),
    "fixed": Variant("ablation: the encoder is never trained", {"training.encoder_rate": 0.0}),
    "identity": Variant("ablation: the context is the observation", {"agent.encoder": "identity"}),
    "loose": Variant(
        "ablation: one posterior, not told the perturbation", {"ensemble.posteriors": "loose"}
    ),
    "smoke": Variant(
        "tiny sizes, for tests",
        {
            "iterations": 8,
            "ensemble.pairs": 4,
            "ensemble.trunk_steps": 1,
            "ensemble.trunk_batch": 16,
            "direct.histories": 8,
            "td.episodes": 4,
            "evaluation.rounds": 2,
            "evaluation.curve_rounds": 1,
            "evaluation.curve_points": 2,
        },
    ),
}

_METHODS = ("direct", "td", *BASELINES)
_CONFLICTS = {pair: "each is a method of its own" for pair in itertools.combinations(_METHODS, 2)}
_CONFLICTS["fixed", "identity"] = "`identity` has no encoder to leave untrained"
_CONFLICTS["paper", "paper_laptop"] = "`paper_laptop` is `paper` with smaller counts"
for _name in _METHODS:
    for _paper in ("paper", "paper_laptop"):
        _CONFLICTS[_name, _paper] = (
            f"`{_paper}` is the per-parameter method. For its networks use {_name},paper_nets"
        )
    _CONFLICTS[_name, "loose"] = (
        f"`loose` removes the per-parameter posteriors, and `{_name}` has none"
    )


def build(
    variants: str,
    common: dict[str, Any],
    family: Family | None = None,
    *,
    method: str = "",
    **tuned: dict[str, Any],
) -> ConfigDict:
    """Returns a locked config. Every file in configs/ is one call of this.

    Args:
        variants: Names from `VARIANTS`, with commas between.
        common: The world's settings, by dotted key.
        family: Settings shared with similar worlds, which the world's own override.
        method: The variant to use when `variants` names no method, if not the default method.
        **tuned: The world's settings for one variant, applied after that variant's own. Those
            under `ensemble` apply to the default method, those under `sac` to every baseline, and
            those under `direct_model` to those two variants together.
    """
    if not set(_parse(variants)) & set(_METHODS):
        variants = f"{method},{variants}"
    names, tuned = _parse(variants), tuned | {"common": common}
    for name in set(tuned) - {"common", "ensemble", "sac", "direct_model", *VARIANTS}:
        raise unknown("variant", name, ["ensemble", "sac", *VARIANTS])
    order = ["common", *(() if set(names) & set(_METHODS) else ["ensemble"])]
    order += [layer for name in names for layer in (*VARIANTS[name].includes, name)]
    if {"direct", "model"} <= set(names):
        order.insert(order.index("model"), "direct_model")
    own = {name: variant.settings for name, variant in VARIANTS.items()} | {"sac": _SAC}
    layers: list[dict[str, Any]] = [
        DEFAULTS,
        *(own.pop(name) for name in order if name in VARIANTS and VARIANTS[name].beneath),
    ]
    layers += [source.get(name, {}) for name in order for source in (own, family or {}, tuned)]
    flat = {key: value for layer in layers for key, value in layer.items()}
    if "smoke" in names:
        flat["ensemble.steps"] = min(flat["ensemble.steps"], 2)
        flat |= _SMOKE_MODEL if "model" in names else {}
    return nest(flat | {"variants": names})


def with_model(config: ConfigDict) -> ConfigDict:
    """Adds the variant `model` to a config that has been loaded."""
    names = _parse(",".join(x for x in (*config.variants, "model") if x in VARIANTS))
    flat = flatten(config)
    smaller = {k: x for k, x in _SMOKE_MODEL.items() if "smoke" in names and flat[k] == DEFAULTS[k]}
    return override(config, VARIANTS["model"].settings | smaller | {"variants": names})


def check_model(config: ConfigDict) -> None:
    """Refuses settings of a learned model in a run that would not use one."""
    for key, value in flatten(config.model, "model.").items():
        if value != DEFAULTS[key] and not config.model.enabled:
            raise EmpjaxError(
                f"{key} has no effect without the variant `model`. Add it, as in "
                "--config=NAME:direct,model."
            )


def for_td(config: ConfigDict, long_skills: bool) -> ConfigDict:
    """Chooses the posterior of `td`. For long skills, settings that the user left alone follow."""
    if not long_skills:
        return override(config, {"td.posterior": "network"})
    flat, short = flatten(config), DEFAULTS | _TD
    return override(config, {key: x for key, x in TD_LONG.items() if flat[key] == short[key]})


def for_direct(config: ConfigDict, few_actions: bool) -> ConfigDict:
    """Chooses `direct.alternatives`. For a few discrete actions, settings left alone follow."""
    if not few_actions:
        return override(config, {"direct.alternatives": 0})
    flat = flatten(config)
    return override(config, {k: new for k, (old, new) in DIRECT_DISCRETE.items() if flat[k] == old})


def check_applied(config: ConfigDict) -> None:
    """Refuses a config that is labelled with a variant whose settings it does not have."""
    flat = flatten(config)
    for name in (name for name in config.variants if name in VARIANTS):
        wanted = {k: x for k, x in VARIANTS[name].settings.items() if x != DEFAULTS[k]}
        if "method" in wanted and config.method != "own":
            wanted = {"method": wanted["method"]}
        if not any(flat[key] == value for key, value in wanted.items()):
            key = next(iter(wanted))
            raise EmpjaxError(
                f"The config is labelled {name!r}, but {key} is {flat[key]!r} and not "
                f"{wanted[key]!r}. Choose variants when you load it, as in --config=NAME:{name} "
                f"or load_config(NAME, {name!r}), and leave that setting alone."
            )


def _parse(text: str) -> tuple[str, ...]:
    given = re.findall(r"[^\s,]+", text)
    for name in given:
        if name not in VARIANTS:
            raise unknown("variant", name, VARIANTS)
    for (first, second), reason in _CONFLICTS.items():
        if first in given and second in given:
            raise EmpjaxError(f"The variants {first} and {second} do not combine: {reason}.")
    return tuple(name for name in VARIANTS if name in given)
