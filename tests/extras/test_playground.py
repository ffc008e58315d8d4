"""Only the control suite is used. It is in the package, and any other world is a download."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import empjax
from empjax.envs.episodes import play_plan

from ..helpers import configure, trainer_of

pytest.importorskip("mujoco_playground")
KEY = jax.random.key(0)


def test_a_world_steps_as_the_library_does_and_td_takes_an_iteration():
    changes = {"world__name": "playground/CartpoleBalance", "world__params__episode_length": 6}
    config = configure("custom", "td,smoke", training__optimizer="adam", **changes)
    config.world.outcome = ["0"]
    trainer, first = trainer_of(config)
    task, env = trainer.problem.task, empjax.make(config.world.name)[0]
    assert env.mjx_model.impl.value == "jax"

    plan = jnp.ones((8, 1))
    episode = jax.jit(lambda x: play_plan(KEY, KEY, x, x.actions(), plan))(task)
    theirs, step = jax.jit(type(task).start)(task, KEY).world.inner, jax.jit(env.step)
    for _ in range(6):
        theirs = step(theirs, plan[0])
    assert episode.live.sum() == 6 and episode.last[0] > episode.first[0]
    np.testing.assert_allclose(episode.last, theirs.obs, atol=1e-5)

    (((agent, _), sums),) = trainer.advance([(0, first, 1)])
    before, after = (ravel_pytree(x.params["policy"])[0] for x in (first.agent, agent))
    assert 0 < sums["kl"] < np.inf and 0 < np.abs(after - before).max() < 0.1


def test_a_world_outside_the_control_suite_is_not_downloaded():
    with pytest.raises(empjax.EmpjaxError, match="Unknown world of playground"):
        empjax.make("playground/Go1JoystickFlatTerrain")
