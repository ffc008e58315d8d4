"""The convolutional embedder, and the choice between it and keypoints."""

import jax
import numpy as np
import pytest

import empjax
from empjax.envs.observations import Observations
from empjax.envs.statistics.objects import told_apart_by_colour
from empjax.networks.conv import Conv
from empjax.training.problem import Problem
from examples.image_worlds import FirstPerson, Shapes, view

from .custom.worlds import Everything, custom


@pytest.mark.parametrize("shape", [(8, 8, 1), (13, 30, 3), (64, 64, 3)])
def test_patches_give_what_lax_conv_gives(shape):
    module, image = Conv((3, 5, 4)), np.random.default_rng(0).normal(size=shape).astype("f")
    params = jax.jit(module.init)(jax.random.key(0), image)

    def convolve(x, kernel, size, stride, padding):
        weights = kernel[:-1].reshape(*size, x.shape[2], -1)
        layout = "NHWC", "HWIO", "NHWC"
        x = jax.lax.conv_general_dilated(x[None], weights, stride, padding, None, None, layout)
        return np.maximum(np.asarray(x[0]) + np.asarray(kernel[-1]), 0)

    weights, patch = params["params"], [-(-side // 8) for side in shape[:2]]
    padding = [(0, -side % step) for side, step in zip(shape, patch, strict=False)]
    x = convolve(image, weights["first"], patch, patch, padding)
    x = convolve(x, weights["second"], (3, 3), (2, 2), [(1, 1)] * 2)
    expected = np.tanh(np.append(x, np.float32(1)) @ np.asarray(weights["Affine_0"]["kernel"]))
    np.testing.assert_allclose(jax.jit(module.apply)(params, image), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("colours", "noise", "expected"),
    [((1,), 0, True), ((1, 0.5), 0, True), ((1,), 0.7, True), ((1, 1), 0, False), ((), 1, False)],
)
def test_keypoints_suit_objects_of_different_colours(colours, noise, expected):
    random = np.random.default_rng(0)
    frames = noise * random.random((200, 32, 32))
    for frame in frames:
        for colour in colours:
            row, column = random.integers(30, size=2)
            frame[row : row + 3, column : column + 3] = colour
    assert told_apart_by_colour(Observations.of(frames[0]), frames.reshape(200, -1)) == expected


@pytest.mark.parametrize(
    ("world", "expected"), [(Shapes, "conv"), (FirstPerson, "conv"), (Everything, "keypoints")]
)
def test_custom_picks_the_embedder_for_the_agent_and_the_evaluator(world, expected):
    spec = Problem(custom(), world()).spec
    assert spec.image_encoder == expected
    assert type(spec.posterior_module().embedder) is type(spec.embedder())


def test_every_first_person_view_differs():
    views = [view(x, k * np.pi / 6) for x in np.linspace(-0.55, 0.55, 8) for k in range(12)]
    gaps = np.abs(np.array(views)[:, None] - views).max((2, 3))
    assert (gaps > 0.05).sum() == 96 * 95 and FirstPerson().ceiling == np.log(96)


@pytest.mark.slow
def test_conv_tells_two_shapes_apart(tmp_path):
    config = custom("direct", iterations=500, evaluation__rounds=3, evaluation__curve_points=1)
    run = empjax.train(config, tmp_path, env=Shapes())
    assert run.result["untrained_nats"] < 1.5 and 2.2 < run.result["nats"] < Shapes().ceiling
    assert empjax.load(tmp_path).spec == run.agent.spec
