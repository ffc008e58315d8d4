"""Training and measuring in worlds with awkward traits."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.agent import rollout

from .odd_worlds import Point, compass, glitching, wide_start
from .worlds import custom

KEY = jax.random.key(0)
SHORT = {"evaluation__rounds": 12, "evaluation__curve_points": 1}


def test_a_wide_start_scores_what_its_resolution_allows():
    config = custom("direct", iterations=800, world__resolution=0.1, **SHORT)
    result = empjax.train(config, env=wide_start()).result
    ceiling = 2 * np.log(1 + 16 / (0.1 * np.sqrt(2 * np.pi * np.e)))
    assert max(result["untrained_nats"] + 0.5, ceiling - 0.6) < result["nats"] < ceiling


def test_many_discrete_actions_end_over_the_untrained_agent():
    config = custom("direct", iterations=1200, agent__policy_hidden=(), **SHORT)
    result = empjax.train(config, env=compass(30)).result
    assert result["nats"] > result["untrained_nats"] + 0.3


@pytest.mark.parametrize("variants", ["smoke", "direct,smoke", "vic,smoke"])
def test_episodes_with_a_nan_are_dropped_and_counted(variants):
    config = custom(variants, training__optimizer="adam", iterations=40, world__skill_steps=2)
    run = empjax.train(config, env=glitching(0.01, np.nan))
    # A reset and two steps can each fail. The next point of the curve is at iteration 20.
    trained = run.metrics[19]["dropped_episodes"] - run.metrics[0]["dropped_episodes"]
    assert run.metrics[0]["dropped_episodes"] == pytest.approx(0.03 * 6 * 4096, rel=0.15)
    assert 0 < trained < run.result["dropped_episodes"] and run.result["nats"] > 1


def test_a_nan_earns_nothing_and_a_common_one_stops_the_run():
    config = custom(training__optimizer="adam", world__skill_steps=2, world__resolution=0.2)
    agent = empjax.train(config, env=Point()).agent
    clean, rare = (empjax.evaluate(agent, x, rounds=8) for x in (Point(), glitching(0.013, np.inf)))
    assert rare.nats == pytest.approx(clean.nats * (1 - 0.013) ** 3, abs=0.03)
    with pytest.raises(empjax.EmpjaxError, match="Point returns NaN or infinity in 2.%"):
        empjax.evaluate(agent, glitching(0.1, np.nan))


@pytest.mark.slow
def test_empowerment_at_a_late_step_is_what_an_evaluator_for_that_step_gives(gymnax_broadcasting):
    config = custom("direct", world__name="MetaMaze-misc", world__history="random", **SHORT)
    config.iterations, config.world.history_steps, config.evaluation.rounds = 600, 8, 3
    # With these settings, so short a run gives skills that still hold something at step 100.
    config.direct.alternatives, config.direct.novelty = 2, 0
    config.agent.policy_hidden, config.training.blur = (64, 64), (0.2, 0.02)
    run, (env, params) = empjax.train(config), empjax.make("MetaMaze-misc")
    task = run.task.replace(history_steps=100)

    def one(key):
        state, context = rollout.run_to_start(key, task, run.agent)
        found = empjax.empowerment(run.agent, env, state.world, context, params, key, samples=64)
        return found.nats * ~state.done

    mean = jax.jit(jax.vmap(one))(jax.random.split(KEY, 256)).mean()
    later = run.agent.replace(spec=dataclasses.replace(run.agent.spec, history_steps=100))
    # `empowerment` uses a network alone, without the score's reweighting.
    fitted = empjax.evaluate(later, env, params, rounds=12).network_nats
    assert fitted > 0.5 and mean == pytest.approx(fitted, abs=0.3)


class Mapped(Point):
    ceiling = 5.0

    def position(self, state):
        return state.inner

    def hidden(self, state, observation):
        return {"start $x": state.inner}


@pytest.mark.slow
def test_a_users_world_with_a_position_gets_pictures_probes_and_goals(tmp_path):
    env = Mapped(lambda key: jax.random.uniform(key, (2,)), show=lambda key, x: jnp.flip(100 * x))
    config = custom("direct", iterations=400, world__skill_steps=2, world__resolution=10, **SHORT)
    run = empjax.train(config, tmp_path, env=env)
    assert run.result["ceiling"] == 5 and run.result["probe"]["start $x"] > 0.9
    assert (tmp_path / "figures/representation.png").exists()
    assert np.ptp(empjax.plot(run).subfigs[0].axes[1].get_xlim()) < 8  # Not in observed units.
    found = empjax.downstream(run, "skill_for")["skill_for"]
    assert found["success"] > 0.95 and found["reachable_success"] > 0.8
