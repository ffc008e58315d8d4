import numpy as np
import pytest

import empjax

from ...helpers import assert_noisy, play

ENV, PARAMS = empjax.make("t_maze")
EAST = [[1, 0]]


def walk(moves, side=1, **fixed):
    """Returns the observations from the last frozen step on."""
    return play(ENV, PARAMS, [[1, 1]] * 16 + moves, side=side, **fixed)[0][:, 16:]


def test_cue_shows_once_while_the_agent_is_frozen():
    observations, states = play(ENV, PARAMS, np.ones((16, 2)), count=2000)
    np.testing.assert_array_equal(observations[:, 1, 2], states.side[:, 0])
    assert set(states.side[:, 0]) == {-1, 1} and abs(states.side.mean()) < 0.06
    observations = observations.copy()
    observations[:, 1, 2] = 0
    assert not observations.any()


@pytest.mark.parametrize("wait", [15, 3])
def test_curriculum_draws_the_length_of_the_cue(wait):
    params = PARAMS.replace(wait=wait, curriculum=True)
    observations, _ = play(ENV, params, np.zeros((wait + 3, 2)), count=4000)
    lengths = abs(observations[..., 2]).sum(1).astype(int)
    assert ENV.lengths(params) == (wait + 1, 8)
    np.testing.assert_allclose(
        np.bincount(lengths) / 4000, [0] + [1 / (wait + 1)] * (wait + 1), atol=0.025
    )


def test_thin_hall_clips_before_the_noise():
    observations = walk([[-1, 1], [1, -1]] + EAST * 9)
    assert_noisy(observations[:, 1, :2], [0, 0.1])
    assert_noisy(observations[:, 2, 1], -0.1)
    assert_noisy(observations[:, -1, 0], 7.5)
    np.testing.assert_array_equal(observations[..., 3], observations[..., 0] >= 3.5)


@pytest.mark.parametrize("side", [1, -1])
def test_a_small_probe_does_not_reveal_the_side(side):
    observations = walk(EAST * 4 + [[0, 0.25]], side)
    assert_noisy(observations[:, -1, 1], 0.1)
    assert (observations[:, -1, 3] == 1).all()


@pytest.mark.parametrize("side", [1, -1])
def test_right_turn_enters_the_large_hall_for_good(side):
    observations = walk(EAST * 3 + [[1, side]] * 6 + [[-1, -side]] * 7, side)
    assert (observations[:, 3, 3] == 0).all() and (observations[:, 4:, 3] == 2).all()
    assert_noisy(observations[:, 9, :2], [7.5, 5 * side])
    assert_noisy(observations[:, -1, :2], [3.5, -0.1 * side])


@pytest.mark.parametrize("side", [1, -1])
def test_wrong_turn_leaves_the_agent_stuck_where_it_was(side):
    observations = walk(EAST * 3 + [[1, -side]] + [[1, side]] * 4, side)
    assert_noisy(observations[:, 4, :2] - observations[:, 3, :2], [0, 0])
    assert np.abs(observations[:, 4:] - observations[:, 4:5]).max() < 1e-6
    assert not observations[:, -1, 3].any()
