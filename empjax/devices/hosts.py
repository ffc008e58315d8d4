"""Several hosts. Every process computes the same things, and the first keeps the files."""

import ipaddress
import os
import pickle
from collections.abc import Callable

import jax
import numpy as np
from jax.experimental import multihost_utils

from ..errors import EmpjaxError
from . import parallel


def join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Joins the other processes. With no arguments, JAX asks the cluster or the TPU pod."""
    parallel.use_all_cores()
    # That service would take SIGTERM for itself, and the run would not save.
    jax.config.update("jax_enable_preemption_service", False)
    if coordinator is None and processes is None and process_id is None:
        jax.distributed.initialize(local_device_ids=_gpus_under_slurm())
        return
    host, _, port = (coordinator or "").rpartition(":")
    if not (host and port.isdecimal() and processes and process_id in range(processes)):
        raise EmpjaxError(
            "Give --coordinator=HOST:PORT, --processes=N and --process_id, from 0 to N − 1. "
            "On a TPU pod or under SLURM, --distributed alone finds all three."
        )
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        # JAX would listen on every interface, even for a run that stays on this machine.
        coordinator_bind_address=coordinator if _is_loopback(host) else None,
    )


def is_first() -> bool:
    return jax.process_index() == 0


def on_first[T](call: Callable[[], T]) -> T:
    """Runs `call` in the first process. Every process gets its value, or its error."""
    if jax.process_count() == 1:
        return call()
    data = b""
    if is_first():
        try:
            data = pickle.dumps(call())
        except (EmpjaxError, OSError) as error:
            data = pickle.dumps(error)
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(data))))
    buffer = np.frombuffer(data.ljust(size), np.uint8)
    value = pickle.loads(np.uint8(multihost_utils.broadcast_one_to_all(buffer)).tobytes())
    if isinstance(value, Exception):
        raise value
    return value


def _gpus_under_slurm() -> list[int] | None:
    """Returns this process's share of its node's GPUs. JAX would give each process just one."""
    given = os.environ
    if "SLURM_LOCALID" not in given or "JAX_LOCAL_DEVICE_IDS" in given:
        return None
    on_node = int(given.get("SLURM_GPUS_ON_NODE", 0))
    listed = given.get("CUDA_VISIBLE_DEVICES") or given.get("ROCR_VISIBLE_DEVICES")
    visible = len(listed.split(",")) if listed else on_node
    if not visible:
        return None
    tasks = -(-int(given.get("SLURM_NTASKS", 1)) // int(given.get("SLURM_STEP_NUM_NODES", 1)))
    if "SLURM_GPUS_PER_TASK" in given or visible < max(on_node, tasks):
        return list(range(visible))  # SLURM has dealt them out already.
    each, place = visible // tasks, int(given["SLURM_LOCALID"])
    return list(range(place * each, (place + 1) * each))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
