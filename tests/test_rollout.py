import gymnax
import jax
import jax.numpy as jnp
import numpy as np
from gymnax.environments import spaces

from empjax.agent import rollout
from empjax.envs.actions import Actions
from empjax.envs.registry import make_task

from .helpers import Line, Scripted, configure, task_of, untrained


def test_an_episode_that_ends_early_keeps_its_real_last_observation():
    env, params = gymnax.make("CartPole-v1")
    key = jax.random.key(0)
    with jax.numpy_rank_promotion("allow"):
        task = make_task(env, params, (0, 30))
        agent = Scripted.of(task, lambda memory, observation, skill: jnp.array([0.0, 1.0]))
        start = rollout.run_to_start(key, task, agent)
        end, steps = rollout.run_skill(key, task, agent, start, jnp.zeros(2))
    first = int(np.argmax(steps.after.state.done))
    assert 5 < first < 15 and (steps.action == 1).all()
    assert abs(end.state.observation[2]) > params.theta_threshold_radians
    np.testing.assert_array_equal(end.state.observation, steps.observation[first])


def test_rollout_gives_what_the_agents_public_calls_give():
    task = task_of(Line())
    agent = untrained(task, configure("password", agent__skill_dim=1))
    key, skill = jax.random.key(1), np.array([0.7])
    history, start = (
        rollout.run_history(key, task, agent)[1],
        rollout.run_to_start(key, task, agent),
    )
    _, steps = rollout.run_skill(key, task, agent, start, skill)
    context = agent.observe(agent.begin(history.first), np.zeros(1), history.observations[0])
    skillset = agent.skillset(context)
    for action, observation in zip(steps.action, steps.observation, strict=True):
        np.testing.assert_allclose(agent.act(skillset, context, skill), action, atol=1e-6)
        context = agent.observe(context, action, observation)
    np.testing.assert_allclose(agent.features(context), steps.after.context.features[-1], atol=1e-6)


def test_raw_actions_are_clipped_and_stretched_to_the_bounds():
    actions = Actions.of(spaces.Box(np.array([0.0, -4]), np.array([10.0, -2]), (2,)))
    np.testing.assert_allclose(actions.from_raw(jnp.array([-0.5, 7])), [2.5, -2])
    np.testing.assert_allclose(actions.to_features(np.array([2.5, -2])), [-0.5, 1])
