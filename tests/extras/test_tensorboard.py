import shutil
import struct
import sys

import pytest

import empjax
from experiments.common.tensorboard import tensorboard

event_pb2 = pytest.importorskip("tensorboardX.proto.event_pb2")


def logged(folder):
    """Returns (step, value) for each tag. A record is a length, a checksum, data and a checksum."""
    (path,), found = (folder / "tensorboard").iterdir(), {}
    data = path.read_bytes()
    while data:
        (size,) = struct.unpack("<Q", data[:8])
        event, data = event_pb2.Event.FromString(data[12 : 12 + size]), data[16 + size :]
        for value in event.summary.value:
            found.setdefault(value.tag, []).append((event.step, value))
    return found


def test_a_run_that_resumes_logs_each_iteration_once_and_then_its_pictures(tmp_path):
    config, folder = empjax.load_config("password", "direct,smoke"), tmp_path / "run"

    def stop_half_way(line):
        log(line)
        if line["iteration"] == 5:
            raise ConnectionError

    with pytest.raises(ConnectionError), tensorboard(folder) as log:
        empjax.train(config, folder, callback=stop_half_way)
    assert [step for step, _ in logged(folder)["train_nats"]] == list(range(6))
    with tensorboard(folder) as log:
        run = empjax.train(config, folder, callback=log)
    found = logged(folder)
    assert [step for step, _ in found["train_nats"]] == list(range(9))
    assert found["eval_nats"][-1][1].simple_value == pytest.approx(run.result["nats"])
    assert [(step, value.image.width) for step, value in found["skills"]] == [(8, 1600)]

    finished = shutil.copytree(folder, tmp_path / "seeds/seed-3")
    shutil.rmtree(finished / "tensorboard")
    with tensorboard(finished.parent):
        pass
    assert logged(finished).keys() == found.keys()


def test_a_missing_library_is_named_before_training(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(empjax.EmpjaxError, match="pip install tensorboardX"), tensorboard(tmp_path):
        pass
    with tensorboard(tmp_path, enabled=False) as log:
        log({"iteration": 0, "train_nats": 1.0})
    assert not list(tmp_path.iterdir())
