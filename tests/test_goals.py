import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.devices import parallel
from empjax.evaluation.goals import trials as goals
from empjax.evaluation.goals import zero_shot
from empjax.networks.skills import BoxMixture
from empjax.storage import checkpoints

from .helpers import Scripted, task_of
from .storage.test_rundir import contents

FIXTURES = Path(__file__).parent / "storage"


def test_the_goal_task_pays_minus_one_until_the_goal_or_70_steps():
    task = task_of("room")

    def play(gain):
        def move(key, trial):
            return goals.act(key, task, trial, gain * (trial.goal.observation - trial.observation))

        return goals.play(jax.random.key(0), task, task.actions(), move, 1, 500)

    straight, away = map(parallel.jit(play), (1.0, -1.0))
    gap = np.abs(straight["paths"][:, 0] - straight["targets"]).max(1)
    assert straight["success"].all()
    assert np.mean(straight["return"] == -np.maximum(np.ceil(gap - 0.5) - 1, 0)) > 0.9
    assert np.abs(straight["paths"][:, -1] - straight["targets"]).max() <= 0.5
    assert away["success"].mean() < 0.03 and (away["return"][~away["success"]] == -70).all()


@pytest.mark.parametrize("name", ["password", "t_maze", "agent_observation", "room"])
def test_the_reachable_area_gives_the_worlds_ceiling(name):
    task, side = task_of(name), np.linspace(-8, 8, 400)
    points = np.stack(np.meshgrid(side, side), -1).reshape(-1, 1, 2)

    def corners(key):
        regions = empjax.make(name)[0].reachable(task.start(key).world, task.params)
        return jnp.array([region[:2] for region in regions], float)

    boxes = np.asarray(jax.jit(jax.vmap(corners))(jax.random.split(jax.random.key(0), 24)))
    shares = [((x[:, 0] <= points) & (points <= x[:, 1])).all(2).any(1).mean() for x in boxes]
    cell = 0.03**2 * 2 * np.pi * np.e
    # The ceiling also counts the perimeter, which adds under 0.1.
    assert np.log(np.array(shares) * 16**2 / cell).mean() == pytest.approx(
        task.abilities.ceiling - 0.05, abs=0.09
    )


def test_skill_for_reaches_all_its_own_ends_and_the_share_of_the_room_that_skills_cover():
    class Known(Scripted):
        def density(self, features, outcome):
            return BoxMixture(jnp.array([1.0, 0]), outcome[None], jnp.ones((1, 2)), None, None)

    task = task_of("room")
    agent = Known.of(task, lambda memory, position, skill: 2 * skill - position, scale=2.0)
    found = parallel.jit(zero_shot.in_one_skill)(jax.random.key(0), task, agent)
    # Skills end in a square of side 4, or 4.5 with the margin. About 85 of area are reachable.
    assert found["own_success"] > 0.98
    assert found["coverage"] == pytest.approx(4.5**2 / 85, abs=0.04)
    assert found["reachable_success"] == pytest.approx(float(found["coverage"]), abs=0.03)


@pytest.mark.slow
def test_a_learner_reaches_goals_and_the_run_is_left_alone(tmp_path):
    run = shutil.copytree(FIXTURES / "format_3/vic", tmp_path / "run")
    before = contents(run)
    (found,) = empjax.downstream(run, "skills", updates=500).values()
    assert found["curve"][0]["success"] < 0.3 and found["success"] > 0.9
    assert found["curve"][-1]["updates"] == 500 and found["env_steps"] <= 500 * 16 * 7
    after = contents(run)
    assert all(after[path] == data for path, data in before.items())
    assert {path.parent.name for path in after.keys() - before.keys()} == {"downstream"}
    assert empjax.downstream(run, ["skills"], updates=500) == {"skills": found}
    with pytest.raises(empjax.EmpjaxError, match="another agent"):
        empjax.downstream(
            FIXTURES / "format_1/room", "skills", updates=500, output=run / "downstream"
        )


def test_a_run_that_cannot_serve_says_why(smoke_run, tmp_path):
    with pytest.raises(empjax.EmpjaxError, match="no notion of a goal"):
        empjax.downstream(
            FIXTURES / "format_3/walk", task="goals", world="tests.custom.worlds:Walk"
        )
    with pytest.raises(empjax.EmpjaxError, match="no goal task for 'skills'"):
        empjax.downstream(smoke_run, "skills")
    with pytest.raises(empjax.EmpjaxError, match="Did you mean 'skill_for'"):
        empjax.downstream(smoke_run, "skillfor")
    run = shutil.copytree(smoke_run.workdir, tmp_path / "run")
    shutil.rmtree(run / "checkpoints" / str(checkpoints.iterations(run / "checkpoints")[0]))
    with pytest.raises(empjax.EmpjaxError, match="unfinished, at iteration 4 of 8"):
        empjax.downstream(run)
    assert not (run / "downstream").exists()
