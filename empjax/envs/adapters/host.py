"""What simulators on the host share: calling NumPy code from within a compiled program."""

import contextlib
import math
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from ...devices import parallel
from ...types import PyTree
from .base import Adapter


class HostSimulator(Adapter):
    """A simulator whose steps are NumPy code, which gets each `vmap`ped batch in one call."""

    _fault: BaseException | None = None

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        finally:
            fault, self._fault = self._fault, None
            if fault:
                self.close()
                raise fault

    def on_host(self, fn: Callable[..., PyTree], shapes: PyTree, *arguments: jax.Array) -> PyTree:
        """Returns `fn(*arguments)`, where `fn` takes and returns batches and `shapes` is of one.

        An error in `fn` is kept for `running` to raise. Raising it here would stop one device and
        leave the others waiting for it.
        """
        ranks = [argument.ndim for argument in arguments]

        def fill(outputs: PyTree, *inputs: np.ndarray) -> None:
            arrays = [np.asarray(x) for x in inputs]
            count = math.prod(arrays[0].shape[: arrays[0].ndim - ranks[0]])
            rows = (
                x.reshape(count, *x.shape[x.ndim - n :]) for x, n in zip(arrays, ranks, strict=True)
            )
            places = [np.asarray(x) for x in jax.tree.leaves(outputs)]
            try:
                if not self._fault:
                    for place, found in zip(places, jax.tree.leaves(fn(*rows)), strict=True):
                        place[...] = found.reshape(place.shape)
                    return
            except BaseException as error:  # Ctrl-C can arrive here too.
                self._fault = error
            for place in places:
                place[...] = 0

        if parallel.on_cpu():  # This call writes in place, and costs far less than the one below.
            call = buffer_callback(lambda _, *x: fill(*x), shapes, vmap_method="broadcast_all")
            return call(*arguments)

        def copying(*inputs: np.ndarray) -> PyTree:
            batch = inputs[0].shape[: inputs[0].ndim - ranks[0]]
            outputs = jax.tree.map(lambda x: np.empty(batch + x.shape, x.dtype), shapes)
            fill(outputs, *inputs)
            return outputs

        return jax.pure_callback(copying, shapes, *arguments, vmap_method="broadcast_all")
