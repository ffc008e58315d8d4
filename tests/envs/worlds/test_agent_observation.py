import numpy as np

import empjax

from ...helpers import assert_noisy, play

ENV, PARAMS = empjax.make("agent_observation")
GOAL = [3.5, -1.7]


def walk(moves):
    return play(ENV, PARAMS, [[1, 1]] * 10 + moves, goal=GOAL)[0]


def test_goals_have_random_signs_and_sizes():
    observations, states = play(ENV, PARAMS, np.zeros((5, 2)), count=4000)
    goals = states.goal[:, 0]
    np.testing.assert_allclose(np.quantile(abs(goals), [0, 0.5, 1]), [1.5, 3, 4.5], atol=0.05)
    assert len(np.unique(goals > 0, axis=0)) == 4 and not observations[:, 0].any()
    np.testing.assert_array_equal(observations[:, 5, 3:5], goals)


def test_the_guide_walks_to_the_goal_and_then_a_decoy_wanders():
    observations = walk([[0, 0]])
    shown = [[1, -1, 0], [2, -1.7, 0], [3, -1.7, 1], [3.5, -1.7, 1], [3.5, -1.7, 1]]
    np.testing.assert_allclose(observations[0, 1:6, 3:], shown)
    moves = np.diff(observations[:, 6:11, 3:5], axis=1, prepend=0)
    np.testing.assert_allclose(
        np.quantile(moves, [0, 0.25, 0.75, 1]), [-1, -0.5, 0.5, 1], atol=0.06
    )
    assert not observations[:, 6:, 5].any() and not observations[:, 11, 3:].any()
    assert not observations[:, :11, :3].any()


def test_curriculum_draws_how_long_the_guide_stays():
    observations, _ = play(ENV, PARAMS.replace(curriculum=True), np.zeros((12, 2)), count=4000)
    last = (observations[..., 5] * np.arange(13)).max(1).astype(int)
    np.testing.assert_allclose(np.bincount(last) / 4000, [0] * 5 + [1 / 6] * 6, atol=0.025)


def test_reaching_the_goal_is_for_good():
    observations = walk([[1, -0.5]] * 3 + [[-2, 1]] * 5)
    assert not observations[:, :13, 2].any() and observations[:, 13:, 2].all()
    assert_noisy(observations[:, 18, :2], [-2, 3.5], steps=8)


def test_missing_the_goal_returns_the_agent_once():
    observations = walk([[-1, 1]] * 10)
    assert_noisy(observations[:, 17, :2], [-7, 7], steps=7)
    assert not observations[:, 18].any()
    assert_noisy(observations[:, 20, :2], [-2, 2], steps=2)


def test_the_last_move_can_reach_the_goal():
    observations = walk([[0, 0]] * 5 + [[1, -0.5]] * 3)
    assert observations[:, 18, 2].all() and (observations[:, 18, 0] > 2.5).all()
