"""The default scales, resolution and outcome of a user's world."""

import gymnax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.wrappers import StickyActionWrapper

from empjax.training.problem import Problem

from .odd_worlds import Point, among_noise, glitching, replaying, wide_start
from .test_problem import report_of
from .worlds import custom

# Below, a tolerance of 15% on the resolution of two entries is one of 0.3 nats on the score.


def measured(env):
    return Problem(custom(), env).statistics


def left_out(env):
    return report_of(Problem(custom(), env))["left_out"]


@pytest.fixture(scope="module")
def clean():
    return measured(Point())


@pytest.mark.parametrize(
    "env",
    [
        glitching(1e-4, 1e6),
        glitching(0.02, -1e30),
        glitching(1e-3, np.nan),
        Point(show=lambda key, x: x + 0.01 * jax.random.cauchy(key, (2,))),
        Point(move=lambda x, action: x + action + 100),
        wide_start(),
        Point(  # A fast and random drift, which the observation shows.
            begin=lambda key: 100 * jax.random.normal(key, (4,)),
            move=lambda x, action: x.at[:2].add(x[2:] / 8 + action),
        ),
    ],
    ids=["outlier", "many outliers", "nan", "heavy tails", "drift", "wide start", "wide drift"],
)
def test_the_resolution_and_the_outcomes_scale_follow_only_what_actions_change(clean, env):
    found = measured(env)
    for name in ("resolution", "outcome_scale"):
        np.testing.assert_allclose(found[name][:2], clean[name], rtol=0.15)


@pytest.mark.parametrize(
    "mixing",
    [np.tile(np.eye(2), 2), np.tile(np.eye(2), 20), np.random.default_rng(0).normal(size=(2, 40))],
)
def test_repeated_entries_together_have_the_resolution_of_one(clean, mixing):
    found = measured(Point(show=lambda key, x: x @ mixing))
    together = np.square(mixing / found["resolution"][None]).sum(1) ** -0.5
    np.testing.assert_allclose(together, clean["resolution"], rtol=0.15)


def test_entries_that_actions_cannot_move_share_the_weight_of_a_few(clean):
    found = measured(among_noise(50))
    np.testing.assert_allclose(found["scale"][:2], clean["scale"], rtol=0.05)
    assert np.square(1 / found["scale"][2:]).sum() < 0.5


@pytest.mark.parametrize(
    "env",
    [
        replaying(1.0, noise=1e-4),
        replaying(1.0, noise=0.3),
        replaying(0.5, 0.3, 0.15, 0.05),
        replaying(*[0.0] * 7, 1.0),
        Point(
            begin=lambda key: jnp.zeros(4),
            move=lambda x, action: jnp.append(x[:2] + action, x[:2]),
            show=lambda key, x: x[:2] - x[2:],
        ),
    ],
    ids=["faint noise", "loud noise", "averaged", "late", "a difference of positions"],
)
def test_an_echo_is_left_out(env):
    assert left_out(env) == dict.fromkeys("01", "echoes an action")


@pytest.mark.parametrize(
    "env",
    [
        Point(move=lambda velocity, action: 0.9 * velocity + action),
        Point(move=lambda velocity, action: 0.1 * velocity + action),
        Point(move=lambda x, action: jnp.clip(x + action, -1, 1)),
        Point(move=lambda x, action: jnp.where(action < 2, action + 0 * x, x), choices=5),
        Point(
            begin=lambda key: jnp.append(jnp.zeros(2), jax.random.normal(key)),
            move=lambda x, action: x.at[:2].set(x[2] * action),
            show=lambda key, x: x[:2],
        ),
        Point(
            begin=lambda key: jnp.zeros(3),
            move=lambda x, action: x + jnp.append(action, 1),
            show=lambda key, x: x[:2] * (x[2] == 8),
        ),
        Point(lambda key: jnp.zeros(200), lambda x, action: x.at[action].add(1), choices=200),
    ],
    ids=["damped", "very damped", "small room", "switch", "secret gain", "shown once", "counters"],
)
def test_an_entry_that_remembers_stays(env):
    assert not left_out(env)


@pytest.mark.parametrize("chance", [0.05, 0.25])
def test_sticky_actions_do_not_hide_an_echo(gymnax_broadcasting, chance):
    maze = StickyActionWrapper(gymnax.make("MetaMaze-misc")[0], chance)
    assert left_out(maze) == {"4": "constant"} | {str(n): "echoes an action" for n in range(9, 13)}
