"""A data set that Minari itself wrote."""

import json

import numpy as np
import pytest

import empjax
from empjax.models import files

from ..envs.gymnasium_worlds import Field

pytest.importorskip("minari")


def test_a_minari_data_set_gives_its_episodes_and_names_no_code_to_run(tmp_path):
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    env, episodes = Field(), []
    for index, steps in enumerate((2, 3)):
        last = np.arange(steps) == steps - 1
        arrays = np.full((steps + 1, 3), float(index)), np.ones((steps, 2)), np.zeros(steps)
        ends = {"terminations": last & bool(index), "truncations": last & (not index)}
        names = "observations", "actions", "rewards"
        episodes.append(EpisodeBuffer(index, **dict(zip(names, arrays, strict=True)), **ends))
    storage = MinariStorage.new(tmp_path / "data", env.observation_space, env.action_space)
    storage.update_episodes(episodes)

    log = files.read(tmp_path)
    assert log.at(slice(None))[:, 0].tolist() == [0, 0, 0, 1, 1, 1, 1]
    assert log.actions[:, 0].tolist() == [1, 1, 0, 1, 1, 1, 0]
    assert np.flatnonzero(log.ended).tolist() == [6]

    metadata = json.loads((path := tmp_path / "data/metadata.json").read_text())
    path.write_text(json.dumps({k: x for k, x in metadata.items() if k != "action_space"}))
    with pytest.raises(empjax.EmpjaxError, match="does not state its spaces"):
        files.read(tmp_path)
