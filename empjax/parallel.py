"""The devices, and how work is split over them.

Arguments and results are whole on every device, and only the work is split. So no state, and no
checkpoint, depends on the number of devices.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import threadpoolctl
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .errors import EmpjaxError

AXIS = "devices"
MAX_HOST_DEVICES = 8  # Past this, the devices wait for each other longer than they work.


def use_all_cores() -> None:
    """Makes a JAX device of each CPU core, because XLA does not thread small operations.

    Does nothing if the user has chosen a count, or if the backend has started.
    """
    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if chosen or jax.config.jax_num_cpu_devices > 0:  # type: ignore[attr-defined]
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", min(cores or 1, MAX_HOST_DEVICES))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Wraps long computations. LAPACK's spare threads spin after each call, and halve our speed."""
    import scipy.linalg  # noqa: F401  JAX calls this library's LAPACK, so it must be loaded by now.

    with threadpoolctl.threadpool_limits(1, "blas"):
        yield


@functools.cache
def mesh() -> Mesh:
    """Returns all devices, on one axis."""
    return Mesh(np.array(jax.devices()), (AXIS,))


def replicate(tree: Any) -> Any:
    """Puts a copy of `tree` on every device."""
    return jax.device_put(tree, NamedSharding(mesh(), PartitionSpec()))


def jit(fn: Callable[..., Any], once: bool = False) -> Any:
    """Compiles `fn` to run on all devices, so that it may call `sharded_map` and `sharded_grad`.

    Args:
        fn: A function of pytrees.
        once: It will do little work, so the time to compile is all that counts.
    """
    whole = PartitionSpec()
    everywhere = jax.shard_map(fn, mesh=mesh(), in_specs=whole, out_specs=whole, check_vma=False)
    # On a CPU, level 1 compiles in 60% of the default's time, and these programs run as fast.
    options = {"xla_backend_optimization_level": 0 if once else 1}
    return jax.jit(everywhere, compiler_options=options if jax.default_backend() == "cpu" else None)


def buffer_bytes(program: Any) -> int:
    """Returns the memory that a compiled program takes, summed over the devices."""
    sizes = program.memory_analysis()
    each = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
    return each * mesh().size


def check_memory(program: Any) -> Any:
    """Returns a compiled program, unless running it on the CPU would get the process killed."""
    needed, present = buffer_bytes(program), psutil.virtual_memory().total
    if jax.default_backend() == "cpu" and needed > present:
        raise EmpjaxError(
            f"An iteration needs {needed / 2**30:.0f} GiB, and this machine has "
            f"{present / 2**30:.0f}. Lower the batch, the networks' sizes or ensemble.chunk."
        )
    return program


def sharded_map(fn: Callable[[Any], Any], xs: Any, chunk: int) -> Any:
    """Computes `jax.vmap(fn)(xs)` on all devices, at most `chunk` items at a time on each."""
    count, devices = _length(xs), mesh().size
    chunks = -(-count // (devices * chunk))
    chunk = -(-count // (devices * chunks))
    ys = jax.lax.map(fn, _share(xs, chunks * chunk), batch_size=chunk)
    return jax.tree.map(lambda y: jax.lax.all_gather(y, AXIS, tiled=True)[:count], ys)


def sharded_grad(loss: Callable[[Any, Any], Any], params: Any, xs: Any) -> tuple[Any, Any]:
    """Differentiates the mean of `loss(params, x) -> (scalar, metrics)` on all devices.

    Returns:
        The gradient with respect to `params`, and the mean of the metrics.
    """
    count, devices = _length(xs), mesh().size
    size = -(-count // devices)
    weights = _share(jnp.asarray((np.arange(size * devices) < count) / count, jnp.float32), size)

    def total(params: Any) -> Any:
        ys = jax.vmap(loss, (None, 0))(params, _share(xs, size))
        return jax.tree.map(lambda y: weights @ y, ys)

    flat, unravel = ravel_pytree(jax.grad(total, has_aux=True)(params))
    return unravel(jax.lax.psum(flat, AXIS))


def _length(xs: Any) -> int:
    return len(jax.tree.leaves(xs)[0])


def _share(xs: Any, size: int) -> Any:
    """Returns this device's `size` items. Past the end they repeat, so that all are valid input."""
    count, total, first = _length(xs), size * mesh().size, size * jax.lax.axis_index(AXIS)
    if count < total:
        xs = jax.tree.map(lambda x: x[np.arange(total) % count], xs)
    return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, size), xs)
