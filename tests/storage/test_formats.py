"""Directories that released versions wrote. Never regenerate those under format_N/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import chex
import pytest

import empjax
from empjax.storage import checkpoints
from empjax.storage.directory import FORMAT, RunDirectory

from ..experiments.test_commands import QUICK

HERE = Path(__file__).parent


def copy_of(name, tmp_path):
    return RunDirectory(shutil.copytree(HERE / name, tmp_path / "run [1]"))


def resumes_as_it_would_have_ended(folder):
    """Goes back to iteration 4 of 8. A scrambled optimiser state would end somewhere else."""
    finished = empjax.train(folder.config(), folder.path)
    assert finished.result == folder.read("result.json") and folder.description()["format"] == 3
    (folder.path / "result.json").unlink()
    shutil.rmtree(folder.checkpoints / "8")
    resumed = empjax.train(folder.config(), folder.path)
    chex.assert_trees_all_close(resumed.agent.params, finished.agent.params, atol=1e-3)
    assert resumed.metrics[-1]["train_nats"] == pytest.approx(
        finished.metrics[-1]["train_nats"], abs=0.05
    )
    chex.assert_trees_all_equal(resumed.agent.statistics, finished.agent.statistics)
    assert folder.description()["format"] == FORMAT
    assert resumed.result.get("resolution") == finished.result.get("resolution")
    assert resumed.result["untrained_nats"] == folder.metrics()[0]["eval_nats"]
    assert checkpoints.iterations(folder.checkpoints)[0] == 8
    chex.assert_trees_all_equal(empjax.load(folder.path), resumed.agent)


@pytest.mark.parametrize("name", ["ensemble", "paper", "brackets", "metra", "walk"])
def test_each_kind_of_learner_in_format_3_opens_and_resumes(tmp_path, name):
    """`brackets` is a run of `direct` that was written to a path with square brackets."""
    resumes_as_it_would_have_ended(copy_of(f"format_3/{name}", tmp_path))


@pytest.mark.slow
def test_a_run_with_64_bit_numbers_resumes_from_either_format(tmp_path):
    code = f"""
import shutil, chex, empjax, pathlib
from {__name__} import copy_of, resumes_as_it_would_have_ended
folder = copy_of("format_3/x64", pathlib.Path({str(tmp_path)!r}))
resumes_as_it_would_have_ended(folder)
first = empjax.train(folder.config(), folder.path, fresh=True)
shutil.rmtree(folder.checkpoints / "8")
chex.assert_trees_all_equal(empjax.train(folder.config(), folder.path).agent, first.agent)
"""
    env = os.environ | QUICK | {"JAX_ENABLE_X64": "1"}
    subprocess.run([sys.executable, "-c", code], env=env, cwd=HERE.parents[1], check=True)
