"""The devices, and how work is split over them.

Every device holds a full copy of the arguments and the results, and only the work is split. So
neither the state of a run nor its checkpoints depend on the number of devices.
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
import threadpoolctl
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..types import Params, PyTree
from . import limits

Program = Any  # A jitted or compiled function.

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
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", min(limits.cores(), MAX_HOST_DEVICES))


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


def jit(fn: Callable[..., Any], once: bool = False, groups: int = 1) -> Program:
    """Compiles `fn` to run on all devices, so that it may call `sharded_map` and `sharded_grad`.

    Args:
        fn: A function of pytrees.
        once: It will do little work, so the time to compile is all that counts.
        groups: The devices form this many groups, and those two calls stay within one.
    """
    copied, fn = PartitionSpec(), _needing_no_empty_array(full_precision()(fn))
    fn = jax.shard_map(fn, mesh=mesh(groups), in_specs=copied, out_specs=copied, check_vma=False)
    options = _compiler_options(once)
    return jax.jit(fn, in_shardings=NamedSharding(mesh(groups), copied), compiler_options=options)


def _needing_no_empty_array(fn: Callable[..., Any]) -> Callable[..., Any]:
    """XLA crashes the process if an empty array enters a `shard_map` over several devices.

    So an empty argument is made anew inside, and a `jit` keeps `fn`'s constants there.
    """

    @functools.wraps(fn)
    def call(*arguments: PyTree) -> PyTree:
        return fn(*jax.tree.map(lambda x: x if x.size else jnp.zeros(x.shape, x.dtype), arguments))

    return jax.jit(call)


def jit_locally(fn: Callable[..., PyTree], **options: Any) -> Program:
    """Compiles a small job for one device of this host. The other hosts need not run it."""
    return jax.jit(on_one_device(fn), compiler_options=_compiler_options(once=True), **options)


def _compiler_options(once: bool) -> dict[str, int] | None:
    if "xla_backend_optimization_level" in os.environ.get("XLA_FLAGS", ""):
        return None  # The user has chosen.
    # On a CPU, level 1 compiles in 60% of the default's time, and these programs run as fast.
    options = {"xla_backend_optimization_level": 0 if once else 1}
    return options if on_cpu() else None


def on_one_device(fn: Callable[..., PyTree]) -> Callable[..., PyTree]:
    """Lets `fn` call `sharded_map` and `sharded_grad` outside `jit`, as in a user's own program."""

    def call(*arguments: PyTree) -> PyTree:
        with full_precision():
            found = jax.vmap(lambda: fn(*arguments), axis_name=AXIS, axis_size=1)()
        return jax.tree.map(lambda x: x[0], found)

    return call


class Plan(NamedTuple):
    """`size` seeds train at a time, dealt out evenly to `groups` groups of devices."""

    size: int
    groups: int

    def jit(self, fn: Callable[..., PyTree]) -> Program:
        """Compiles `fn`. Its results, and all arguments but the first, are stacked over seeds."""
        each = self.size // self.groups

        def together(shared: PyTree, *stacked: PyTree) -> PyTree:
            first, one = each * jax.lax.axis_index(GROUPS), functools.partial(fn, shared)
            own = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, each), stacked)
            if each > 1:
                ys = jax.vmap(one)(*own)
            else:
                ys = jax.tree.map(lambda y: y[None], one(*jax.tree.map(lambda x: x[0], own)))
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


def buffer_bytes(program: Program) -> int:
    """Returns the memory that a compiled program takes on each device."""
    sizes = program.memory_analysis()
    return sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes


def cores_per_device() -> int:
    """Returns each device's share of this host's cores."""
    return max(1, limits.cores() // jax.local_device_count())


def device_memory() -> float:
    """Returns the bytes that each device can hold. CPU devices share the machine's."""
    if on_cpu():
        return limits.memory() // jax.local_device_count()
    # Some devices and allocators do not say.
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)


@jax.custom_batching.custom_vmap
def anywhere(condition: jax.Array) -> jax.Array:
    """Under `vmap`, returns one answer for the batch, so that `lax.cond` still skips work."""
    return condition


@anywhere.def_vmap
def _(size: int, batched: Any, condition: jax.Array) -> tuple[jax.Array, bool]:
    return anywhere(condition.any()), False


def sharded_map(fn: Callable[[PyTree], PyTree], xs: PyTree, chunk: int) -> PyTree:
    """Computes `jax.vmap(fn)(xs)` on all devices, up to `chunk` items at a time on each core."""
    chunk *= 1 if on_cpu() else ACCELERATOR_CHUNKS
    count, devices = _length(xs), jax.lax.axis_size(AXIS)
    chunks = -(-count // (devices * chunk))
    chunk = -(-count // (devices * chunks))
    ys = jax.lax.map(fn, _share(xs, chunks * chunk), batch_size=chunk)
    return jax.tree.map(lambda y: jax.lax.all_gather(y, AXIS, tiled=True)[:count], ys)


def unpadded(count: int, chunk: int) -> int:
    """Returns the most items, up to `count`, of which `sharded_map` would compute none twice."""
    devices, chunk = jax.device_count(), chunk * (1 if on_cpu() else ACCELERATOR_CHUNKS)
    fits = (x for x in range(count, 0, -1) if x % (devices * -(-x // (devices * chunk))) == 0)
    return next(fits, count)


def sharded_grad(
    loss: Callable[[Params, PyTree], PyTree], params: Params, xs: PyTree
) -> tuple[Params, PyTree]:
    """Differentiates the mean of `loss(params, x) -> (scalar, metrics)` on all devices.

    Returns:
        The gradient with respect to `params`, and the mean of the metrics.
    """
    count, devices = _length(xs), jax.lax.axis_size(AXIS)
    size = -(-count // devices)
    weights = _share(jnp.asarray((np.arange(size * devices) < count) / count, jnp.float32), size)

    def total(params: Params) -> PyTree:
        ys = jax.vmap(loss, (None, 0))(params, _share(xs, size))
        return jax.tree.map(lambda y: weights @ y, ys)

    flat, unravel = ravel_pytree(jax.grad(total, has_aux=True)(params))
    return unravel(jax.lax.psum(flat, AXIS))


def device_index() -> jax.Array:
    """Returns which of this host's devices is running the program, or 0 outside `jit`."""
    index = jnp.int32(0)
    for axis in (GROUPS, AXIS):
        with contextlib.suppress(NameError):
            index = index * jax.lax.axis_size(axis) + jax.lax.axis_index(axis)
    return index % jax.local_device_count()


def _length(xs: PyTree) -> int:
    return len(jax.tree.leaves(xs)[0])


def _share(xs: PyTree, size: int) -> PyTree:
    """Returns this device's `size` items. Past the end they repeat, so that all are valid input."""
    count, total, first = (
        _length(xs),
        size * jax.lax.axis_size(AXIS),
        size * jax.lax.axis_index(AXIS),
    )
    if count < total:
        xs = jax.tree.map(lambda x: x[np.arange(total) % count], xs)
    return jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, first, size), xs)
