"""The replay buffer: a ring of pytrees, capped in bytes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from ...errors import EmpjaxError
from ...types import Key, PyTree


class Buffer(NamedTuple):
    """`items` is stacked over the places, and `blocks` counts the calls of `add`."""

    items: PyTree
    blocks: jax.Array

    @classmethod
    def create(cls, item: PyTree, block: int, most_items: int, most_bytes: int) -> "Buffer":
        """Returns an empty buffer for things shaped like `item`, which come `block` at a time."""
        needed = block * sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(item))
        if needed > most_bytes:
            raise EmpjaxError(
                f"One iteration's episodes take {needed:,} bytes, and sac.buffer_bytes is "
                f"{most_bytes:,}. Raise it, or lower sac.episodes."
            )
        blocks = max(1, min(most_items // block, most_bytes // needed))
        items = jax.tree.map(lambda x: jnp.zeros((blocks, block, *x.shape), x.dtype), item)
        return cls(items, jnp.int32(0))

    def add(self, block: PyTree) -> "Buffer":
        """Stores a block, in place of the oldest one once the buffer is full."""
        items = jax.tree.map(lambda x, new: x.at[self.blocks % len(x)].set(new), self.items, block)
        return Buffer(items, self.blocks + 1)

    def sample(self, key: Key, count: int) -> PyTree:
        """Returns `count` of the items that were added, uniformly."""
        blocks, block = jax.tree.leaves(self.items)[0].shape[:2]
        index = jax.random.randint(key, (count,), 0, block * jnp.minimum(self.blocks, blocks))
        return jax.tree.map(lambda x: x[index // block, index % block], self.items)
