import json

import chex
import jax
import numpy as np
import pytest
from gymnax.environments.environment import Environment

import empjax
from empjax.training.seeds import evaluation_key

from .helpers import configure, task_of, trainer_of, untrained


def test_a_run_writes_what_it_returns(smoke_run):
    folder = smoke_run.workdir
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert lines == smoke_run.metrics and [line["iteration"] for line in lines] == list(range(9))
    assert [line["iteration"] for line in lines if "eval_nats" in line] == [0, 4, 8]
    assert lines[1]["env_steps"] == 8 * (4 + 2 * 2 * 8)
    assert json.loads((folder / "result.json").read_text()) == smoke_run.result
    assert smoke_run.result["nats"] == lines[-1]["eval_nats"]
    assert smoke_run.result["untrained_nats"] == lines[0]["eval_nats"]
    assert {path.stem for path in (folder / "figures").iterdir()} == {
        "skills",
        "curve",
        "representation",
    }
    chex.assert_trees_all_equal(empjax.load(folder), smoke_run.agent)


def test_without_a_workdir_nothing_is_written_and_the_run_is_the_same(
    smoke_run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    lines = []
    run = empjax.train(smoke_run.config, callback=lines.append)
    assert lines == run.metrics and not list(tmp_path.iterdir())
    chex.assert_trees_all_equal(run.agent, smoke_run.agent)


def test_a_last_chunk_that_is_short_stops_on_time(smoke_run):
    run = empjax.train(configure("password", "direct,smoke", log_every=3))
    assert [line["iteration"] for line in run.metrics] == [0, 3, 6, 8]
    chex.assert_trees_all_close(run.agent.params, smoke_run.agent.params, atol=2e-3)


def test_evaluate_repeats_the_runs_score(smoke_run):
    key = evaluation_key(smoke_run.config.seed, 8)
    score = empjax.evaluate(
        empjax.load(smoke_run.workdir), *empjax.make("password"), key=key, rounds=2
    )
    assert (score.nats, score.stderr) == (smoke_run.result["nats"], smoke_run.result["nats_stderr"])


def test_the_untrained_score_is_the_final_evaluators(smoke_run):
    _, start = trainer_of(smoke_run.config)
    score = empjax.evaluate(start.agent, *empjax.make("password"), evaluation_key(0, 0), rounds=2)
    assert score.nats == smoke_run.result["untrained_nats"]


def test_evaluate_takes_any_gymnax_environment_with_the_same_spaces(smoke_run):
    world, params = empjax.make("password")

    class Foreign(Environment):
        reset_env, step_env = world.reset_env, world.step_env
        action_space, observation_space = world.action_space, world.observation_space

    score = empjax.evaluate(smoke_run.agent, Foreign(), env_params=params, rounds=2)
    assert score.nats == pytest.approx(smoke_run.result["nats"], abs=0.08)
    with pytest.raises(empjax.EmpjaxError, match=r"shape \(5,\).*\(4,\)"):
        empjax.evaluate(smoke_run.agent, *empjax.make("t_maze"))


def test_the_agents_calls_take_numpy_and_work_under_jit_and_vmap(smoke_run):
    def calls(agent, observation, skill):
        context = agent.observe(agent.begin(observation), np.zeros(3), observation)
        action = agent.act(agent.skillset(context), context, skill)
        return action, agent.features(context), agent.log_posterior(context, observation, skill)

    random, agent = np.random.default_rng(0), smoke_run.agent
    observations, skills = random.normal(size=(3, 5)), random.uniform(-1, 1, (3, 2))
    batched = jax.jit(jax.vmap(calls, (None, 0, 0)))(agent, observations, skills)
    single = calls(agent, observations[1], skills[1])
    chex.assert_trees_all_close(jax.tree.map(lambda x: x[1], batched), single, atol=1e-4)
    with pytest.raises(empjax.EmpjaxError, match=r"shape \(5,\), not \(3, 5\).*vmap"):
        agent.begin(observations)


def test_a_key_samples_around_the_mean_context(smoke_run):
    agent, step = smoke_run.agent, (np.zeros(3), np.ones(5))
    context = agent.begin(np.zeros(5))
    keys = jax.random.split(jax.random.key(0), 1000)
    samples = jax.vmap(lambda key: agent.features(agent.observe(context, *step, key=key)))(keys)
    np.testing.assert_allclose(
        samples.mean(0), agent.features(agent.observe(context, *step)), atol=2e-3
    )
    np.testing.assert_allclose(samples.std(0)[5:], 0.01, rtol=0.15)


def test_an_image_agent_refuses_the_wrong_kind_of_observation():
    agent = untrained(task_of("gray_room"), configure("gray_room"))
    for wrong in (np.zeros((32, 32)), np.zeros((32, 32, 1), np.uint8), {"image": 0}):
        with pytest.raises(empjax.EmpjaxError, match=r"shape \(32, 32, 1\), not"):
            agent.begin(wrong)
