"""The papers' theorems, on worlds small enough to solve."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnax.environments import spaces

import empjax

from .custom.worlds import Grid


class Lock(Grid):
    """One action gives a 3-bit guess and one of four moves, which counts if the guess is right.

    To an agent that kept only some bits, the others are drawn when they are checked.
    """

    def __init__(self, kept):
        self.forgotten = 3 - kept

    def step_env(self, key, state, action, params):
        right = action // 4 == jax.random.randint(key, (), 0, 2**self.forgotten)
        return jnp.full(2, right * (1.0 + action % 4)), state, 0.0, jnp.array(True), {}

    def action_space(self, params=None):
        return spaces.Discrete(32)


def test_empowerment_rises_with_each_bit_of_the_password_that_is_kept():
    locks = [Lock(kept) for kept in range(4)]
    found = [empjax.exact_empowerment(x, x.reset(jax.random.key(0))[1], 1) for x in locks]
    assert (np.diff(found) > 0).all() and found[3] == pytest.approx(math.log(5))
    for bits, nats in enumerate(found):
        channel = np.zeros((4 + (bits > 0), 5))  # Four moves that can be erased, and a sure miss.
        channel[:, 0] = 1
        channel[:4] += 2.0 ** (bits - 3) * (np.eye(5)[1:] - np.eye(5)[:1])
        assert nats == pytest.approx(empjax.channel_capacity(channel), abs=0.02)


def tiny_world(seed):
    """Returns p(history, state), and p(outcome | state, actions). Histories 0 and 1 tell alike."""
    random = np.random.default_rng(seed)
    beliefs = random.dirichlet(np.full(3, 0.5), 5)[[0, 0, 1, 2, 3, 4]]
    joint = random.dirichlet(np.ones(6))[:, None] * beliefs
    return joint, random.dirichlet(np.full(4, 0.3), (3, 3)), random


def average_empowerment(joint, dynamics):
    """Returns E_c max I(A; O | c), from p(context, state)."""
    channels = ((row.sum(), np.tensordot(row, dynamics, 1)) for row in joint if row.sum())
    return sum(weight * empjax.channel_capacity(x / weight) for weight, x in channels)


SUFFICIENT = np.eye(5)[[0, 0, 1, 2, 3, 4]]  # p(context | history)


@pytest.mark.parametrize("seed", range(6))
def test_no_memory_beats_the_sufficient_statistic(seed):
    joint, dynamics, random = tiny_world(seed)
    best = average_empowerment(SUFFICIENT.T @ joint, dynamics)
    assert average_empowerment(joint, dynamics) == pytest.approx(best, abs=1e-6)
    for size in (1, 2, 8):
        memory = random.dirichlet(np.full(size, 0.2), 6)
        assert average_empowerment(memory.T @ joint, dynamics) < best


@pytest.mark.parametrize("seed", range(6))
def test_an_encoder_that_aliases_two_observations_cannot_gain(seed):
    joint, dynamics, _ = tiny_world(seed)
    seen = np.diag(joint.sum(0))  # A Markov world: the observation is the state.
    for contexts in ([0, 0, 1], [0, 1, 0], [1, 0, 0]):
        aliased = np.eye(2)[contexts].T @ seen
        assert average_empowerment(aliased, dynamics) < average_empowerment(seen, dynamics)


@pytest.mark.parametrize("seed", range(6))
def test_the_true_state_bounds_the_sufficient_statistic(seed):
    joint, dynamics, _ = tiny_world(seed)
    knowing = average_empowerment(np.diag(joint.sum(0)), dynamics)
    assert 0 < average_empowerment(SUFFICIENT.T @ joint, dynamics) < knowing
