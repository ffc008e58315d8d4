"""Skills as actions, and learning a world's own reward with them."""

import dataclasses
import shutil
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import empjax
from empjax.envs.registry import make_simulator, make_task
from empjax.evaluation.reward import decisions, learning
from experiments import downstream

from .custom.worlds import Grid, Params, Walk
from .envs.gymnasium_worlds import PaidField
from .helpers import Scripted
from .storage.test_rundir import contents

KEY, WALK = jax.random.key(0), Path(__file__).parent / "storage/format_3/walk"


class Paid(Walk):
    """Starts at 0, and pays the distance that a step moves along x."""

    def reset_env(self, key, params):
        state = super().reset_env(key, params)[1].replace(position=jnp.zeros(2))
        return self.show(state), state

    def step_env(self, key, state, action, params):
        observation, after, _, *rest = super().step_env(key, state, action, params)
        return observation, after, after.position[0] - state.position[0], *rest


class Far(Paid):
    """Pays 1 for getting 32 along x within 64 steps, which random actions never do."""

    default_params = Params(max_steps_in_episode=64, speed=1.5)

    def step_env(self, key, state, action, params):
        observation, state, *_ = super().step_env(key, state, action, params)
        return observation, state, 1.0 * (state.position[0] > 32), state.position[0] > 32, {}


def straight(env, history_steps=0):
    """Returns an agent whose action is its skill for 4 steps, and whose memory counts steps."""
    task = make_task(env, None, (history_steps, 4))
    return Scripted.of(task, lambda memory, seen, skill: skill, lambda memory, seen: memory + 1)


@pytest.mark.parametrize(
    ("params", "ends"),
    [(Params(edge=5.5), [True, False]), (Params(max_steps_in_episode=6), [False, True])],
)
def test_a_jax_skill_sums_rewards_until_the_episode_ends(params, ends):
    env, params = empjax.skill_env(straight(Paid()), Paid(), params)
    assert env.action_space(params).shape == (2,) and env.observation_space(params).shape == (4,)
    _, state = env.reset(KEY, params)
    observation, state, reward, *flags, _ = env.step(KEY, state, jnp.array([7.0, 0]), params)
    assert (observation[0], reward, flags) == (4, 4, [False, False])  # The skill is clipped to 1.
    observation, state, reward, *flags, info = env.step(KEY, state, jnp.array([1.0, 0]), params)
    assert (reward, flags, info["steps"]) == (2, ends, 2)
    assert (info["final_observation"][0], observation[0]) == (6, 0)


@pytest.mark.parametrize(("history_steps", "remembered"), [(0, 1), (2, 4)])
def test_the_memory_lasts_between_skills_only_if_training_had_a_history(history_steps, remembered):
    agent = straight(Paid(), history_steps)
    env, params = empjax.skill_env(agent, Paid(), skill_steps=3, features=True)
    features = env.step(KEY, env.reset(KEY, params)[1], jnp.ones(2), params)[0]
    assert features.shape == env.observation_space(params).shape
    assert (features[0], features[-1]) == (3 / 4, remembered)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("edge", "limit", "ends"), [(5.5, 99, [True, False]), (99, 6, [False, True])]
)
def test_a_gymnasium_skill_sums_rewards_until_the_episode_ends(edge, limit, ends):
    given = gymnasium.wrappers.TimeLimit(PaidField(edge=edge), limit)
    env, params = empjax.skill_env(straight(PaidField), given)
    assert env.env is given and params is None
    check_env(env, skip_render_check=True)
    env.reset(seed=0)
    assert env.step([7, 0])[1:4] == (4, False, False)
    observation, reward, *flags, info = env.step([1, 0])
    assert (reward, flags, info["steps"]) == (2, ends, 2)
    assert observation[1] == pytest.approx(6, abs=0.3)
    with pytest.raises(empjax.EmpjaxError, match="Call reset"):
        env.step([1, 0])


def test_an_environment_that_does_not_fit_is_refused():
    for env in (Grid(), lambda: gymnasium.make("CartPole-v1")):
        with pytest.raises(empjax.EmpjaxError, match="agent's spaces"):
            empjax.skill_env(straight(Paid()), env)
    with pytest.raises(empjax.EmpjaxError, match="Expected an agent"):
        empjax.skill_env(Paid(), Paid())


def test_skills_earn_a_far_reward_that_primitive_actions_never_find(tmp_path, capsys):
    run = shutil.copytree(WALK, tmp_path / "run")
    before, world = contents(run), f"{__name__}:Far"
    flags = ["--steps=40000", "--skill_steps=32", "--agents=skills,primitive", f"--world={world}"]
    downstream.main([f"--workdir={run}", *flags])
    assert "never 90% of the best" in capsys.readouterr().out
    found = empjax.downstream(run, "skills,primitive", steps=40000, skill_steps=32, env=Far())
    skills, primitive = found["skills"], found["primitive"]
    assert skills["curve"][0]["return"] < 0.4 and skills["return"] > 0.95
    assert 1000 < skills["steps_to_90"] < 30000 and 40000 <= skills["env_steps"] < 40000 + 16 * 64
    assert (primitive["return"], primitive["steps_to_90"]) == (0, None)
    assert skills["pretraining_steps"] > 0 == primitive["pretraining_steps"]
    assert all(contents(run)[path] == data for path, data in before.items())
    assert (run / "downstream/reward.png").exists()
    with pytest.raises(empjax.EmpjaxError, match="another world"):
        empjax.downstream(run, "primitive", steps=40000, env=Paid())
    with pytest.raises(empjax.EmpjaxError, match="mix the two tasks"):
        empjax.downstream(run, "primitive", updates=5)


class Upwards(Grid):
    default_params = Params(max_steps_in_episode=10)

    def step_env(self, key, state, action, params):
        observation, after, _, *rest = super().step_env(key, state, action, params)
        return observation, after, after.position[1] - state.position[1], *rest


@pytest.mark.parametrize("env", [Upwards(), PaidField])
def test_primitive_actions_learn_a_dense_reward(env):
    task = decisions.tallied(*make_simulator(env, None), 1, 10)
    steps, returns = np.array(list(learning.train(KEY, task, None, 8000))).T
    task.simulator.close()
    assert steps.tolist() == list(range(160, 8001, 160))
    assert abs(returns[0]) < 2 and returns[-1] > 9  # The most is 10.


def test_discrete_skills_are_a_discrete_action_space():
    def agent(env):
        spec = dataclasses.replace((found := straight(env)).spec, skill_count=3)
        return found.replace(spec=spec, policy=lambda memory, seen, z: jnp.full(2, z - 1.0))

    env, params = empjax.skill_env(agent(Paid()), Paid())
    assert env.action_space(params).n == 3
    assert env.step(KEY, env.reset(KEY, params)[1], 0, params)[2] == -4
    env, _ = empjax.skill_env(agent(PaidField), PaidField)
    env.reset(seed=0)
    assert env.action_space.n == 3 and env.step(np.int64(2))[1] == 4
    with pytest.raises(empjax.EmpjaxError, match="from 0 to 2"):
        env.step(3)
