"""Any number of devices and of hosts. Each count needs a process of its own."""

import json
import os
import pickle
import shutil
import socket
import subprocess
import sys
from unittest import mock

import chex
import jax
import numpy as np
import pytest

import empjax
from empjax.devices import hosts, limits, parallel
from empjax.storage import checkpoints
from empjax.training.problem import Problem
from empjax.training.program import advance, initial

from .experiments.test_commands import QUICK, ROOT, finish, lines, start
from .helpers import configure

# Neither the members nor the batches divide by 2, 3 or 8. Plain Adam keeps rounding small.
ONE_ITERATION = """
import pickle, sys, jax, empjax
empjax.make("room")
from tests.helpers import override, trainer_of
changes = {"ensemble.trunk_batch": 11, "direct.histories": 7, "training.optimizer": "adam"}
found = {}
for variants in ("smoke", "direct,smoke"):
    trainer, start = trainer_of(override(empjax.load_config("room", variants), changes))
    found[variants] = trainer.advance([(0, start, 1)])
leaves = jax.device_get(jax.tree.leaves(found))
sys.stdout.buffer.write(pickle.dumps((jax.device_count(), leaves)))
"""


def one_iteration(**variables):
    env = {k: x for k, x in os.environ.items() if k != "JAX_NUM_CPU_DEVICES"}
    env |= QUICK | {"JAX_PLATFORMS": "cpu"} | variables
    done = subprocess.run(
        [sys.executable, "-c", ONE_ITERATION], env=env, cwd=ROOT, capture_output=True
    )
    assert not done.returncode, done.stderr.decode()
    return pickle.loads(done.stdout)


@pytest.mark.slow
def test_one_iteration_is_the_same_on_any_count_that_the_user_sets():
    flags = QUICK["XLA_FLAGS"] + " --xla_force_host_platform_device_count=3"
    count, alone = one_iteration(JAX_NUM_CPU_DEVICES="1")
    others = [one_iteration(XLA_FLAGS=flags)]
    others += [one_iteration(JAX_NUM_CPU_DEVICES=count) for count in "28"]
    assert [count, *(count for count, _ in others)] == [1, 3, 2, 8]
    for _, leaves in others:
        chex.assert_trees_all_close(leaves, alone, rtol=2e-3, atol=1e-4)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.slow
def test_two_processes_train_one_run_and_it_resumes_on_one(tmp_path):
    command = "run", "--config=room:direct,smoke", f"--workdir={tmp_path}"
    # SOAP and a fit of two rounds each magnify rounding, to about 0.1 nats between device counts.
    command += "--config.training.optimizer=adam", "--config.evaluation.rounds=12"
    env = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}

    def together():
        flags = f"--coordinator=127.0.0.1:{free_port()}", "--processes=2"
        both = [start(*command, *flags, f"--process_id={index}", env=env) for index in (0, 1)]
        ended = [finish(process) for process in both]
        assert [code for code, _, _ in ended] == [0, 0], ended
        assert "score" in ended[0][1] and "nats" not in ended[1][1]
        return ended[0][1]

    def lose_the_end():
        result = json.loads((tmp_path / "result.json").read_text())
        result["weights"] = jax.device_get(empjax.load(tmp_path).params)
        (tmp_path / "result.json").unlink()
        shutil.rmtree(tmp_path / "checkpoints/8")
        return result

    together()
    first = lose_the_end()
    assert first["devices"].startswith("2 x") and len(lines(tmp_path)) == 9
    code, out, _ = finish(start(*command, env=env))
    assert code == 0 and "from iteration 4" in out
    second = lose_the_end()
    assert second["devices"].startswith("1 x")
    assert second["nats"] == pytest.approx(first["nats"], abs=0.1)
    chex.assert_trees_all_close(second["weights"], first["weights"], rtol=2e-3, atol=1e-4)
    assert "from iteration 4" in together()
    assert checkpoints.iterations(tmp_path / "checkpoints")[0] == 8


def test_a_coordinator_on_this_machine_listens_there_only_and_asks_no_cluster():
    with mock.patch.object(jax.distributed, "initialize") as initialize:
        hosts.join("localhost:1234", 2, 0)
        with pytest.raises(empjax.EmpjaxError, match="from 0 to N − 1"):
            hosts.join("localhost:1234", 2, 2)
    initialize.assert_called_once_with(
        "localhost:1234",
        2,
        0,
        cluster_detection_method="deactivate",
        coordinator_bind_address="localhost:1234",
    )


@pytest.mark.parametrize(
    ("variables", "gpus"),
    [
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3", "NTASKS": 2, "LOCALID": 0}, [0, 1, 2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3", "NTASKS": 4, "LOCALID": 1}, [2, 3]),
        ({"CUDA_VISIBLE_DEVICES": "0,1,2,3", "NTASKS": 8, "LOCALID": 3}, [3]),
        ({"CUDA_VISIBLE_DEVICES": "2,3", "NTASKS": 4, "LOCALID": 1}, [0, 1]),
    ],
)
def test_under_slurm_a_process_takes_its_share_of_the_nodes_gpus(monkeypatch, variables, gpus):
    for name, value in (variables | {"GPUS_ON_NODE": 4, "STEP_NUM_NODES": 2}).items():
        monkeypatch.setenv(name if "CUDA" in name else f"SLURM_{name}", str(value))
    with mock.patch.object(jax.distributed, "initialize") as initialize:
        hosts.join(None, None, None)
    initialize.assert_called_once_with(local_device_ids=gpus)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "50000 100000", "job/memory.max": "4096", "job/step/memory.max": "max"},
        ),
        (
            "4:memory:/job\n2:cpu,cpuacct:/",
            {
                "cpu/cpu.cfs_quota_us": "100",
                "cpu/cpu.cfs_period_us": "100",
                "memory/job/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_a_containers_limits_count(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    assert (limits.cores(), limits.memory()) == (1, 4096)


def test_an_accelerator_need_not_report_its_memory(monkeypatch):
    monkeypatch.setattr(parallel, "on_cpu", lambda: False)
    monkeypatch.setattr(jax, "local_devices", lambda: [mock.Mock(memory_stats=lambda: None)])
    assert parallel.device_memory() == float("inf")


@pytest.mark.parametrize("variants", ["smoke", "direct,smoke"])
def test_every_product_asks_for_full_precision(variants):
    problem, image = Problem(configure("gray_room", variants)), np.zeros((32, 32, 1), np.float32)
    shared, seed = (problem.method, problem.task), np.uint32(0)
    state = jax.eval_shape(initial, *shared, problem.blank_agent(problem.statistics), seed)
    agent = state[0]

    def users_own(agent):
        context = agent.begin(image)
        return agent.act(agent.skillset(context), context, np.zeros(2))

    loop_program = parallel.jit(advance).lower(shared, seed, state, 0, 1)
    for program in (loop_program, jax.jit(users_own).lower(agent)):
        products = [line for line in program.as_text().splitlines() if "dot_general" in line]
        assert products and all("[HIGHEST, HIGHEST]" in line for line in products)
