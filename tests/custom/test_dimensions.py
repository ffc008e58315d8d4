"""The notice that d is too small or too large."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from empjax.training.problem import Problem
from empjax.training.specs import skill_advice

from .odd_worlds import Point
from .worlds import Grid, custom


def circle():
    """Two actions turn one angle, which two entries show. A third entry is noise."""
    return Point(
        move=lambda x, action: x + 0.2 * action.sum(),
        show=lambda key, x: jnp.array([jnp.cos(x[0]), jnp.sin(x[0]), jax.random.normal(key)]),
    )


def puck():
    return Point(lambda key: jnp.zeros(4), lambda x, action: x + jnp.append(x[2:], action))


@pytest.mark.parametrize(
    ("world", "directions", "message"),
    [(circle, 1, "skill_dim=2 is too large"), (Grid, 2, ""), (puck, 4, "skill_dim=2 is too small")],
)
def test_a_run_says_how_many_directions_its_world_has(world, directions, message, caplog):
    assert Problem(custom(), world()).statistics["controllable"] == directions
    assert message in caplog.text and ("skill_dim" in caplog.text) == bool(message)


def test_a_score_says_whether_there_are_too_few_or_too_many_discrete_skills():
    spec = Problem(custom(agent__skill_count=40), Grid()).spec
    assert "Raise it" in skill_advice(spec, {}, np.log(39))
    assert skill_advice(spec, {}, np.log(20)) is None
    assert "about 5 of its skills" in skill_advice(spec, {}, np.log(5))
