import jax
import numpy as np
import pytest

import empjax
from empjax.evaluation.probes import r_squared
from empjax.networks.keypoints import Keypoints

from .helpers import configure


@pytest.mark.parametrize(("shape", "filters"), [((9, 21, 1), 0), ((16, 5, 3), 2)])
def test_a_band_finds_its_colour_in_any_image(shape, filters):
    module, image = Keypoints(2, filters), np.full(shape, -1.0)
    image[2, 3], image[-1, 0] = 1, 0
    params = jax.jit(module.init)(jax.random.key(0), image)
    bands = np.zeros_like(params["params"]["bands"])
    bands[0], bands[-1] = 12, [-12, 0]
    params["params"]["bands"] = bands
    expected = [6 / (shape[1] - 1) - 1, 4 / (shape[0] - 1) - 1, -1, 1]
    np.testing.assert_allclose(module.apply(params, image), expected, atol=1e-4)


def test_a_filter_lets_a_band_tell_a_bar_from_a_dot():
    module, image = Keypoints(1, 1), np.zeros((7, 7, 1))
    image[1, 1], image[4:7, 5] = 1, 1
    params = {"params": {"filters": np.ones((9, 1)), "bands": np.array([[0], [12.0], [-36]])}}
    np.testing.assert_allclose(module.apply(params, image), [2 / 3, 2 / 3], atol=1e-4)


def test_the_probe_scores_held_out_rows():
    random = np.random.default_rng(0)
    units = random.normal(size=(4000, 3))
    assert r_squared(units, units[:, :1] + random.normal(size=(4000, 1))) == pytest.approx(
        0.5, abs=0.04
    )
    assert r_squared(random.normal(size=(100, 45)), random.normal(size=(100, 1))) < 0


@pytest.mark.slow
def test_an_image_encoder_learns_the_position_and_feeds_a_memory():
    changes = {"agent__encoder": "gated", "agent__memory": True, "agent__context_size": 4}
    run = empjax.train(
        configure(
            "noisy_gray_room", "direct,smoke", iterations=400, direct__histories=24, **changes
        )
    )
    assert run.result["probe"]["position"] > 0.9 and run.result["nats"] > 2.5
