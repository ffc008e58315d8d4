import numpy as np
import pytest
from scipy import stats

import empjax

from ...helpers import assert_noisy, play


def picture(position, brightness=1.0):
    column, row = np.clip(np.round((np.float32(position) + 5) * np.float32(2.9)), 0, 29).astype(int)
    image = np.zeros((32, 32, 1), np.float32)
    image[row : row + 3, column : column + 3] = brightness
    return image


def assert_uniform(values, low, high):
    assert stats.kstest(values.ravel(), stats.uniform(low, high - low).cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", ["room", "noisy_room", "gray_room", "noisy_gray_room"])
def test_rooms_start_anywhere_and_clip_before_the_noise(name):
    env, params = empjax.make(name)
    assert env.lengths(params) == (0, 7)
    assert_uniform(play(env, params, np.zeros((1, 2)))[1].position[:, 0], -5, 5)
    observations, states = play(env, params, [[3, -0.5]], position=[4.5, 0])
    assert_noisy(states.position[:, 1], [5, -0.5])
    assert observations.dtype == np.float32
    assert observations.shape[2:] == env.observation_space(params).shape


def test_noisy_room_adds_two_fresh_uniform_entries():
    observations, states = play(*empjax.make("noisy_room"), np.zeros((2, 2)), count=2000)
    np.testing.assert_array_equal(observations[..., :2], states.position)
    assert_uniform(observations[..., 2:], -1, 1)
    others = np.hstack(
        [observations[:, 0], np.diff(states.position, axis=1)[:, 0], observations[:, 1, 2:]]
    )
    assert abs(np.corrcoef(others.T) - np.eye(8)).max() < 0.1


def test_gray_room_draws_the_agents_block():
    observations, states = play(*empjax.make("gray_room"), np.ones((3, 2)))
    expected = [[picture(position) for position in episode] for episode in states.position]
    np.testing.assert_array_equal(observations, expected)


def test_noisy_gray_room_draws_every_pixel_anew():
    observations, _ = play(
        *empjax.make("noisy_gray_room"), np.zeros((2, 2)), count=2000, position=[-5, -5]
    )
    assert (observations[:, 1, :3, :3] == 1).all()
    assert_uniform(observations[:200, 1, 3:], 0, 0.5)
    assert_uniform(observations[:, 1, 17, 4], 0, 0.5)
    pixels = observations[:, 1:, 8:12].reshape(2000, -1)
    assert abs(np.corrcoef(pixels.T) - np.eye(256)).max() < 0.12


def test_plus_starts_uniformly_in_its_halls_and_draws_its_walls():
    observations, states = play(*empjax.make("plus"), np.zeros((1, 2)), count=4000)
    inside = abs(states.position[:, 0]) <= 1.5
    assert inside.any(1).all() and abs(states.position).max() <= 5
    np.testing.assert_allclose(
        [*inside.mean(0), inside.all(1).mean()], [30 / 51, 30 / 51, 9 / 51], atol=0.025
    )
    walls = np.full((32, 32, 1), 0.5)
    walls[10:22], walls[:, 10:22] = 0, 0
    for image, position in zip(observations[:50, 0], states.position[:50, 0], strict=True):
        np.testing.assert_array_equal(image, np.maximum(walls, picture(position)))


@pytest.mark.parametrize(
    ("start", "action", "end"),
    [
        ([1.2, 1.2], [1, 1], [2.2, 1.5]),  # x goes first, so y then meets the wall.
        ([1.2, 2.2], [1, -1], [1.5, 1.2]),
        ([4.5, -1.2], [1, -1], [5, -1.5]),
        ([0, 4.5], [0.5, 1], [0.5, 5]),
    ],
)
def test_plus_moves_x_and_then_y(start, action, end):
    positions = play(*empjax.make("plus"), [action], position=start)[1].position[:, 1]
    np.testing.assert_allclose(positions.mean(0), end, atol=0.01)
    np.testing.assert_allclose(positions.std(0), 0.03 * ~np.isin(np.abs(end), [1.5, 5]), atol=0.005)


def test_push_moves_the_object_only_from_nearby():
    env, params = empjax.make("push")
    _, states = play(env, params, [[-1, 0, 0.5, 2]] * 2, position=[0, 3], box=[1.9, 4.5])
    assert_noisy(states.box[:, 1, 0], 2.4)
    assert (states.box[:, 1, 1] == 5).all() and (states.box[:, 2] == states.box[:, 1]).all()
    assert_noisy(states.position[:, 2], [-2, 3], steps=2)


def test_push_draws_the_agent_over_the_object():
    observations, states = play(*empjax.make("push"), np.zeros((1, 4)), count=1000)
    agents, boxes = states.position[:, 0], states.box[:, 0]
    assert_uniform(boxes, -5, 5)
    assert abs(np.corrcoef(agents[:, 0], boxes[:, 0])[0, 1]) < 0.1
    expected = [np.maximum(picture(a), picture(b, 0.5)) for a, b in zip(agents, boxes, strict=True)]
    np.testing.assert_array_equal(observations[:, 0], expected)
