import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

import empjax

from .custom.worlds import Grid, Params, Walk


def entropy(p):
    return special.entr(p) + special.entr(1 - p)


def start(env):
    return env.reset(jax.random.key(0))[1]


@pytest.mark.parametrize(("steps", "cells"), [(1, 5), (2, 13), (5, 61)])
def test_an_open_grid_gives_the_log_of_its_diamond(steps, cells):
    env = Grid()
    assert empjax.exact_empowerment(env, start(env), steps) == pytest.approx(math.log(cells))


@pytest.mark.parametrize(
    ("size", "offset", "shown"),
    [(0.1, 0, 0), (0.1, 1000, 0), (0.1, 100, -100), (1e-6, 0, 0), (1, 1e6, 0)],
)
def test_rounding_neither_splits_nor_merges_cells(size, offset, shown):
    class Scaled(Grid):
        def step_env(self, key, state, action, params):
            angle = action * np.pi / 2
            move = size * (action < 4) * jnp.stack([jnp.cos(angle), jnp.sin(angle)])
            state = state.replace(position=state.position + move)
            return state.position + shown, state, 0.0, jnp.array(False), {}

    first = start(Scaled()).replace(position=jnp.full(2, float(offset)))
    assert empjax.exact_empowerment(Scaled(), first, 5) == pytest.approx(math.log(61))


def test_only_the_chosen_outcome_counts():
    env = Grid()
    nats = empjax.exact_empowerment(env, start(env), 2, outcome=lambda seen: seen[0])
    assert nats == pytest.approx(math.log(5))


@pytest.mark.parametrize("p", [0.0, 0.1, 0.35, 0.5, 0.9])
def test_three_channels_give_their_closed_forms(p):
    known = [
        ([[1 - p, p], [p, 1 - p]], math.log(2) - entropy(p)),
        ([[1 - p, p, 0], [0, p, 1 - p]], (1 - p) * math.log(2)),
        ([[1, 0], [p, 1 - p]], math.log(1 + (1 - p) * p ** (p / (1 - p)))),
    ]
    for channel, capacity in known:
        assert empjax.channel_capacity(channel) == pytest.approx(capacity, abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_noise_after_a_channel_never_adds_capacity(seed):
    random = np.random.default_rng(seed)
    first, second = (random.dirichlet(np.full(size, 0.3), 4) for size in (4, 3))
    assert 0 <= empjax.channel_capacity(first @ second) <= empjax.channel_capacity(first) + 1e-6


@pytest.mark.parametrize("slip", [0.02, 0.3, 1.0])
def test_a_stochastic_world_gets_a_close_lower_bound(slip):
    env, channel = Grid(), (1 - slip) * np.eye(5) + slip / 5
    nats = empjax.exact_empowerment(env, start(env), 1, Params(speed=1 + slip))
    assert nats == pytest.approx(empjax.channel_capacity(channel), abs=0.01)


def test_many_sequences_of_pure_noise_score_nothing():
    """Fitting and scoring on the same samples would give about 0.1."""
    env = Grid()
    assert empjax.exact_empowerment(env, start(env), 4, Params(speed=2)) < 0.005


def test_what_it_cannot_do_is_refused():
    with pytest.raises(empjax.EmpjaxError, match="Discrete"):
        empjax.exact_empowerment(Walk(), start(Walk()), 2)
    with pytest.raises(empjax.EmpjaxError, match=r"5\^30 sequences.*fewer steps"):
        empjax.exact_empowerment(Grid(), start(Grid()), 30)
    with pytest.raises(empjax.EmpjaxError, match="sum to 1"):
        empjax.channel_capacity([[0.5, 0.2]])
