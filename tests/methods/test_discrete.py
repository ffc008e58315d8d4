"""Discrete actions, and discrete skills."""

import jax
import numpy as np
import pytest

import empjax
from empjax.agent import rollout
from empjax.config import differences
from empjax.training.problem import Problem

from ..custom.worlds import Grid, Walk, custom
from ..helpers import trainer_of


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


def test_only_discrete_actions_change_the_settings_of_direct():
    config = custom("direct", training__blur=(0.5, 0.5))
    changed = {
        key for key, *_ in differences(*(Problem(config, x).config for x in (Walk(), Grid())))
    }
    assert changed == {"world.name", "direct.alternatives", "agent.policy_hidden"}
    with pytest.raises(empjax.EmpjaxError, match="alternatives is for discrete actions"):
        Problem(custom(direct__alternatives=2), Walk())
