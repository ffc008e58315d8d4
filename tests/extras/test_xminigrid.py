import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import empjax
from empjax.envs.episodes import play_plan
from empjax.envs.registry import make_task
from empjax.training.problem import Problem
from experiments import plot

from ..helpers import configure

xminigrid = pytest.importorskip("xminigrid")
wrappers = pytest.importorskip("xminigrid.wrappers")
KEY, EMPTY = jax.random.key(0), "xminigrid/MiniGrid-Empty-5x5"
FORWARD, RIGHT = 0, 1


def test_steps_rewards_and_ends_are_the_librarys_own():
    env, params = xminigrid.make("MiniGrid-Empty-5x5")
    plan = jnp.array([FORWARD, FORWARD, RIGHT, FORWARD, FORWARD, RIGHT])
    task, step = make_task(env, params), jax.jit(env.step)
    episode = jax.jit(lambda x: play_plan(KEY, KEY, x, x.actions(), plan))(task)
    assert episode.live.tolist() == [True] * 5 + [False]
    timestep = env.reset(params, KEY)
    for action, seen in zip(plan[:5], episode.observations, strict=False):
        before, timestep = timestep, step(params, timestep, action)
        np.testing.assert_array_equal(seen, timestep.observation)
    transition = jax.jit(task.simulator.transition)
    assert transition(KEY, before, FORWARD, params)[2:] == (pytest.approx(0.955), True, False)
    assert transition(KEY, before, RIGHT, params.replace(max_steps=5))[2:] == (0, False, True)
    assert task.position(task.resume(timestep)).tolist() == [3, -3]


def test_tile_ids_are_categories_under_a_wrapper_too():
    env, params = empjax.make("xminigrid/MiniGrid-FourRooms")
    direction, view = (
        make_task(wrappers.DirectionObservationWrapper(env), params).observations().parts
    )
    assert not direction.categories and view.categories == (13, 12) * 49
    with pytest.raises(empjax.EmpjaxError, match="Leave it out"):
        make_task(wrappers.GymAutoResetWrapper(env), params)


def test_an_object_from_make_is_the_same_run_as_its_name():
    changes = {"world__name": EMPTY, "world__params__view_size": 3}
    named = Problem(configure("custom", "direct", **changes))
    env, params = empjax.make(EMPTY)
    given = Problem(configure("custom", "direct"), env, params.replace(view_size=3))
    assert isinstance(env, xminigrid.environment.Environment)
    assert named.config == given.config and named.identity == given.identity
    assert named.spec.observations.shapes == (3, 3, 2)
    with pytest.raises(empjax.EmpjaxError, match="Did you mean 'MiniGrid-FourRooms'"):
        empjax.make("xminigrid/MiniGrid-FourRoom")


def test_exact_empowerment_counts_the_views_of_one_step():
    env, params = empjax.make(EMPTY)
    found = empjax.exact_empowerment(env, env.reset(params, KEY), 1, params)
    assert found == pytest.approx(np.log(4))  # Forward, two turns, and no change.


def test_skills_are_learned_and_the_directory_opens_by_itself(tmp_path):
    changes = {"world__name": EMPTY, "world__params__view_size": 3, "world__skill_steps": 3}
    changes |= {"iterations": 500, "evaluation__rounds": 4, "evaluation__curve_points": 1}
    result = empjax.train(configure("custom", "direct", **changes), tmp_path).result
    assert result["nats"] > result["untrained_nats"] + 0.3
    plot.main([f"--workdir={tmp_path}", "--video"])
    assert Image.open(tmp_path / "figures/skills.gif").n_frames > 1
