"""Training inside a learned model."""

import chex
import jax
import numpy as np
import pytest

import empjax
from empjax.agent import rollout
from empjax.models import collect

from ..custom.worlds import Everything, custom
from ..envs.gymnasium_worlds import Field
from ..helpers import configure, task_of
from .logs import room_log

SHORT = {"evaluation__rounds": 4, "evaluation__curve_points": 1, "training__optimizer": "adam"}
SMALL = {"model__width": 16, "model__fit_steps": 600}


@pytest.mark.slow
def test_skills_from_a_log_work_in_the_real_room_and_stay_where_the_data_is(tmp_path):
    np.savez(path := tmp_path / "left.npz", **room_log(episodes=100, steps=50, right_wall=0))
    config = configure("room", "direct", iterations=2000, **SHORT, **SMALL)
    run = empjax.train(config, tmp_path / "run", data=path)
    result, task = run.result, task_of("room")
    assert (result["nats"], result["untrained_nats"], result["real_steps"]) == (None, None, 5000)
    assert result["model_nats"] > result["untrained_model_nats"] + 1.5

    play = jax.jit(jax.vmap(lambda key: rollout.play(rollout.Keys.split(key), task, run.agent)))
    episodes = play(jax.random.split(jax.random.key(0), 4000))
    ends = episodes.last[episodes.first[:, 0] < 0]
    assert (ends[:, 0] > 0.5).mean() < 0.03
    assert ends[:, 0].std() > 1.1 and ends[:, 1].std() > 1.6
    (record,) = empjax.load_results(tmp_path / "run")
    assert record["model_nats"] == result["model_nats"]


@pytest.mark.slow
def test_direct_learns_a_gymnasium_world_and_a_crash_costs_no_real_step(tmp_path, monkeypatch):
    """Episodes end at the edge, so a model that missed ends would promise too much."""
    config = custom("direct,model", iterations=600, world__skill_steps=4, **SHORT, **SMALL)
    config.world.outcome, config.world.params.edge, config.world.resolution = ("1", "2"), 2.0, 0.01
    config.model.real_steps, config.model.rounds, config.evaluation.episodes = 3000, 2, 2000
    taken, real = [], collect.collect
    monkeypatch.setattr(collect, "collect", lambda *x: taken.append(real(*x)) or taken[-1])

    def crash(line):
        if line["iteration"] > 400:
            raise KeyboardInterrupt

    unbroken = empjax.train(config, env=Field)
    result, steps = unbroken.result, sum(log.steps for log, _ in taken)
    assert 2500 < result["real_steps"] == steps < 3000 and taken[0][0].ended.any()
    assert result["score_steps"] == 2 * (2000 - 2000 % 128) * 4
    assert result["untrained_nats"] + 0.3 < result["nats"] > result["model_nats"] - 0.5

    with pytest.raises(KeyboardInterrupt):
        empjax.train(config, tmp_path, env=Field, callback=crash)
    newest = max((tmp_path / "checkpoints").iterdir(), key=lambda x: int(x.name))
    for as_after_a_kill in (False, True):
        resumed = empjax.train(config, tmp_path, env=Field)
        assert len(taken) == 4 and resumed.result["real_steps"] == steps
        chex.assert_trees_all_equal(resumed.agent.params, unbroken.agent.params)
        if not as_after_a_kill:
            (tmp_path / "result.json").unlink()
            for path in (newest, newest.with_name("600")):
                path.rename(tmp_path / f"lost-{path.name}")


@pytest.mark.slow
def test_images_ids_and_discrete_actions_train_by_td_and_from_the_saved_round(tmp_path):
    config = custom("td,model,smoke", model__real_steps=2000, model__width=8, **SHORT)
    run = empjax.train(config, tmp_path / "run", env=Everything())
    assert run.result["real_steps"] == 2000 and np.isfinite(run.result["model_nats"])

    agent = empjax.train(config, data=tmp_path / "run/episodes/round-0.npz").agent
    env = Everything()
    observation, _ = env.reset(jax.random.key(0), env.default_params)
    skill = jax.jit(lambda x: agent.skill_for(agent.begin(x), x))(observation)
    assert skill.shape == (2,) and np.abs(skill).max() <= 1
