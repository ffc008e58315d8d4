"""`world.history_steps` as a range."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.agent import rollout
from empjax.devices import parallel
from empjax.envs.registry import make_task
from empjax.training import program, reopen
from empjax.training.problem import Problem

from .custom.odd_worlds import Point
from .custom.worlds import custom
from .envs.gymnasium_worlds import Field
from .envs.test_gymnasium import played
from .helpers import untrained


def clock():
    """The observation is a point that actions move, and the number of steps so far."""
    return Point(lambda key: jnp.zeros(3), lambda x, action: x + jnp.append(action, 1))


@pytest.mark.parametrize("history", ["random", "skills"])
def test_an_episode_is_as_if_its_own_length_were_the_only_one(history):
    config = custom(world__history_steps="1,4", world__skill_steps=2, world__history=history)
    problem = Problem(config, clock())
    agent = untrained(problem.task, problem.config, spec=problem.spec)
    task = reopen.task_for(agent, clock(), None)  # The agent keeps the range.
    play = jax.jit(jax.vmap(lambda key: rollout.play(rollout.Keys.split(key), task, agent)))
    episodes = jax.device_get(play(jax.random.split(jax.random.key(0), 800)))
    lengths = episodes.last[:, 2].astype(int) - 2
    np.testing.assert_allclose(np.bincount(lengths) / 800, [0] + [0.25] * 4, atol=0.05)
    np.testing.assert_array_equal(episodes.live.sum(1), lengths + 2)

    row, observe = np.argmax(lengths == 2), jax.jit(type(agent).observe)
    context = jax.jit(agent.begin)(episodes.first[row])
    for time in (2, 3):
        context = observe(
            agent, context, episodes.actions[row, time], episodes.observations[row, time]
        )
    np.testing.assert_allclose(episodes.context[row], context.features, atol=1e-5)


@pytest.mark.parametrize("variant", ["td", "vic"])
def test_a_method_that_encodes_an_episode_again_skips_its_padding(variant, monkeypatch):
    problem, encode, paddings = (
        Problem(custom(f"{variant},smoke", world__history_steps=(0, 3)), clock()),
        rollout.encode_history,
        [],
    )

    def recording(agent, history, key=None):
        paddings.append(history.padding)
        return encode(agent, history, key)

    monkeypatch.setattr(rollout, "encode_history", recording)
    blank = problem.blank_agent({"centre": jnp.zeros(()), "scale": jnp.ones(())})
    jax.eval_shape(parallel.on_one_device(program.initial), problem.method, problem.task, blank, 0)
    assert len(paddings) > 1 and all(padding is not None for padding in paddings)


def test_a_gymnasium_world_takes_no_step_for_padding():
    task = make_task(Field, None, (6, 1), lambda key, observation: jnp.ones(2))
    found = played(task.replace(fewest_history_steps=0), np.zeros((16, 1, 2), np.float32))
    assert len(set(found.padding.tolist())) > 2
    np.testing.assert_allclose(found.last[:, 1], 6 - found.padding, atol=0.3)


@pytest.mark.parametrize(
    ("typed", "message"),
    [("(5, 2)", "rising pair"), ("1,2,3", "rising pair"), ("1,500", "several")],
)
def test_a_range_that_is_unclear_is_refused(typed, message):
    with pytest.raises(empjax.EmpjaxError, match=message):
        custom(world__history_steps=typed)
