"""The protocols that a user's encoder and posterior follow, and the checks that they do."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp

from ..envs import checks
from ..envs.actions import Actions
from ..envs.observations import Observations
from ..errors import EmpjaxError
from ..types import Params, PyTree
from .agent import Agent
from .spec import Spec

ENCODER = (
    "An encoder is a linen module: (carry, action, observation) -> (carry, features), where the "
    "carry is None at the reset. It may have no variables but `params`, and no random draws."
)
POSTERIOR = (
    "A posterior is a linen module: (context, outcome) -> a distribution with log_prob(skill), a "
    "scalar, and mean(), shaped like the skill. It may have no variables but `params`."
)


def attach_encoder(agent: Agent, encoder: nn.Module | None) -> Agent:
    """Gives a restored agent back the user's encoder, if it was trained with one."""
    if agent.spec.encoder != "own":
        if encoder is not None:
            raise EmpjaxError("This agent has a built-in encoder. Leave encoder= out.")
        return agent
    if encoder is None:
        raise EmpjaxError(
            "This agent has the user's own encoder, and a run directory holds no code. "
            "Open it in Python, with empjax.load(workdir, encoder=TheSameModule())."
        )
    size = encoder_size(encoder, agent.spec.actions, agent.spec.observations)
    spec = dataclasses.replace(agent.spec, own_encoder=encoder, context_size=size)
    fresh = jax.eval_shape(lambda: Agent.create(jax.random.key(0), spec, agent.statistics))
    if checks.shapes(fresh.params) != checks.shapes(agent.params):
        raise EmpjaxError(
            "The saved weights do not fit this encoder. Pass the module that the agent was "
            "trained with, with the same sizes."
        )
    return agent.replace(spec=spec)


def encoder_size(encoder: nn.Module, actions: Actions, observations: Observations) -> int:
    """Traces a reset and a step of the user's encoder. Returns the length of its features."""

    def two_steps() -> PyTree:
        inputs = jnp.zeros(actions.size), observations.unflatten(jnp.zeros(observations.size))
        first, weights = encoder.init_with_output(jax.random.key(0), None, *inputs)
        return weights, first, encoder.apply(weights, first[0], *inputs)

    _require_module("encoder", encoder, ENCODER)
    with checks.tracing("The encoder", ENCODER):
        weights, first, second = jax.eval_shape(two_steps)
        _require_weights("encoder", weights, ENCODER)
        if not isinstance(first, tuple) or len(first) != 2 or first[1].ndim != 1:
            raise EmpjaxError(f"The encoder must return a carry and a vector. {ENCODER}")
    checks.require_same("The encoder", {"carry": first[0]}, {"carry": second[0]})
    return len(first[1])


def check_posterior(posterior: nn.Module, spec: Spec) -> None:
    """Traces the user's posterior on the inputs that it will get."""

    def calls() -> PyTree:
        inputs = jnp.zeros(spec.feature_size()), jnp.zeros(spec.embedding_size())
        found, weights = posterior.init_with_output(jax.random.key(0), *inputs)
        return weights, found.log_prob(spec.skills.blank()), found.mean()

    if spec.skill_count:
        raise EmpjaxError(
            "posterior= is for continuous skills. With agent.skill_count the posterior is a "
            "softmax, whose layers posterior.hidden sets. Leave one of the two out."
        )
    _require_module("posterior", posterior, POSTERIOR)
    with checks.tracing("The posterior", POSTERIOR):
        weights, log_prob, mean = jax.eval_shape(calls)
    _require_weights("posterior", weights, POSTERIOR)
    if (log_prob.shape, mean.shape) != ((), (spec.skill_dim,)):
        raise EmpjaxError(
            f"The posterior's log_prob has shape {log_prob.shape} and its mean {mean.shape}, "
            f"for skills of shape ({spec.skill_dim},). {POSTERIOR}"
        )


def _require_module(what: str, module: object, protocol: str) -> None:
    if not isinstance(module, nn.Module):
        raise EmpjaxError(f"{what}= takes an instance of a module, not {module!r:.80}. {protocol}")
    try:
        hash(module)
    except TypeError:
        raise EmpjaxError(f"The {what} has a list, dict or array as a field. Use tuples.") from None


def _require_weights(what: str, weights: Params, protocol: str) -> None:
    if set(weights) - {"params"} or any(x.dtype != jnp.float32 for x in jax.tree.leaves(weights)):
        raise EmpjaxError(f"The {what} has variables that are not float32 parameters. {protocol}")
