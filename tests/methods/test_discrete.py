"""Discrete actions, and discrete skills."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.agent import rollout
from empjax.config import differences
from empjax.config.families import DIRECT_DISCRETE
from empjax.devices import parallel
from empjax.methods import direct
from empjax.methods.baselines import sphere
from empjax.training import program
from empjax.training.problem import Problem
from examples.networks import Mixture

from ..custom.odd_worlds import Point
from ..custom.worlds import Grid, Walk, custom
from ..helpers import configure, trainer_of


def end_points(task, agent, count=2048):
    def end(key):
        return rollout.play(rollout.Keys.split(key), task, agent).last

    return np.asarray(jax.jit(jax.vmap(end))(jax.random.split(jax.random.key(0), count)))


def entropy(points):
    shares = np.unique(points, axis=0, return_counts=True)[1] / len(points)
    return -shares @ np.log(shares)


def trained(config, env):
    trainer, start = trainer_of(config, env)
    ((state, _),) = trainer.advance([(0, start, config.iterations)])
    return trainer.problem.task, start.agent, state[0]


def test_direct_spreads_its_skills_over_every_cell_of_a_grid():
    config = custom("direct", iterations=600, world__skill_steps=3, agent__policy_hidden=(24,))
    task, before, after = trained(config, Grid())
    exact = np.log(25)
    assert entropy(end_points(task, before)) < exact - 0.6
    assert entropy(end_points(task, after)) > exact - 0.2


def test_novelty_counts_the_other_skills_that_end_alike():
    ends = jnp.array([[0.0], [0.0], [0.0], [5.0]])
    found = jax.vmap(lambda x: direct._novelty(x, ends, 0.1), axis_name=direct.SKILLS)(ends)
    np.testing.assert_allclose(found, np.log(4 / (direct.UNSEEN + np.array([2, 2, 2, 0]))), 1e-5)


def test_only_discrete_actions_change_the_settings_of_direct():
    config = custom("direct", training__blur=(0.5, 0.5))
    changed = {
        key for key, *_ in differences(*(Problem(config, x).config for x in (Walk(), Grid())))
    }
    assert changed == {"world.name", *DIRECT_DISCRETE} - {"training.blur"}
    with pytest.raises(empjax.EmpjaxError, match="alternatives is for discrete actions"):
        Problem(custom(direct__alternatives=2), Walk())


def test_diayn_learns_to_end_each_discrete_skill_in_its_own_cell():
    config = custom("diayn", iterations=600, agent__skill_count=4, world__skill_steps=2)
    config.training.policy_rate, config.training.optimizer = 0.01, "adam"
    task, before, after = trained(config, Point(move=lambda x, a: x + jnp.round(0.7 * a)))
    assert entropy(end_points(task, before)) < np.log(4) - 0.5
    assert entropy(end_points(task, after)) == pytest.approx(np.log(4), abs=0.01)


@pytest.mark.parametrize("variants", ["", "paper_laptop", "td", "vic", "csf", "metra"])
def test_every_other_method_can_take_a_step_with_discrete_skills(variants):
    problem = Problem(configure("room", f"{variants},smoke", agent__skill_count=3))
    shared = problem.method, problem.task

    def step(blank):
        state = program.initial(*shared, blank, 0)
        return program.advance(shared, 0, state, 0, 1)[1]

    blank = problem.blank_agent(problem.statistics)
    assert "train_nats" in jax.eval_shape(parallel.on_one_device(step), blank)


def test_a_skill_is_an_integer_in_every_call_of_a_saved_agent(tmp_path):
    config = custom(agent__skill_count=5, world__skill_steps=2, training__optimizer="adam")
    config.evaluation.rounds = 4
    run, env = empjax.train(config, tmp_path, env=Point()), Point()
    assert run.result["nats"] == pytest.approx(np.log(5), abs=0.02)
    agent, (first, state) = empjax.load(tmp_path), env.reset(jax.random.key(0))
    start = context = agent.begin(first)
    for _ in range(2):
        action = agent.act(agent.skillset(start), context, 3)
        observation, state, *_ = env.step(jax.random.key(0), state, action)
        context = agent.observe(context, action, observation)
    assert (agent.skill_count, agent.skill_for(start, observation)) == (5, 3)
    assert -0.05 < agent.log_posterior(start, observation, 3) <= 0
    for skill in (5, -1, 0.5, [0.5, 0.5]):
        with pytest.raises(empjax.EmpjaxError, match="one integer from 0 to 4"):
            agent.act(agent.skillset(start), start, skill)


def test_the_directions_of_discrete_skills_are_the_corners_of_a_simplex():
    corners = np.array([sphere.direction(skill, 4) for skill in range(4)])
    np.testing.assert_allclose(corners @ corners.T, (4 * np.eye(4) - 1) / 3, atol=1e-6)
    # A long move along one of them names that skill.
    assert sphere.contrastive_nats(30 * corners[:1], corners[0], 4) == pytest.approx(np.log(4))


def test_what_cannot_take_discrete_skills_says_so():
    with pytest.raises(empjax.EmpjaxError, match="set td.posterior=network"):
        Problem(custom("td", agent__skill_count=4, td__posterior="linear"), Point())
    with pytest.raises(empjax.EmpjaxError, match="posterior= is for continuous skills"):
        Problem(custom(agent__skill_count=4), Point(), posterior=Mixture())
    long_skills = Problem(custom("td", agent__skill_count=4, world__skill_steps=50), Point())
    assert long_skills.config.td.posterior == "network"
