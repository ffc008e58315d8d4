"""The linear summary that networks get of a wide observation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from empjax.training.problem import Problem

from .odd_worlds import Point
from .test_problem import untrained
from .worlds import custom


@pytest.mark.slow
def test_the_summary_keeps_a_faint_entry_that_actions_move_and_a_pattern_across_many():
    pattern = np.random.default_rng(0).choice([-1.0, 1.0], 600)

    def show(key, x):
        return jnp.append(x[0], x[1] * pattern + 5 * jax.random.normal(key, (600,)))

    problem = Problem(custom(), Point(show=show))
    agent, keys = untrained(problem), jax.random.split(jax.random.key(0), 1000)
    places = 3 * jax.random.normal(keys[0], (1000, 2))
    seen = jax.jit(jax.vmap(show))(keys, places)
    for read in (agent.normalise, lambda x: agent.outcome(None, x)):
        summaries = np.column_stack([jax.jit(jax.vmap(read))(seen), np.ones(1000)])
        assert summaries.shape == (1000, 49)
        assert (np.linalg.lstsq(summaries, places)[1] / 1000 < 0.01 * 3**2).all()
