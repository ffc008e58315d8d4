"""Wrappers, resets and edits of a user's gymnax environment."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces
from gymnax.wrappers.purerl import FlattenObservationWrapper, GymnaxWrapper, LogWrapper

import empjax
from empjax.envs.adapters.suites import SUITES
from empjax.envs.episodes import play_plan
from empjax.envs.registry import make_task
from empjax.figures import scene
from empjax.storage.directory import RunDirectory
from empjax.training.problem import Problem

from .odd_worlds import Point
from .test_problem import untrained
from .worlds import Params, Walk, custom

KEY = jax.random.key(0)
SPEED, TABLE = 1.0, np.ones(2)


class TwoHands(Point):
    def action_space(self, params=None):
        return spaces.Dict({"left": spaces.Box(-1, 1, ()), "right": spaces.Box(-1, 1, ())})

    def step_env(self, key, state, action, params):
        return super().step_env(key, state, jnp.stack([action["left"], action["right"]]), params)


class OneBox(GymnaxWrapper):
    def action_space(self, params=None):
        return spaces.Box(-1.0, 1.0, (2,))

    def step(self, key, state, action, params=None):
        return self._env.step(key, state, {"left": action[0], "right": action[1]}, params)


def test_a_wrapper_may_split_one_box_into_the_parts_of_an_action():
    task = Problem(custom(), OneBox(TwoHands())).task
    episode = play_plan(KEY, KEY, task, task.actions(), jnp.array([[1.0, 0.5]] * 3))
    assert episode.last.tolist() == [3, 1.5]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: LogWrapper(FlattenObservationWrapper(x))])
def test_a_world_is_reset_once_an_episode(wrap):
    resets = []

    def begin(key):
        jax.debug.callback(lambda: resets.append(1))
        return jnp.zeros(2)

    task = make_task(wrap(Point(begin)))
    jax.block_until_ready(play_plan(KEY, KEY, task, task.actions(), jnp.ones((5, 2))))
    jax.effects_barrier()
    assert len(resets) == 1


class Editable(Point):
    gains = (1.0, 1.0)

    def step_env(self, key, state, action, params):
        action = SPEED * jnp.array(self.gains) * TABLE * action
        return super().step_env(key, state, action, params)


def claim(folder, env, **own):
    problem = Problem(custom(), env, **own)
    with RunDirectory(folder).claim(problem.config, {}, problem.identity, fresh=False):
        return problem


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SPEED", 1.5, "other code or constants"),
        ("Editable.gains", (1.0, 2.0), "other code or constants"),
        ("TABLE", np.array([1, 1.01]), "other observations"),
    ],
)
def test_an_edit_that_the_source_does_not_show_is_another_run(
    tmp_path, monkeypatch, name, value, message
):
    env = Editable()
    first = claim(tmp_path, env)
    assert claim(tmp_path, Editable()).task.simulator == first.task.simulator
    monkeypatch.setattr(f"{__name__}.{name}", value)
    assert make_task(env).simulator != first.task.simulator  # So it is compiled again.
    with pytest.raises(empjax.EmpjaxError, match=f"env: {message}"):
        claim(tmp_path, env)


def test_another_machines_rounding_is_the_same_run_even_in_a_chaotic_world(tmp_path, monkeypatch):
    def move(x, action):
        return 3.9 * TABLE * x * (1 - x) * (1 - 1e-3 * action**2)

    env = Point(lambda key: jax.random.uniform(key, (2,)), move)
    first = claim(tmp_path, env).identity.behaviour["training"]
    monkeypatch.setattr(f"{__name__}.TABLE", TABLE * (1 + 2e-7))
    assert (
        np.abs(np.subtract(claim(tmp_path, env).identity.behaviour["training"], first)).max() > 1e-3
    )


def test_a_world_that_ignores_its_seed_can_resume(tmp_path):
    def noise(key, x):
        return x + jax.pure_callback(
            lambda x: np.float32(np.random.rand(*x.shape)), x, x, vmap_method="expand_dims"
        )

    claim(tmp_path, Point(show=noise))
    assert claim(tmp_path, Point(show=noise)).identity.behaviour == {}


def test_a_parameter_that_is_nan_does_not_block_resuming(tmp_path):
    for _ in range(2):
        problem = claim(tmp_path, Walk(), env_params=Params(edge=float("nan")))
    assert np.isnan(problem.config.world.params.edge)


def test_the_picture_of_skills_follows_a_history_that_has_not_ended():
    problem = Problem(custom(world__history_steps=1), Walk(), Params(edge=0.5), history="random")
    agent = untrained(problem)
    posterior = agent.spec.posterior_module().init(KEY, jnp.zeros(14), jnp.zeros(4))
    for number in range(8):  # Three histories in four end at the edge.
        found = scene.sample(problem.task, agent.replace(posterior=posterior), number)
        assert found.paths[:, -1, :2].std(0).min() > 0.05


@pytest.mark.parametrize("suite", SUITES)
def test_a_missing_suite_gives_the_line_that_installs_it(suite, monkeypatch):
    monkeypatch.setitem(sys.modules, SUITES[suite].module, None)
    packages = "craftax imageio --no-deps" if suite == "craftax" else suite
    with pytest.raises(empjax.EmpjaxError, match=f"pip install {packages}$"):
        empjax.make(f"{suite}/Anything")
