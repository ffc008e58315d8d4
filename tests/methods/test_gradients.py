"""Both methods only sample the world. On `Line`, `jax.grad` can pass through it and check them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from empjax.devices import parallel
from empjax.methods import Direct, Ensemble, Schedule, Trainable
from empjax.methods.ensemble.groups import perturb
from empjax.methods.ensemble.trials import Update, draw_batch

from ..helpers import Line, configure, task_of, untrained


class Differentiable(Line):
    _transition_gradients_enabled = True


TASK = task_of(Line())
KEY = jax.random.key(0)
STEADY = {
    "agent__skill_dim": 1,
    "agent__context_size": 2,
    "agent__gate_bias": (0, 1),
    "training__anneal": False,
    "training__blur": (0, 0),
    "posterior__hidden": (16,),
    "posterior__rate": 3e-3,
}


def flat(tree):
    return np.asarray(ravel_pytree(tree)[0])


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def jostled(config):
    """Returns an agent with no weight at zero, so that every part has a gradient."""
    agent = untrained(TASK, config)
    weights, unravel = ravel_pytree(agent.params)
    params = unravel(weights + 0.05 * jax.random.normal(KEY, weights.shape))
    # The policy's linear path reads the memory firmly, so that η matters. Rows: z, o, memory.
    layer = params["policy"]["params"][max(params["policy"]["params"])]
    layer["kernel"] = layer["kernel"].at[3:5].add(1.0)
    return agent.replace(params=params)


def true_gradient(agent, module, posterior, noise, through_q=True):
    """Back-propagates I^V through the world, using none of the library's rollout."""
    env, params = Differentiable(), TASK.params

    def nats(weights, key):
        actor, keys = agent.replace(params=weights), jax.random.split(key, 7)
        observation, state = env.reset_env(keys[0], params)
        context = actor.begin(observation)
        observation, state, *_ = env.step_env(keys[1], state, jnp.zeros(1), params)
        first = context = actor.observe(context, jnp.zeros(1), observation)
        skill = jax.random.uniform(keys[2], (1,), minval=-1)
        for step in range(2):
            raw_action = actor.raw_action(actor.skillset(first), context, skill)
            action = jnp.clip(raw_action + noise * jax.random.normal(keys[3 + step], (1,)), -1, 1)
            observation, state, *_ = env.step_env(keys[5 + step], state, action, params)
            context = actor.observe(context, action, observation)
        features = first.features if through_q else jax.lax.stop_gradient(first.features)
        return module.apply(posterior, features, observation).information(skill)

    keys = jax.random.split(jax.random.key(1), 100_000)
    return jax.jit(jax.grad(lambda w: jax.vmap(nats, (None, 0))(w, keys).mean()))(agent.params)


def repeat(step, state, count):
    keys = jax.random.split(KEY, count)
    return parallel.jit(lambda state, keys: jax.lax.scan(lambda s, k: step(k, s), state, keys))(
        state, keys
    )


@pytest.mark.parametrize(
    "kind", ["default", *(pytest.param(x, marks=pytest.mark.slow) for x in ("published", "value"))]
)
def test_ensemble_gradients_point_the_way_jax_grad_does(kind):
    published = {
        "ensemble__posteriors": "whole",
        "ensemble__critics": "mlp",
        "ensemble__critic_hidden": (8,),
        "ensemble__steps": 2,
        "ensemble__member_rate": 3e-3,
        "ensemble__critic_rate": 3e-3,
        "ensemble__pairs": 64,
        "ensemble__members_read": "value" if kind == "value" else "offset",
    }
    config = configure(
        "password",
        **STEADY,
        **(
            published
            if kind != "default"
            else {"ensemble__pairs": 128, "ensemble__critic_rate": 0.02}
        ),
        training__action_noise=(0, 0),
        ensemble__policy_delta=(0.1, 0.1),
        ensemble__encoder_delta=(0.1, 0.1) if kind != "default" else (0.02, 0.02),
    )
    agent, method, schedule = (
        jostled(config),
        Ensemble().configured(config),
        Schedule.at(config, 0),
    )
    # The reference's posterior: a trunk fitted to the same agent.
    reference = Ensemble().configured(
        configure("password", **STEADY, training__action_noise=(0, 0))
    )
    trunk = jax.jit(reference.init)(KEY, TASK, agent).trunk
    trunk, _ = repeat(
        lambda key, trunk: (reference.fit_trunk(key, TASK, agent, trunk, schedule), None),
        trunk,
        300,
    )
    # Whole posteriors follow a change in c0, so for them it has no effect through q.
    truth = true_gradient(agent, reference.posterior(agent), trunk.params, 0, kind == "default")
    learner = jax.jit(method.init)(KEY, TASK, agent)

    for name, weights, part in (("skills", "policy", "policy"), ("encoder", "base", "encoder")):
        group, start = method.groups(agent)[name], learner.groups[name]

        def step(key, state, group=group, start=start):
            """Fits the members, and measures the actor's gradient without taking its step."""
            update = Update(group, TASK, agent, trunk.params, schedule, group.delta[0])
            state, _ = method.update_actor_critic(key, update, state)
            batch = draw_batch(method.settings.ensemble, update, key)
            grads = jax.grad(method.actor_loss)(start.actor.params, update, state.members, batch)
            return state._replace(actor=start.actor), grads

        grads = repeat(step, start, 600 if kind != "default" else 200)[1][weights]
        ascent = -flat(jax.tree.map(lambda g: g[len(g) // 2 :].mean(0), grads))
        assert cosine(ascent, flat(truth[part])) > (0.85 if kind != "default" else 0.98), name


@pytest.mark.parametrize("hypernetwork", [False, True])
def test_direct_gradient_agrees_with_jax_grad(hypernetwork):
    config = configure(
        "password",
        "direct",
        **STEADY,
        agent__policy_hidden=(4,),
        agent__hypernetwork=hypernetwork,
        training__action_noise=(0.3, 0.3),
        direct__histories=512,
        direct__other_noise=1,
    )
    agent, method, schedule = (
        jostled(config),
        Direct().configured(config),
        Schedule.at(config, 0),
    )

    def step(key, posterior):
        grads, _ = method.gradient(
            key, TASK, agent, agent.params | {"posterior": posterior.params}, schedule
        )
        return posterior.descend(grads["posterior"], 3e-3), None

    posterior, _ = repeat(
        step,
        Trainable.create(jax.jit(method.init)(KEY, TASK, agent).params["posterior"], "soap"),
        100,
    )
    params = agent.params | {"posterior": posterior.params}
    _, grads = repeat(
        lambda key, _: (None, method.gradient(key, TASK, agent, params, schedule)[0]), None, 400
    )
    truth = true_gradient(agent, method.posterior(agent), posterior.params, 0.3)
    for part in truth:
        estimate = -flat(jax.tree.map(lambda g: g.mean(0), grads[part]))
        assert np.linalg.norm(estimate - flat(truth[part])) < 0.15 * np.linalg.norm(
            flat(truth[part])
        ), part


def test_member_i_changes_parameter_i_only():
    params = untrained(TASK, configure("password", "paper_nets")).params
    for part in ("policy", "encoder"):
        indices = jnp.arange(len(flat(params[part])))
        moved = jax.vmap(lambda i, part=part: ravel_pytree(perturb(params[part], i, 0.25))[0])(
            indices
        )
        change = np.asarray(moved) - flat(params[part])
        np.testing.assert_allclose(np.diag(change), 0.25, atol=1e-6)
        assert np.count_nonzero(change) == len(indices)
