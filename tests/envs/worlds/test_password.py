import numpy as np
import pytest

import empjax

from ...helpers import assert_noisy, play

ENV, PARAMS = empjax.make("password")
WORD = np.array([0.5, -0.3, -1.0, 0.25])
MOVE = [0.5, -3.0, 0.0]


def attempt(entries, **fixed):
    actions = [[1, 1, 1]] * 4 + [[1, 1, entry] for entry in entries] + [MOVE] * 6
    return play(ENV, PARAMS, actions, password=WORD, **fixed)[0]


def test_bits_have_random_signs_and_sizes():
    observations, _ = play(ENV, PARAMS, np.zeros((8, 3)), count=4000)
    bits = observations[:, 1:5, 2]
    assert observations.dtype == np.float32 and not observations[:, 0].any()
    np.testing.assert_allclose(np.quantile(abs(bits), [0, 0.5, 1]), [0.25, 0.625, 1], atol=0.01)
    assert len(np.unique(bits > 0, axis=0)) == 16 and abs(np.sign(bits).mean()) < 0.03
    assert not observations[:, 5:, 2].any() and not observations[..., 4].any()


def test_right_password_frees_the_agent():
    observations = attempt(0.01 * np.sign(WORD))
    np.testing.assert_allclose(observations[0, 1:5, 2], WORD)
    assert not observations[:, :9, :2].any() and not observations[:, :8, 3].any()
    assert (observations[:, 8:, 3] == 1).all()
    assert_noisy(observations[:, 9, :2], [0.5, -1])
    assert_noisy(observations[:, 14, :2], [3, -6], steps=6)


@pytest.mark.parametrize("wrong", range(4))
@pytest.mark.parametrize("factor", [-1, 0])
def test_one_wrong_entry_cages_the_agent_without_telling(wrong, factor):
    observations = attempt(np.where(np.arange(4) == wrong, factor * WORD, WORD))
    assert not observations[..., :2].any() and not observations[:, 5:8].any()
    assert (observations[:, 8:, 3] == -1).all()


def test_curriculum_gives_entries_and_hints():
    observations = attempt([-WORD[0], -WORD[1], WORD[2], WORD[3]], helped=2)
    np.testing.assert_allclose(observations[0, :10, 4], [0] * 5 + [WORD[1], WORD[2], 0, 0, 0])
    assert (observations[:, 8, 3] == 1).all()
    assert (attempt(-WORD, helped=3)[:, 8, 3] == -1).all()


@pytest.mark.parametrize("bits", [4, 8])
def test_bits_set_the_lengths_and_the_curriculum(bits):
    params = PARAMS.replace(bits=bits, curriculum=True)
    observations, states = play(ENV, params, np.zeros((2 * bits, 3)), count=4000)
    assert ENV.lengths(params) == (bits, bits + 4)
    np.testing.assert_allclose(
        np.bincount(states.helped[:, 0]) / 4000, [1 / bits] * bits, atol=0.03
    )
    assert (
        observations[:, bits, 2].all()
        and observations[:, -1, 3].all()
        and not observations[:, -2, 3].any()
    )
