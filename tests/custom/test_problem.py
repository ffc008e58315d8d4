"""What is checked and measured before training on a user's world."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from gymnax.environments.environment import EnvParams
from gymnax.wrappers.purerl import GymnaxWrapper

import empjax
from empjax.agent import Agent, rollout
from empjax.devices import parallel
from empjax.envs import statistics
from empjax.training.problem import Problem

from ..helpers import trainer_of
from .worlds import Everything, Params, Walk, custom, push_right

KEY = jax.random.key(0)


def untrained(problem):
    return jax.jit(Agent.create, static_argnums=1)(KEY, problem.spec, problem.statistics)


def report_of(problem):
    return statistics.report(problem.statistics, problem.spec.observations, None)


def test_constants_and_echoes_are_left_out_and_the_rest_gets_a_resolution(caplog):
    problem = Problem(custom(), Walk())
    report, agent = report_of(problem), untrained(problem)
    assert report["left_out"] == {"2": "constant", "3": "echoes an action"}
    assert "(echoes an action): 3" in caplog.text

    # Held actions end step t at t · U(−1, 1), and fresh ones at √t times that.
    steps, spread = np.arange(1, 9), report["resolution"]["0"] / 0.005
    assert np.sqrt((1 + steps).mean() / 3) < spread < np.sqrt((1 + steps**2).mean() / 3)
    keys, observation = jax.random.split(KEY, 4000), np.array([1.0, 2, 7, 4])
    seen = jax.vmap(agent.outcome, (None, None, 0))(
        agent.begin(observation).features, observation, keys
    )
    in_units = seen.std(0) * agent.statistics["outcome_scale"]
    np.testing.assert_allclose(in_units, [*report["resolution"].values(), 0, 0], rtol=0.05)
    assert not seen[:, 2:].any()


def test_point_robots_echoes_are_found(gymnax_broadcasting):
    report = report_of(Problem(custom(world__name="PointRobot-misc")))
    assert report["left_out"] == {"3": "echoes an action", "4": "echoes an action"}


@pytest.mark.parametrize(("factor", "offset"), [(100, 1000), (1e-4, 0), (-3, 5)])
def test_the_agent_sees_the_same_at_any_scale_and_offset(factor, offset):
    class Moved(Walk):
        def show(self, state):
            return factor * super().show(state) + offset

    plain, moved = (untrained(Problem(custom(), env)) for env in (Walk(), Moved()))
    observation = np.array([3.0, -5, 7, 2.5])
    np.testing.assert_allclose(
        np.sign(factor) * moved.normalise(factor * observation + offset),
        plain.normalise(observation),
        atol=1e-3,
    )


def test_the_user_chooses_the_outcome_and_its_resolution():
    config = custom(world__outcome="['body.far', room]", world__resolution="250, 0")
    problem = Problem(config, Everything())
    assert report_of(problem)["resolution"] == {"body.far": 250, "room": 0}
    assert problem.spec.observations.size == 2 + 1 + 9 * 9 * 3 + 3
    assert [part.layout for part in problem.spec.observations.images] == [(9, 9, 3)]


def test_parameters_are_read_by_their_types_and_evaluation_can_differ():
    changes = {"world__params__speed": "0.5", "world__params__wind": "1,2"}
    changes |= {"world__params__max_steps_in_episode": "1e3", "world__eval_params__speed": 2}
    problem = Problem(custom(**changes), Walk())
    assert (problem.task.params.speed, problem.evaluation_task.params.speed) == (0.5, 2)
    assert problem.evaluation_task.params.wind.tolist() == [1, 2]
    assert problem.task.params.max_steps_in_episode == 1000
    passed = Problem(custom(), Walk(), problem.task.params, problem.evaluation_task.params)
    assert (passed.config, passed.identity) == (problem.config, problem.identity)


def test_a_shipped_config_lends_its_lengths_to_another_environment():
    world = Problem(empjax.load_config("password"), Walk()).config.world
    assert (world.history_steps, world.skill_steps, world.params.to_dict()) == (4, 8, {})


def test_a_borrowed_curriculum_stays_out_of_the_score():
    problem = Problem(empjax.load_config("password"), GymnaxWrapper(empjax.make("password")[0]))
    assert problem.task.params.curriculum and not problem.evaluation_task.params.curriculum


def test_an_environment_needs_no_default_parameters_and_a_short_episode_is_told(caplog):
    bare = type("Bare", (Walk,), {"default_params": EnvParams()})()
    assert Problem(custom(), bare, Params(max_steps_in_episode=3)).statistics
    assert "ends by step 3" in caplog.text


def test_a_shipped_world_takes_the_parameters_that_are_passed():
    env, params = empjax.make("password")
    problem = Problem(custom(), env, params, params.replace(bits=2, curriculum=True))
    assert (problem.task.params.curriculum, problem.task.history_steps) == (False, 4)
    assert problem.evaluation_task.params == params.replace(bits=2, curriculum=True)


def history_of(history, steps=7):
    problem = Problem(
        custom(world__history_steps=steps, world__skill_steps=3), Walk(), history=history
    )
    agent = untrained(problem)
    run = jax.jit(jax.vmap(rollout.run_history, (0, None, None)))
    return run(jax.random.split(KEY, 500), problem.task, agent)[1]


def test_history_actions_are_zero_random_or_the_users():
    assert (history_of("zero").actions == np.array([[[2, 0]]])).all()  # The nearest to zero.
    assert (history_of(push_right).actions == np.array([[[4, 0]]])).all()
    actions = history_of("random").actions.reshape(-1, 2)
    np.testing.assert_allclose([actions.mean(0), actions.std(0)], [[3, 0], [0.577] * 2], atol=0.04)


def test_a_history_of_skills_chains_whole_ones():
    actions = history_of("skills").actions  # An untrained skill holds one action.
    changes = np.abs(np.diff(actions, axis=1)).max((0, 2)) > 1e-6
    assert changes.tolist() == [True, False, False, True, False, False]


class Branches(Walk):
    def show(self, state):
        return state.position if state.position[0] > 0 else -state.position


class Grows(Walk):
    def reset_env(self, key, params):
        observation, state = super().reset_env(key, params)
        return observation[:2], state


class Root(Walk):
    def show(self, state):
        return jnp.sqrt(state.position + 3)


class OldStyle(Walk):
    def step_env(self, *arguments):
        return super().step_env(*arguments)[:4]


class HalfWrapped(GymnaxWrapper):
    def step(self, *arguments):
        observation, *rest = self._env.step(*arguments)
        return observation + 1, *rest


def acting_in(space):
    return type("Odd", (Walk,), {"action_space": lambda self, params=None: space})()


@pytest.mark.parametrize(
    ("changes", "own", "message"),
    [
        ({}, {"env": Branches()}, r"reset cannot be traced at .*test_problem.py, line.*jnp.where"),
        ({}, {"env": Grows()}, r"changes shapes: observation is float32\[2\].*float32\[4\]"),
        ({}, {"env": Root()}, "NaN or infinity.*entry [01], at step 3"),
        ({}, {"env": OldStyle()}, "step_env returns 4 values"),
        ({}, {"env": HalfWrapped(Walk()), "env_params": Params(edge=3)}, "final_observation"),
        ({}, {"env": acting_in(spaces.Box(-np.inf, 1, (2,)))}, "finite bounds"),
        ({}, {"env": acting_in(spaces.Tuple([spaces.Discrete(2)]))}, "Tuple space.*Box"),
        ({}, {"env": Walk}, "instance"),
        ({}, {"env": Walk(), "env_params": {"speed": 2}}, "as a Params"),
        ({}, {"env": Walk(), "history": lambda key, observation: 0.0}, r"shape \(2,\)"),
        ({"world__history_steps": 200}, {"env": Walk()}, "ends within the history"),
        ({"world__params__sped": 2}, {"env": Walk()}, "Did you mean 'speed'"),
        ({"world__params__speed": "fast"}, {"env": Walk()}, "speed must be a number"),
        ({"world__outcome": "9"}, {"env": Walk()}, "Choose from: 0, 1, 2, 3"),
        ({"world__resolution": (1, 2)}, {"env": Walk()}, "Give one, or 4"),
        ({"world__history": "randm"}, {}, "Did you mean 'random'"),
        ({"world__name": "Pendulum"}, {}, "Did you mean 'Pendulum-v1'"),
        ({"world__name": "nowhere:World"}, {}, "Cannot import nowhere:World"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(tmp_path, changes, own, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        empjax.train(custom(**changes), tmp_path / "run", **own)
    assert not list(tmp_path.iterdir())


def test_an_ensemble_that_would_not_fit_names_direct(monkeypatch):
    monkeypatch.setattr(parallel, "device_memory", lambda: 2**20)
    with pytest.raises(empjax.EmpjaxError, match="GiB.*`direct`"):
        trainer_of(empjax.load_config("password", "paper"))
