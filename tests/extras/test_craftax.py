import jax
import jax.numpy as jnp
import numpy as np
import pytest

import empjax
from empjax.envs.adapters import starts
from empjax.envs.registry import make_task

from ..helpers import Scripted

pytest.importorskip("craftax")
KEY, DO = jax.random.key(0), 5


def test_reused_starts_take_the_librarys_own_steps_and_skills_stop_at_its_limit(monkeypatch):
    monkeypatch.setattr(starts, "MOST_STARTS", 128)
    env, params = empjax.make("craftax/Craftax-Classic-Symbolic-v1")
    task = make_task(env, params := params.replace(max_timesteps=3))
    assert (task.observations().size, task.actions().size) == (1345, 17)
    assert len(np.unique(task.params.starts[1].map, axis=0)) == 128

    state, step = jax.jit(type(task).start)(task, KEY), jax.jit(type(task).step)
    np.testing.assert_array_equal(state.observation, jax.jit(env.get_obs)(state.world))
    theirs, own_step = state.world, jax.jit(env.step_env)
    for action, done in ((1, False), (DO, False), (3, True)):
        state = step(task, KEY, state, action)
        seen, theirs, *_ = own_step(KEY, theirs, action, params)
        np.testing.assert_array_equal(state.observation, seen)
        assert state.done == done and state.world.timestep == theirs.timestep

    agent = Scripted.of(task, lambda memory, seen, skill: jnp.eye(17)[DO])
    skills, params = empjax.skill_env(agent, env, params)
    start = jax.jit(skills.reset_env)(KEY, params)[1]
    _, end, _, terminated, info = jax.jit(skills.step_env)(KEY, start, jnp.zeros(2), params)
    assert (terminated, skills.is_truncated(end, params), info["steps"]) == (False, True, 3)
