"""Training on a user's world, with a user's networks, and from another agent."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import empjax
from empjax.agent import Agent
from empjax.training.seeds import evaluation_key, first_keys
from examples.networks import Attention, Mixture

from ..helpers import configure
from .worlds import Everything, Params, Walk, custom

KEY = jax.random.key(0)
SHORT = {"evaluation__rounds": 6, "evaluation__curve_rounds": 1, "evaluation__curve_points": 1}


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    config = custom("direct", iterations=400, world__skill_steps=2, world__resolution=0.1, **SHORT)
    return empjax.train(config, tmp_path_factory.mktemp("walk"), env=Walk())


def test_a_world_without_noise_scores_what_its_resolution_allows(walk):
    side = 4 / (0.1 * np.sqrt(2 * np.pi * np.e))  # In widths of the noise.
    assert 2 * np.log(side) - 0.3 < walk.result["nats"] < 2 * np.log(1 + side)
    assert walk.result["resolution"] == {"0": 0.1, "1": 0.1} and walk.result["ceiling"] is None
    assert {path.stem for path in (walk.workdir / "figures").iterdir()} == {"skills", "curve"}
    chex.assert_trees_all_equal(empjax.load(walk.workdir), walk.agent)


@pytest.mark.slow
def test_the_empowerment_of_one_history_falls_where_the_episode_is_about_to_end(walk):
    env, agent, params = Walk(), walk.agent, Params(max_steps_in_episode=50)
    observation, state = env.reset(KEY, params)

    def at(time):
        later = state.replace(time=time)
        return empjax.empowerment(agent, env, later, agent.begin(observation), params).nats

    early, late = jax.jit(jax.vmap(at))(jnp.array([0, 49]))
    assert early == pytest.approx(walk.result["nats"], abs=0.3) and late < early - 1


def test_skill_for_reaches_goals_with_no_further_training(walk):
    env, agent = Walk(), walk.agent

    def miss(key):
        observation, state = env.reset(key)
        goal = observation.at[:2].add(jax.random.uniform(key, (2,), minval=-1.6, maxval=1.6)[::-1])
        context = agent.begin(observation)
        skillset, skill = agent.skillset(context), agent.skill_for(context, goal)
        for _ in range(agent.skill_steps):
            action = agent.act(skillset, context, skill)
            observation, state, *_ = env.step(key, state, action)
            context = agent.observe(context, action, observation)
        return jnp.abs(observation - goal)[:2].max()

    assert jax.jit(jax.vmap(miss))(jax.random.split(KEY, 200)).max() < 0.15


def test_a_run_is_known_by_its_worlds_code_and_parameters(walk):
    class Edited(Walk):
        def show(self, state):
            return 2 * super().show(state)

    Edited.__module__, Edited.__qualname__ = Walk.__module__, Walk.__qualname__
    assert empjax.train(walk.config, walk.workdir, env=Walk()).result == walk.result
    with pytest.raises(empjax.EmpjaxError, match="env: other code"):
        empjax.train(walk.config, walk.workdir, env=Edited())
    with pytest.raises(empjax.EmpjaxError, match="speed: None there, 2.0 now"):
        empjax.train(walk.config, walk.workdir, env=Walk(), env_params=Params(speed=2.0))


def test_plot_labels_the_skills_in_the_users_units(walk):
    figure = empjax.plot(walk)
    trajectories = figure.subfigs[0].axes[0]
    assert (trajectories.get_xlabel(), trajectories.get_ylabel()) == (
        "observation 0",
        "observation 1",
    )
    assert np.ptp(trajectories.get_xlim()) == pytest.approx(4, abs=0.7)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_init_from_starts_at_that_agents_score(walk):
    config = custom(world__skill_steps=2, world__resolution=0.1, evaluation__rounds=6)
    run = empjax.train(config, env=Walk(), init_from=walk.agent)
    assert run.metrics[0]["eval_nats"] == pytest.approx(walk.result["nats"], abs=0.1)
    with pytest.raises(empjax.EmpjaxError, match="skill_dim=2, and this run has 3"):
        empjax.train(custom(agent__skill_dim=3), env=Walk(), init_from=walk.agent)


@pytest.mark.parametrize(("variants", "iterations"), [("smoke", 2), ("direct,smoke", 40)])
@pytest.mark.slow
def test_dicts_images_integers_and_early_ends_train_and_reload(tmp_path, variants, iterations):
    config = custom(
        variants, world__history_steps=2, world__history="skills", iterations=iterations
    )
    # So few iterations get no warm-up, and one full step on a smoke batch would scatter the skills.
    config.training.policy_rate, config.training.optimizer = 0.001, "adam"
    config.evaluation.rounds = 6  # A score after two rounds of fitting moves with the rounding.
    run = empjax.train(config, tmp_path, env=Everything(), env_params=Params(edge=4))
    # Training keeps the skills apart, and reaches each part of the agent.
    assert run.result["nats"] > 0.5
    first = jax.jit(Agent.create, static_argnums=1)(first_keys(0)[0], run.agent.spec, {}).params
    for part in first:
        assert optax.tree.norm(optax.tree.sub(first[part], run.agent.params[part])) > 1e-5
    assert run.result["left_out"].keys() == {"picture.1", "picture.2"}
    agent, observation = empjax.load(tmp_path), jax.device_get(Everything().reset(KEY)[0])
    context = agent.begin(observation)
    assert int(agent.act(agent.skillset(context), context, [0.5, 0.5])) in range(4)
    with pytest.raises(empjax.EmpjaxError, match="lacks 'room'"):
        agent.begin({name: x for name, x in observation.items() if name != "room"})


def test_memory_chain_scores_nothing(gymnax_broadcasting):
    config = custom("direct", world__name="MemoryChain-bsuite", iterations=50, **SHORT)
    assert -0.05 < empjax.train(config).result["nats"] < 0.005


@pytest.mark.slow
def test_an_attention_encoder_and_a_mixture_posterior_learn_the_password(tmp_path):
    config = configure("password", "direct", iterations=1200, **SHORT)
    run = empjax.train(config, tmp_path, encoder=Attention(), posterior=Mixture())
    assert 4 < run.result["nats"] < run.result["ceiling"]  # No memory scores 1.
    agent = empjax.load(tmp_path, encoder=Attention(), posterior=Mixture())
    key = evaluation_key(config.seed, config.iterations)
    score = empjax.evaluate(agent, *empjax.make("password"), key, rounds=6)
    assert score.nats == run.result["nats"]
    with pytest.raises(empjax.EmpjaxError, match="encoder=TheSameModule"):
        empjax.load(tmp_path)
    with pytest.raises(empjax.EmpjaxError, match="do not fit"):
        empjax.load(tmp_path, encoder=Attention(window=4))


@pytest.mark.slow
def test_the_default_method_takes_the_users_networks_too():
    config = configure("room", "", iterations=150, ensemble__pairs=8, **SHORT)
    run = empjax.train(config, encoder=Attention(window=2, width=4), posterior=Mixture())
    assert run.result["nats"] > run.result["untrained_nats"] + 1


class NoCarry(nn.Module):
    def __call__(self, carry, action, observation):
        return observation


class Lengthens(nn.Module):
    def __call__(self, carry, action, observation):
        return jnp.append(action if carry is None else carry, 0), observation


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"encoder": Attention}, "instance of a module"),
        ({"encoder": NoCarry()}, r"\(carry, features\)"),
        ({"encoder": Lengthens()}, "changes shapes: carry"),
        ({"posterior": Mixture(skill_dim=3)}, "log_prob"),
        ({"posterior": nn.Dense(2)}, r"\(context, outcome\)"),
    ],
)
def test_a_network_that_breaks_the_protocol_is_told_it(own, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        empjax.train(configure("password", "direct,smoke"), **own)
