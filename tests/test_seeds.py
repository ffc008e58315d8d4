import shutil

import chex
import jax
import numpy as np
import pytest

import empjax
from empjax.devices import parallel
from empjax.training import program

from .helpers import configure, trainer_of

CONFIG = configure("room", "direct,smoke", seed=3, training__optimizer="adam")


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    return folder, empjax.train_seeds(CONFIG, 2, folder)


def test_each_seed_is_a_whole_run_that_matches_training_it_alone(seeds):
    folder, runs = seeds
    assert sorted(path.name for path in folder.iterdir()) == ["seed-3", "seed-4"]
    alone = empjax.train(runs[4].config)
    chex.assert_trees_all_close(alone.agent.params, runs[4].agent.params, atol=1e-4)
    assert empjax.train(runs[4].config, folder / "seed-4").result == runs[4].result
    assert runs[3].result["nats"] != runs[4].result["nats"]


def test_seeds_resume_from_different_iterations(seeds, tmp_path):
    folder, runs = shutil.copytree(seeds[0], tmp_path / "copy"), seeds[1]
    for seed, lost in ((3, [8]), (4, [8, 4])):
        (folder / f"seed-{seed}/result.json").unlink()
        for iteration in lost:
            shutil.rmtree(folder / f"seed-{seed}/checkpoints/{iteration}")
    lines = []
    again = empjax.train_seeds(CONFIG, 2, folder, callback=lines.append)
    assert [(line["seed"], line["iteration"]) for line in lines[:2]] == [(3, 5), (4, 1)]
    chex.assert_trees_all_equal(*([run.agent for run in x.values()] for x in (again, runs)))


def test_the_others_go_on_when_a_seed_fails_and_the_loop_is_traced_once(tmp_path, monkeypatch):
    advance, traces = program.advance, []

    def poisoned(shared, seed, state, first, end):
        traces.append(seed)
        state, metrics = advance(shared, seed, state, first, end)
        nats = jax.numpy.where((seed == 4) & (first == 2), np.nan, metrics["train_nats"])
        return state, {"train_nats": nats}

    monkeypatch.setattr(program, "advance", poisoned)
    monkeypatch.setattr(program, "programs", {})
    (tmp_path / "seed-5").mkdir()
    (tmp_path / "seed-5/notes.txt").write_text("mine")
    runs = empjax.train_seeds(CONFIG, 4, tmp_path)
    assert "not finite by iteration 3" in str(runs[4]) and "not an empjax run" in str(runs[5])
    assert [runs[seed].metrics[-1]["iteration"] for seed in (3, 6)] == [8, 8]
    assert len(traces) == 1


def test_seeds_that_train_together_as_on_an_accelerator_match_those_that_do_not():
    # On a CPU, a batch of larger eigenproblems can deadlock. See BUILD.md.
    small = {"posterior__hidden": (4,), "agent__hypernetwork_hidden": (4,), "log_every": 4}
    trainer, *starts = trainer_of(configure("room", "direct,smoke", **small), seeds=2)
    rows = [(np.uint32(n), x[:2], np.int32(0), np.int32(4)) for n, x in enumerate(starts)]
    arguments = trainer.shared, *jax.tree.map(lambda *x: np.stack(x), *rows)
    together = parallel.Plan(size=2, groups=1).jit(program.advance)
    # The eigenvectors stay behind a condition, where `vmap` would compute them at every step.
    assert "stablehlo.case" in together.lower(*arguments).as_text()
    apart = jax.device_get(trainer.program(*arguments))
    chex.assert_trees_all_close(together(*arguments)[1], apart[1], atol=0.02)


@pytest.mark.parametrize(
    ("cpu", "devices", "count", "plan"),
    [
        (True, 2, 1, (1, 1)),
        (True, 2, 3, (1, 1)),
        (True, 2, 4, (2, 2)),
        (True, 8, 8, (8, 8)),
        (False, 1, 32, (32, 1)),
        (False, 8, 12, (12, 4)),
        (False, 1, 100, (50, 1)),
    ],
)
def test_the_plan_keeps_every_device_busy(monkeypatch, cpu, devices, count, plan):
    monkeypatch.setattr(parallel, "on_cpu", lambda: cpu)
    monkeypatch.setattr(jax, "device_count", lambda: devices)
    assert parallel.plan(count) == plan
