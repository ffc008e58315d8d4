"""The model's distribution, and what is measured before it is fitted."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from empjax.envs import statistics
from empjax.envs.observations import Observations, Part
from empjax.models import latent
from empjax.models.dynamics import Prediction
from empjax.models.log import Log
from empjax.models.scales import UNUSED, Scales

from .logs import room_log


def test_flags_and_grid_steps_are_found_and_keep_their_places():
    random, last = np.random.default_rng(0), np.arange(2000) % 20 == 19
    columns = random.normal(size=2000), random.choice([-1, 2], 2000), np.arange(2000) / 4
    vectors = np.array(columns, np.float32).T
    scales = Scales.blank(3, 3, 2).measured(vectors, last).extended(vectors, last)

    def used(table):
        return [sorted(column[column < UNUSED / 2].tolist()) for column in table.T]

    assert used(scales.values) == [[], [-1, 2], []]
    assert used(scales.changes) == [[], [-3, 3], [0.25]]
    later = scales.extended(np.where(vectors == -1, 7, vectors), last)
    assert later.values[:, 1].tolist() == [*scales.values[:2, 1], 7]


@pytest.mark.parametrize("seed", range(3))
def test_samples_follow_the_probabilities_that_are_fitted(seed):
    """The entry is at 0.5. It can stay, jump to 2, move by 1, or go anywhere."""
    scales = Scales(*np.float32([[0], [3], [0.7]]), np.float32([[2], [UNUSED]]), np.float32([[1]]))
    outputs = 0.2 * jax.random.normal(jax.random.key(seed), (Prediction.size(scales),))
    prediction = Prediction.of(outputs, jnp.array([0.5]), scales)
    samples, ends = jax.vmap(prediction.sample)(jax.random.split(jax.random.key(9), 40_000))
    chance = jax.vmap(lambda x: jnp.exp(prediction.log_prob(x[None]))[0])
    points, grid = jnp.array([0.5, 2, 1.5]), jnp.arange(-30, 30, 0.01) + 0.003
    np.testing.assert_allclose((samples == points[None]).mean(0), chance(points), atol=0.01)
    masses = np.asarray(chance(grid)) * 0.01 / 0.7
    assert masses.sum() + chance(points).sum() == pytest.approx(1, abs=1e-3)
    assert (samples < 0.4).mean() == pytest.approx(masses[grid < 0.4].sum(), abs=0.01)
    assert ends.mean() == pytest.approx(float(jax.nn.sigmoid(prediction.end)), abs=0.01)


def test_two_keypoints_on_one_object_become_one_entry_and_come_back():
    place = np.random.default_rng(0).normal(size=(200, 1)).astype(np.float32)
    embeddings, observations = np.hstack([place, 1 - 2 * place]), Observations((Part("", (2,)),))
    axes = {"": latent.principal_axes(embeddings)}
    vectors = latent.vectors_of(Log({"": embeddings}, None, place, None), observations, axes)
    assert np.count_nonzero(np.ptp(vectors, axis=0)) == 1
    back = latent.observation_of(vectors[5], observations, axes)
    np.testing.assert_allclose(back, embeddings[5], atol=1e-5)


def test_logged_echoes_and_constants_are_left_out_of_the_outcome():
    log = room_log(episodes=200)
    places, actions = (log[name].reshape(200, 8, 2) for name in ("observations", "actions"))
    late = np.pad(actions[..., :1], ((0, 0), (2, 0), (0, 0)))[:, :8]
    late += 0.03 * np.random.default_rng(0).normal(size=late.shape)
    values, observations = np.dstack([places, late, 0 * late]), Observations((Part("", (4,)),))
    found = statistics.from_episodes(values, actions[:, :-1], observations, None, None, None)
    left_out = statistics.report(found, observations, None)["left_out"]
    assert left_out == {"2": "echoes an action", "3": "constant"}
