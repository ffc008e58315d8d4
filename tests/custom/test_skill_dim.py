"""The notice that d does not suit a world."""

import jax
import jax.numpy as jnp
import pytest

from empjax.envs.registry import make_task
from empjax.evaluation import skill_dim
from empjax.networks.skills import BoxMixture

from ..helpers import Scripted
from .odd_worlds import Point


def first(vector, size):
    return jnp.pad(vector, (0, size))[:size]


class Known(Scripted):
    """It walks straight to its skill's first two entries, and its posterior knows that."""

    def density(self, features, outcome):
        mean = first(outcome[:2], self.skill_dim)[None]
        return BoxMixture(jnp.array([1.0, 0]), mean, jnp.ones_like(mean), None, None)


@pytest.mark.parametrize(("size", "notice"), [(1, "too small"), (2, None), (4, "too large")])
def test_a_plane_takes_two_entries_however_many_its_observation_has(size, notice, caplog):
    def show(key, x):
        return jnp.hstack([x, x.sum(), jnp.sin(x[0]), jax.random.normal(key)])

    task = make_task(Point(show=show), None, (0, 4))
    agent = Known.of(
        task, lambda memory, seen, skill: 0.5 * first(skill, 2), skill_dim=size, scale=2
    )
    assert skill_dim.applies(task, agent)
    found = skill_dim.measure(jax.random.key(0), task, agent)
    assert found == {"used_dims": min(size, 2), "controllable_dims": 2}
    assert notice in caplog.text if notice else not caplog.text
