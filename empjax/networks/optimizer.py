"""The optimiser: Adam, run in the eigenbasis of each weight matrix's gradients.

A posterior a hundredth wide makes every objective here badly conditioned, so plain Adam crawls.
SOAP (Vyas et al. 2024) rotates the gradient G of each matrix into the eigenvectors of E[G Gᵀ],
takes Adam's step there, and rotates back.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct

from ..devices import parallel
from ..types import ArrayLike, Params

MOMENTUM = 0.9
MEMORY = 0.99
REFRESH_EVERY = 20
MAX_ROTATED = 512  # The eigenvectors of a longer side would cost more than they save.


class _Moments(NamedTuple):
    """One matrix's statistics. `mean` and `square` are in the rotated basis."""

    mean: jax.Array
    square: jax.Array
    covariances: dict[int, jax.Array]
    bases: dict[int, jax.Array]


class SoapState(NamedTuple):
    steps: jax.Array
    moments: list[_Moments]


def _rotate(matrix: jax.Array, bases: dict[int, jax.Array]) -> jax.Array:
    for side, basis in bases.items():
        matrix = basis.T @ matrix if side == 0 else matrix @ basis
    return matrix


def _as_matrix(leaf: jax.Array) -> jax.Array:
    return leaf.reshape(-1, leaf.shape[-1] if leaf.ndim else 1)


def _start(leaf: jax.Array) -> _Moments:
    zeros = jnp.zeros_like(_as_matrix(leaf))
    sides = {i: n for i, n in enumerate(zeros.shape) if leaf.ndim > 1 and 1 < n <= MAX_ROTATED}
    covariances = {side: jnp.zeros((n, n)) for side, n in sides.items()}
    return _Moments(zeros, zeros, covariances, {side: jnp.eye(n) for side, n in sides.items()})


def _observe(moments: _Moments, grad: jax.Array) -> _Moments:
    rotated = _rotate(grad, moments.bases)
    return moments._replace(
        mean=MOMENTUM * moments.mean + (1 - MOMENTUM) * rotated,
        square=MEMORY * moments.square + (1 - MEMORY) * rotated**2,
        covariances={
            side: MEMORY * old + (grad @ grad.T if side == 0 else grad.T @ grad)
            for side, old in moments.covariances.items()
        },
    )


def _refresh(moments: _Moments) -> _Moments:
    """Moves to the present eigenvectors, and carries Adam's moments over to them."""
    bases = {
        side: jnp.linalg.eigh(c, symmetrize_input=False)[1]
        for side, c in moments.covariances.items()
    }
    change = {side: moments.bases[side].T @ basis for side, basis in bases.items()}
    return moments._replace(
        mean=_rotate(moments.mean, change),
        square=_rotate(moments.square, jax.tree.map(jnp.square, change)),
        bases=bases,
    )


def _direction(moments: _Moments, count: jax.Array) -> jax.Array:
    square = moments.square / (1 - MEMORY**count)
    floor = 1e-8 * square.mean() + 1e-20  # Keeps rounding error from passing for a gradient.
    step = moments.mean / (1 - MOMENTUM**count) * jax.lax.rsqrt(square + floor)
    return _rotate(step, jax.tree.map(jnp.transpose, moments.bases))


def scale_by_soap() -> optax.GradientTransformation:
    """Returns SOAP without a learning rate. Vectors and scalars get plain Adam."""

    def init(params: Params) -> SoapState:
        return SoapState(jnp.zeros((), jnp.int32), [_start(x) for x in jax.tree.leaves(params)])

    def update(grads: Params, state: Any, params: Params = None) -> tuple[Params, SoapState]:
        leaves, structure = jax.tree.flatten(grads)
        count = state.steps + 1
        moments = [_observe(m, _as_matrix(g)) for m, g in zip(state.moments, leaves, strict=True)]
        steps = [
            _direction(m, count).reshape(g.shape) for m, g in zip(moments, leaves, strict=True)
        ]
        due = count % REFRESH_EVERY == 2

        def refresh(old: list[_Moments]) -> list[_Moments]:
            return optax.tree.where(due, [_refresh(m) for m in old], old)

        moments = jax.lax.cond(parallel.anywhere(due), refresh, lambda old: old, moments)
        return jax.tree.unflatten(structure, steps), SoapState(count, moments)

    return optax.GradientTransformation(init, update)


OPTIMIZERS = {
    "soap": optax.chain(optax.clip_by_global_norm(1.0), scale_by_soap()),
    "adam": optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=MEMORY)),
}


class Trainable(struct.PyTreeNode):
    """Weights, together with the state of their optimiser, which is "soap" or "adam".

    >>> weights = Trainable.create(jnp.ones(2), "adam")
    >>> [round(x, 2) for x in weights.descend(jnp.array([3.0, -1.0]), rate=0.1).params.tolist()]
    [0.9, 1.1]
    """

    params: Params
    state: optax.OptState
    optimizer: str = struct.field(pytree_node=False)

    @classmethod
    def create(cls, params: Params, optimizer: str) -> "Trainable":
        return cls(params, OPTIMIZERS[optimizer].init(params), optimizer)

    def descend(self, grads: Params, rate: ArrayLike) -> "Trainable":
        steps, state = OPTIMIZERS[self.optimizer].update(grads, self.state)
        return self.replace(params=optax.tree.add_scale(self.params, -rate, steps), state=state)


class TrainableParts(struct.PyTreeNode):
    """Named sets of weights. Each has its own learning rate, and its gradient is clipped alone."""

    params: dict[str, Params]
    state: optax.OptState
    optimizer: str = struct.field(pytree_node=False)

    @classmethod
    def create(cls, params: dict[str, Params], optimizer: str) -> "TrainableParts":
        return cls(params, _by_part(optimizer, dict.fromkeys(params, 0.0)).init(params), optimizer)

    def descend(self, grads: dict[str, Params], rates: dict[str, ArrayLike]) -> "TrainableParts":
        optimizer = _by_part(self.optimizer, {name: rates[name] for name in self.params})
        steps, state = optimizer.update(grads, self.state)
        return self.replace(params=optax.apply_updates(self.params, steps), state=state)


def _by_part(optimizer: str, rates: dict[str, ArrayLike]) -> optax.GradientTransformation:
    each = {x: optax.chain(OPTIMIZERS[optimizer], optax.scale(-rate)) for x, rate in rates.items()}
    return optax.partition(each, {name: name for name in rates})
