"""The devices, and how work is split over them.

Arguments and results are whole on every device, and only the work is split. So no state, and no
checkpoint, depends on the number of devices.
"""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import threadpoolctl
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

GROUPS, AXIS = "groups", "devices"
MAX_HOST_DEVICES = 8  # Past this, the devices wait for each other longer than they work.
SCALING = 0.75  # One seed on n cores runs about n to this power times as fast as on one.
MOST_SEEDS_TOGETHER = 64  # On one accelerator.
ACCELERATOR_CHUNKS = 64  # A CPU's chunk fits its cache. An accelerator takes this many at once.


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
def mesh(groups: int = 1) -> Mesh:
    """Returns all devices, of all hosts."""
    return Mesh(np.array(jax.devices()).reshape(groups, -1), (GROUPS, AXIS))


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Wraps tracing. By default a GPU or TPU multiplies too coarsely for narrow posteriors."""
    with jax.default_matmul_precision("highest"):
        yield


def jit(fn: Callable[..., Any], once: bool = False, groups: int = 1) -> Any:
    """Compiles `fn` to run on all devices, so that it may call `sharded_map` and `sharded_grad`.

    Args:
        fn: A function of pytrees.
        once: It will do little work, so the time to compile is all that counts.
        groups: The devices form this many groups, and those two calls stay within one.
    """
    whole, fn = PartitionSpec(), full_precision()(fn)
    fn = jax.shard_map(fn, mesh=mesh(groups), in_specs=whole, out_specs=whole, check_vma=False)
    # On a CPU, level 1 compiles in 60% of the default's time, and these programs run as fast.
    options = {"xla_backend_optimization_level": 0 if once else 1} if on_cpu() else None
    return jax.jit(fn, in_shardings=NamedSharding(mesh(groups), whole), compiler_options=options)


class Plan(NamedTuple):
    """`size` seeds train at a time, dealt out evenly to `groups` groups of devices."""

    size: int
    groups: int

    def jit(self, fn: Callable[..., Any]) -> Any:
        """Compiles `fn` for arguments and results that are stacked over the seeds."""
        each = self.size // self.groups

        def together(*stacked: Any) -> Any:
            first = each * jax.lax.axis_index(GROUPS)
            own = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, each), stacked)
            if each > 1:
                ys = jax.vmap(fn)(*own)
            else:
                ys = jax.tree.map(lambda y: y[None], fn(*jax.tree.map(lambda x: x[0], own)))
            return jax.lax.all_gather(ys, GROUPS, tiled=True) if self.groups > 1 else ys

        return jit(together, groups=self.groups)


def plan(seeds: int) -> Plan:
    """Returns the fastest way to train `seeds` seeds with one program.

    An accelerator takes them together. A core gains nothing from that, but cores that each have a
    seed of their own never wait for each other.
    """
    devices = jax.device_count()
    if not on_cpu():
        size = -(-seeds // -(-seeds // (MOST_SEEDS_TOGETHER * devices)))
        return Plan(size, math.gcd(size, devices))
    counts = (count for count in range(1, devices + 1) if devices % count == 0)
    groups = min(counts, key=lambda count: -(-seeds // count) / (devices // count) ** SCALING)
    return Plan(groups, groups)


def buffer_bytes(program: Any) -> int:
    """Returns the memory that a compiled program takes on each device."""
    sizes = program.memory_analysis()
    return sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes


def device_memory() -> int:
    """Returns the bytes that each device can hold. CPU devices share the machine's."""
    if on_cpu():
        return psutil.virtual_memory().total // jax.local_device_count()
    return jax.local_devices()[0].memory_stats()["bytes_limit"]


@jax.custom_batching.custom_vmap
def anywhere(condition: jax.Array) -> jax.Array:
    """Under `vmap`, returns one answer for the batch, so that `lax.cond` still skips work."""
    return condition


@anywhere.def_vmap
def _(size: int, batched: Any, condition: jax.Array) -> tuple[jax.Array, bool]:
    return anywhere(condition.any()), False


def sharded_map(fn: Callable[[Any], Any], xs: Any, chunk: int) -> Any:
    """Computes `jax.vmap(fn)(xs)` on all devices, up to `chunk` items at a time on each core."""
    chunk *= 1 if on_cpu() else ACCELERATOR_CHUNKS
    count, devices = _length(xs), jax.lax.axis_size(AXIS)
    chunks = -(-count // (devices * chunk))
    chunk = -(-count // (devices * chunks))
    ys = jax.lax.map(fn, _share(xs, chunks * chunk), batch_size=chunk)
    return jax.tree.map(lambda y: jax.lax.all_gather(y, AXIS, tiled=True)[:count], ys)


def sharded_grad(loss: Callable[[Any, Any], Any], params: Any, xs: Any) -> tuple[Any, Any]:
    """Differentiates the mean of `loss(params, x) -> (scalar, metrics)` on all devices.

    Returns:
        The gradient with respect to `params`, and the mean of the metrics.
    """
    count, devices = _length(xs), jax.lax.axis_size(AXIS)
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
    count, total, first = (
        _length(xs),
        size * jax.lax.axis_size(AXIS),
        size * jax.lax.axis_index(AXIS),
    )
    if count < total:
        xs = jax.tree.map(lambda x: x[np.arange(total) % count], xs)
    return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, size), xs)
