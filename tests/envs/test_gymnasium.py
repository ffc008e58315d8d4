import shutil

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import empjax
from empjax.devices import parallel
from empjax.envs.adapters.gymnasium import robots
from empjax.envs.episodes import play_plan
from empjax.envs.registry import make_task
from empjax.storage import checkpoints
from empjax.training.problem import Problem
from experiments import plot

from ..helpers import configure
from .gymnasium_worlds import Field, Ladder

FIELD = f"{Field.__module__}:Field"


def played(task, plans):
    actions = task.actions()

    def play(items):
        return parallel.sharded_map(lambda x: play_plan(x[0], x[0], task, actions, x[1]), items, 2)

    with task.simulator.running():
        found = parallel.jit(play, once=True)(
            (jax.random.split(jax.random.key(0), len(plans)), plans)
        )
        found = jax.device_get(found)
    task.simulator.close()
    return found


def test_each_episode_has_its_own_actions_and_its_real_last_observation():
    speeds = np.float32([0.1, 1, -1, 0.2, 0.6])
    found = played(make_task(lambda: Field(edge=2.5)), np.tile(speeds[:, None, None], (1, 6, 2)))
    assert found.live.sum(1).tolist() == [6, 3, 3, 6, 5]
    np.testing.assert_allclose(found.last[:, 1], [0.6, 3, -3, 1.2, 3], atol=0.25)


def test_an_instance_with_named_parts_and_actions_that_start_below_zero():
    task = make_task(Ladder())
    assert [part.categories for part in task.observations().parts] == [0, 21]
    assert played(task, np.int32([[0, 0, 1], [2, 2, 2]])).last["rung"].tolist() == [8, 13]


@pytest.mark.parametrize("name", ["ant", "half_cheetah"])
def test_the_fast_robots_take_gymnasiums_own_steps(name):
    problem = Problem(empjax.load_config(name))
    assert isinstance(problem.task.simulator, robots.RobotSimulator)
    plans = np.random.default_rng(0).uniform(-1, 1, (64, 10, problem.spec.actions.size))
    found = played(problem.task, plans := np.float32(plans))
    env = empjax.make(problem.config.world.name)[0]
    env = type(env.unwrapped)(**problem.config.world.params)
    starts = np.array([env.reset(seed=seed)[0] for seed in range(500)])
    np.testing.assert_allclose(found.first.mean(0), starts.mean(0), atol=0.05)
    np.testing.assert_allclose(found.first.std(0), starts.std(0), rtol=0.35)
    for first, plan, seen in zip(found.first[:4], plans, found.observations, strict=False):
        env.reset()
        env.set_state(first[: env.model.nq], first[env.model.nq :])
        np.testing.assert_allclose([env.step(action)[0] for action in plan], seen, atol=0.01)


def test_parameters_go_to_the_constructor_as_they_are_typed():
    typed = {
        "world__params__still": "false",
        "world__params__speed": "2",
        "world__params__edge": "1e3",
    }
    problem = Problem(configure("custom", "td", world__name=FIELD, **typed))
    assert problem.config.world.params.to_dict() == {"still": False, "speed": 2, "edge": 1000}
    assert played(problem.task, np.ones((2, 3, 2), np.float32)).last[0, 1] == pytest.approx(
        6, abs=0.2
    )


@pytest.mark.parametrize(
    ("variants", "changes", "message"),
    [
        ("direct", {"world__name": FIELD}, "cannot be copied. Use the variant `td`"),
        ("", {"world__name": "gymnasium/CartPole-v1"}, "cannot be copied. Use the variant `td`"),
        ("td", {"world__name": "gymnasium/Ant-v55"}, "Did you mean 'Ant-v5'"),
        ("td", {"world__name": "Hopper-v5"}, "Did you mean 'gymnasium/Hopper-v5'"),
        ("td", {"world__name": FIELD, "world__params__sped": 1}, "unexpected keyword.*sped"),
    ],
)
def test_a_request_that_cannot_be_served_says_why(variants, changes, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        empjax.train(configure("custom", variants, **changes))


def test_a_worker_that_dies_is_reported(tmp_path):
    task = make_task(Field, {"trigger": str(tmp_path / "now"), "crash": True})
    (tmp_path / "now").touch()
    with pytest.raises(empjax.EmpjaxError, match="died, with exit code 3"):
        played(task, jnp.zeros((2, 1, 2)))


@pytest.mark.slow
def test_td_finds_the_position_among_long_skills_and_survives_a_world_that_raises(tmp_path):
    trigger, folder = tmp_path / "now", tmp_path / "run"
    changes = {"world__params__trigger": str(trigger), "world__params__speed": 0.5}
    changes |= {"evaluation__outcome": "1,2", "evaluation__goal_range": 10, "iterations": 40}
    changes |= {
        "agent__policy_hidden": (16,),
        "td__critic_hidden": (16,),
        "agent__encoder": "identity",
    }
    config = configure("custom", "td", world__name=FIELD, world__skill_steps=36, **changes)
    config.evaluation.curve_points, config.training.optimizer = 1, "adam"

    with pytest.raises(empjax.EmpjaxError, match="raised ZeroDivisionError.*gymnasium_worlds.py"):
        empjax.train(config, folder, callback=lambda x: x["iteration"] == 5 and trigger.touch())
    assert checkpoints.iterations(folder / "checkpoints")[0] == 5
    trigger.unlink()
    run = empjax.train(config, folder)
    assert run.config.td.posterior == "linear" and run.result["left_out"] == {"0": "not chosen"}
    assert run.agent.statistics["outcome"].all()  # Only the score was told.
    # An agent that stays at the start covers 4 cells, and misses its goals by 7.7.
    assert run.result["coverage"] > 200 and run.result["goal_distance"] < 2
    assert run.result["nats"] > run.result["untrained_nats"] + 0.5
    chex.assert_trees_all_equal(empjax.load(folder), run.agent)

    shutil.rmtree(folder / "figures")
    plot.main([f"--workdir={folder}", f"--world={FIELD}", "--video"])
    assert Image.open(folder / "figures/skills.gif").n_frames > 10


def test_a_baseline_trains_on_a_gymnasium_id():
    config = configure("custom", "vic,smoke", world__name="gymnasium/CartPole-v1", iterations=2)
    config.training.optimizer = "adam"
    result = empjax.train(config).result
    assert result["env_steps"] == 2 * 32 * 8 and result["score_episodes"] == 256
    assert len(result["resolution"]) == 4 and np.isfinite(result["nats"])
