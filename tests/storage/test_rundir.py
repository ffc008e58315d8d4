import errno
import hashlib
import json
import resource
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import chex
import filelock
import jax
import numpy as np
import pytest

import empjax
from empjax.config import override
from empjax.envs.world_settings import resolve
from empjax.evaluation import evaluator
from empjax.storage import checkpoints, lock
from empjax.storage.directory import Identity, RunDirectory, default_path
from empjax.training import curve
from empjax.training.problem import Problem
from empjax.training.seeds import evaluation_key

from ..custom.worlds import Everything, Params


@pytest.fixture
def copy(smoke_run, tmp_path):
    return shutil.copytree(smoke_run.workdir, tmp_path / "a copy")


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def test_a_finished_run_says_so_and_is_left_alone(smoke_run, copy, caplog):
    before = contents(copy)
    with caplog.at_level("INFO", "empjax"):
        assert empjax.train(smoke_run.config, copy).result == smoke_run.result
    assert smoke_run.result["finished"] in caplog.text and contents(copy) == before


def test_another_config_is_refused_with_the_difference(smoke_run, copy):
    before = contents(copy)
    with pytest.raises(empjax.EmpjaxError, match="seed: 0 there, 3 now"):
        empjax.train(override(smoke_run.config, {"seed": 3}), copy)
    assert contents(copy) == before


def test_fresh_keeps_the_old_run(smoke_run, copy):
    assert (
        empjax.train(override(smoke_run.config, {"seed": 3}), copy, fresh=True).result["seed"] == 3
    )
    (old,) = copy.parent.glob("a copy.old-*")
    chex.assert_trees_all_equal(empjax.load(old), smoke_run.agent)


@pytest.mark.parametrize("fresh", [False, True])
def test_a_foreign_or_busy_directory_is_refused_untouched(smoke_run, copy, tmp_path, fresh):
    foreign = tmp_path / "thesis"
    foreign.mkdir()
    (foreign / "config.json").write_text("{}")
    with pytest.raises(empjax.EmpjaxError, match="not an empjax run"):
        empjax.train(smoke_run.config, foreign, fresh=fresh)
    assert [path.name for path in foreign.iterdir()] == ["config.json"]
    with filelock.FileLock(copy / ".lock"), pytest.raises(empjax.EmpjaxError, match="in use"):
        empjax.train(smoke_run.config, copy, fresh=fresh)


def test_load_explains_what_it_cannot_open(copy):
    with pytest.raises(empjax.EmpjaxError, match="does not exist"):
        empjax.load(copy / "nowhere")
    with pytest.raises(empjax.EmpjaxError, match="a run inside it"):
        empjax.load(copy.parent)
    description = json.loads((copy / "agent.json").read_text())
    (copy / "agent.json").write_text(json.dumps(description | {"format": 99}))
    with pytest.raises(empjax.EmpjaxError, match="upgrade empjax"):
        empjax.load(copy)


@pytest.mark.parametrize("damage", ["truncate", "flip", "remove"])
def test_a_damaged_checkpoint_falls_back_and_the_run_ends_the_same(smoke_run, copy, caplog, damage):
    files = (path for path in (copy / "checkpoints/8/agent").rglob("d/*") if path.is_file())
    victim = max(files, key=lambda path: path.stat().st_size)
    data, half = victim.read_bytes(), victim.stat().st_size // 2
    victim.write_bytes(
        data[:half] if damage == "truncate" else data[:half] + bytes(64) + data[half + 64 :]
    )
    if damage == "remove":
        shutil.rmtree(copy / "checkpoints/8/metrics")
    empjax.load(copy)
    assert "Checkpoint 8 is damaged. Falling back to checkpoint 4" in caplog.text
    with (copy / "metrics.jsonl").open("a") as file:
        file.write('{"iteration": 9, "env')
    empjax.train(smoke_run.config, copy)
    chex.assert_trees_all_equal(empjax.load(copy), smoke_run.agent)
    lines = (copy / "metrics.jsonl").read_text().splitlines()
    assert [json.loads(line)["iteration"] for line in lines] == list(range(9))


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(smoke_run, tmp_path, monkeypatch):
    measure = curve.measure

    def poisoned(problem, seed, last, iteration, state, *rest):
        state = jax.tree.map(lambda x: x * float("nan"), state) if iteration == 6 else state
        return measure(problem, seed, last, iteration, state, *rest)

    monkeypatch.setattr(curve, "measure", poisoned)
    with pytest.raises(empjax.EmpjaxError, match="not finite by iteration 6"):
        empjax.train(smoke_run.config, tmp_path)
    assert checkpoints.iterations(tmp_path / "checkpoints")[0] == 5
    chex.assert_tree_all_finite(empjax.load(tmp_path))
    assert not (tmp_path / "result.json").exists()


def test_different_runs_get_different_default_paths(smoke_run):
    changes = [{}, {"seed": 1}, {"posterior.rate": 0.5}, {"world.params.curriculum": False}]
    paths = {
        default_path(resolve(override(smoke_run.config, change)), Identity({}, {}))
        for change in changes
    }
    assert len(paths) == len(changes)


@pytest.mark.parametrize("name", ["ensemble", "metra"])
def test_a_run_keeps_the_default_path_that_release_0_3_gave_it(name):
    folder = RunDirectory(Path(__file__).parent / "format_3" / name)
    settings = folder.read("config.json")
    if name == "ensemble":
        del settings["sac"]
    expected = hashlib.sha256(json.dumps([settings, {}], sort_keys=True).encode()).hexdigest()[:8]
    assert default_path(folder.config(), Identity({}, {})).name.endswith(expected)


@pytest.mark.parametrize("world", ["password", "room"])
def test_a_directory_in_format_1_opens_whole_and_scores_alike(tmp_path, world):
    """format_1/ was written by release 0.1.0. Never regenerate it."""
    folder = RunDirectory(
        shutil.copytree(Path(__file__).parent / "format_1" / world, tmp_path / world)
    )
    run = empjax.train(folder.config(), folder.path)
    assert run.result == folder.read("result.json")
    assert run.metrics[-1]["iteration"] == run.config.iterations
    key = evaluation_key(run.config.seed, run.config.iterations)
    score = empjax.evaluate(
        empjax.load(folder.path), *empjax.make(world), key, rounds=run.config.evaluation.rounds
    )
    assert score.nats == pytest.approx(run.result["nats"], abs=0.02)


def test_a_directory_in_format_2_opens_and_scores_alike():
    """format_2/ was written by release 0.2.0. Never regenerate it."""
    folder = RunDirectory(Path(__file__).parent / "format_2/everything")
    agent, key = empjax.load(folder.path), evaluation_key(0, 2)
    score = empjax.evaluate(agent, Everything(), Params(edge=4), key, rounds=2)
    assert score.nats == pytest.approx(folder.read("result.json")["nats"], abs=0.05)
    assert folder.config().world.params.edge == 4


def test_a_baselines_directory_in_format_3_opens_whole_and_scores_alike(tmp_path):
    """format_3/ was written by release 0.3.0. Never regenerate it."""
    folder = RunDirectory(shutil.copytree(Path(__file__).parent / "format_3/vic", tmp_path / "a"))
    run = empjax.train(folder.config(), folder.path)
    # A new fit as short as this run's varies by 0.2 with the CPU, so the saved posterior scores.
    task = Problem(run.config).evaluation_task
    score = evaluator.evaluate(evaluation_key(0, 8), task, run.agent, 0, run.agent.posterior)
    assert score.nats == pytest.approx(folder.read("result.json")["nats"], abs=0.02)


def test_a_runs_config_file_repeats_it_and_more_iterations_point_to_init_from(smoke_run, copy):
    config = empjax.load_config(copy / "config.json")
    assert empjax.train(config, copy).result == smoke_run.result
    with pytest.raises(empjax.EmpjaxError, match="--init_from="):
        empjax.train(override(config, {"iterations": 20}), copy)


def test_nothing_that_a_directory_names_is_imported(copy, monkeypatch):
    (copy / "planted.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(copy)
    for name, part, key in (("agent", "agent", "history"), ("config", "world", "name")):
        content = json.loads((copy / f"{name}.json").read_text())
        content[part][key] = "planted:anything"
        (copy / f"{name}.json").write_text(json.dumps(content))
    with pytest.raises(empjax.EmpjaxError, match="Pass it again"):
        empjax.evaluate(empjax.load(copy), *empjax.make("password"))
    with pytest.raises(empjax.EmpjaxError, match="imports none"):
        empjax.downstream(copy)
    assert len(empjax.load_results(copy)) == 1 and not (copy / "ran").exists()


def test_a_save_that_the_disk_refuses_names_the_cause_and_keeps_the_one_before(tmp_path):
    checkpoints.save(tmp_path, 1, {"agent": {"w": np.ones(3)}}, [])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot save .*File too large"):
            checkpoints.save(tmp_path, 2, {"agent": {"w": np.random.rand(2**21)}}, [])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.restore(tmp_path, ["agent"])[0]["agent"]["w"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["hidden=[32,32]", "a b#c?d%41*", "é\\x", "x.__lock"])
def test_any_path_holds_a_checkpoint_that_does_not_reveal_it(tmp_path, name):
    root = tmp_path / name
    checkpoints.save(root, 1, {"agent": {"w": np.arange(3)}}, [])
    assert checkpoints.restore(root, ["agent"])[0]["agent"]["w"].tolist() == [0, 1, 2]
    assert not any(b"/tmp" in data for data in contents(root).values())


def test_saving_removes_its_own_leftovers_and_nothing_else(tmp_path):
    for name in ("1400_tmp_keep", "tmp", "007", "3.tmp"):
        (tmp_path / name).mkdir()
    for iteration in range(10, 15):
        checkpoints.save(tmp_path, iteration, {"agent": {"w": np.ones(1)}}, [])
    found = {path.name for path in tmp_path.iterdir()}
    assert found == {"1400_tmp_keep", "tmp", "007", "12", "13", "14"}


def test_a_first_checkpoint_that_does_not_read_back_stops_the_run(smoke_run, tmp_path, monkeypatch):
    restore = checkpoints.restore
    monkeypatch.setattr(
        checkpoints, "restore", lambda *x: (jax.tree.map(np.zeros_like, restore(*x)[0]), [])
    )
    with pytest.raises(OSError, match="does not read back"):
        empjax.train(smoke_run.config, tmp_path)
    assert checkpoints.iterations(tmp_path / "checkpoints") == [0]


@pytest.mark.parametrize("url", ["gs://bucket/run", "s3://a/b", Path("https://example.com/run")])
def test_a_url_is_refused(smoke_run, tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    for call in (
        lambda: empjax.train(smoke_run.config, url),
        lambda: empjax.train_seeds(smoke_run.config, 2, url),
        lambda: empjax.load(url),
    ):
        with pytest.raises(empjax.EmpjaxError, match="is a URL.*Colab"):
            call()
    assert not list(tmp_path.iterdir())


def test_without_flock_a_live_run_keeps_its_lock_and_a_dead_one_loses_it(tmp_path, monkeypatch):
    def no_flock(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1.5)
    with lock.locked(tmp_path):
        marker = (tmp_path / lock.LEASE).read_text()
        with pytest.raises(empjax.EmpjaxError, match=r"live run, which holds .*\.lease"):
            ThreadPoolExecutor(1).submit(lock.locked(tmp_path).__enter__).result()
    (tmp_path / lock.LEASE).write_text(marker.replace(socket.gethostname(), "another-node"))
    with lock.locked(tmp_path):
        assert "another-node" not in (tmp_path / lock.LEASE).read_text()
