"""Which integers are categories, and what networks get of them."""

import dataclasses
import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from empjax import EmpjaxError
from empjax.agent import Spec
from empjax.envs.observations import Observations

from ..helpers import configure, spec_for, task_of

IDS = spaces.Dict(
    {
        "facing": spaces.Discrete(3, start=-1),
        "parts": spaces.Tuple([spaces.MultiDiscrete([2, 5], start=[1, 3]), spaces.Box(0, 1, (2,))]),
        "tiles": spaces.MultiDiscrete(np.broadcast_to([4, 3], (9, 9, 2)), dtype=np.uint8),
    },
    seed=0,
)


def test_ids_are_one_hot_as_gymnasium_makes_them_and_are_never_an_image():
    observations = Observations.of(IDS.sample(), IDS)
    assert not observations.images
    for _ in range(5):
        sample = IDS.sample()
        expected = gymnasium.spaces.flatten(IDS, sample)
        np.testing.assert_allclose(observations.flatten(sample), expected)
    names = ["facing"] * 3 + ["parts.0.0"] * 2 + ["parts.0.1"] * 5 + ["parts.1.0", "parts.1.1"]
    assert observations.names()[:17].tolist() == names + ["tiles.0"] * 4 + ["tiles.1"]


def test_integers_in_a_box_are_magnitudes():
    space = spaces.Dict(
        cell=spaces.Box(0, 12, (2,), int), frame=spaces.Box(0, 255, (9, 9), np.uint8)
    )
    cell, frame = Observations.of(space.sample(), space).parts
    assert cell.flatten(np.array([3, 7])).tolist() == [3, 7]
    assert frame.image


def test_a_picture_that_is_declared_as_ids_is_refused():
    space = spaces.MultiDiscrete(np.full((16, 16), 256))
    with pytest.raises(EmpjaxError, match="65536 one-hot entries.*declare them as a Box"):
        Observations.of(space.sample(), space)


def test_a_spec_with_ids_survives_json():
    spec = spec_for(task_of("room"), configure("room"))
    spec = dataclasses.replace(spec, observations=Observations.of(IDS.sample(), IDS))
    assert Spec.from_json(json.loads(json.dumps(spec.to_json()))) == spec
