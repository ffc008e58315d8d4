"""Between an environment's observations and a network's inputs."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..errors import EmpjaxError
from ..types import ArrayLike, Observation, PyTree, Space

SMALLEST_IMAGE, MAX_CHANNELS = 8, 32
MAX_CATEGORIES, MAX_ONE_HOT = 1024, 2**15  # For a Discrete space, and for an array of ids.


@dataclasses.dataclass(frozen=True)
class Part:
    """One array of an observation.

    Attributes:
        name: Its path in a dict or a tuple, with dots between. Empty if it is the observation.
        shape: Its shape, as the environment gives it.
        image: It is read by an image embedder.
        integer: Its entries are integers or booleans.
        categories: If not 0, its entries are ids. This is the number of values that a scalar takes,
            or that each entry of an array takes. Networks get the one-hot vectors end to end.
        first_ids: The lowest id of each entry, unless they all count from 0.
    """

    name: str
    shape: tuple[int, ...]
    image: bool = False
    integer: bool = False
    categories: int | tuple[int, ...] = 0
    first_ids: tuple[int, ...] = ()

    @property
    def label(self) -> str:
        return f"observation[{self.name!r}]" if self.name else "observation"

    @property
    def layout(self) -> tuple[int, ...]:
        """Returns its shape as networks get it. An image is (height, width, channels)."""
        if self.image:
            shape = self.shape + (1,) * (3 - len(self.shape))
            return (*shape[1:], shape[0]) if self.channels_first else shape
        return (int(np.sum(self.categories)),) if self.categories else self.shape

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < min(SMALLEST_IMAGE, self.shape[2])

    def flatten(self, value: ArrayLike) -> jax.Array:
        if self.image and not self.integer and _is_integer(getattr(value, "dtype", float)):
            raise EmpjaxError(
                f"Expected a float image of shape {self.shape}, not {value.dtype} of shape "
                f"{value.shape}. Scale the pixels as the agent's world does."
            )
        value = one_sample(self.label, value, self.shape)
        if self.categories:
            counts = np.ravel(self.categories)
            owners = np.repeat(np.arange(len(counts)), counts)
            zeros = np.cumsum(counts) - counts - np.array(self.first_ids or 0)
            ids = np.arange(len(owners)) - zeros[owners]
            return (value.ravel()[owners] == ids).astype(jnp.float32)
        return (jnp.moveaxis(value, 0, 2) if self.image and self.channels_first else value).ravel()

    def names(self) -> np.ndarray:
        """Names each flat entry. An image's channel has one name, and so has an id's one-hot."""
        size = math.prod(self.layout)
        if not self.shape:
            return np.full(size, self.name or "0")
        count = self.layout[-1] if self.image else math.prod(self.shape)
        names = [f"{self.name}.{index}".lstrip(".") for index in range(count)]
        if self.categories:
            return np.repeat(names, self.categories)
        return np.tile(names, size // count)


@dataclasses.dataclass(frozen=True)
class Observations:
    """An observation space. Inside the agent, an observation is one flat vector of its parts."""

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, example: Observation, space: Space = None, images: bool = True) -> "Observations":
        """Describes observations like `example`, since a declared space can be wrong.

        Args:
            example: An observation, or its shapes and types.
            space: The declared space. Integers are ids if it is Discrete or has `nvec`, as
                MultiDiscrete does. Any others are magnitudes.
            images: Whether arrays that look like images are read as such.
        """
        parts, declared = [], _spaces(space)
        for name, leaf in by_name(example).items():
            integer, shape = _is_integer(leaf.dtype), tuple(leaf.shape)
            if not (integer or jnp.issubdtype(leaf.dtype, jnp.floating)):
                raise EmpjaxError(
                    f"Observations hold {leaf.dtype} values. Give floats, integers or booleans."
                )
            part = Part(name, shape, True, integer)
            image = images and len(shape) in (2, 3) and _looks_like_an_image(*part.layout)
            part = dataclasses.replace(part, image=image)
            parts.append(_as_categories(part, declared.get(name)) or part)
        parts = [part for part in parts if math.prod(part.shape)]
        if not parts:
            raise EmpjaxError("Observations are empty. Give an array, or a dict of arrays.")
        return cls(tuple(parts))

    @property
    def size(self) -> int:
        return sum(math.prod(part.layout) for part in self.parts)

    @property
    def images(self) -> list[Part]:
        return [part for part in self.parts if part.image]

    @property
    def channels(self) -> int:
        """Returns the most channels that any image has, or 0 if there is none."""
        return max((image.layout[2] for image in self.images), default=0)

    @property
    def shapes(self) -> Any:
        """Returns the shape of an observation or, if it has parts, their shapes by name."""
        return self._named([part.shape for part in self.parts])

    def blank(self) -> Observation:
        """Returns an observation of zeros."""
        return self._named([jnp.zeros(part.shape) for part in self.parts])

    def names(self) -> np.ndarray:
        """Names each flat entry, as `world.outcome` does."""
        return np.concatenate([part.names() for part in self.parts])

    def pixels(self) -> np.ndarray:
        """Returns, for each flat entry, whether it belongs to an image."""
        return np.concatenate([np.full(math.prod(part.layout), part.image) for part in self.parts])

    def flatten(self, observation: Observation) -> jax.Array:
        values = by_name(observation) if self.parts[0].name else {"": observation}
        if missing := [part.name for part in self.parts if part.name not in values]:
            raise EmpjaxError(f"The observation lacks {missing[0]!r}. Expected {self.shapes}.")
        return jnp.concatenate([part.flatten(values[part.name]) for part in self.parts])

    def unflatten(self, flat: jax.Array) -> Observation:
        """Returns an array in its part's `layout` or, if there are several, a dict of them."""
        return self._named(self._split(flat))

    def embed(
        self,
        flat: jax.Array,
        read_image: Callable[[int, jax.Array], jax.Array],
        read_vector: Callable[[jax.Array], jax.Array] = lambda vector: vector,
    ) -> jax.Array:
        """Returns `flat` with image number i replaced by `read_image(i, image)`."""
        return jnp.concatenate(
            [
                read_image(self.images.index(part), x) if part.image else read_vector(x.ravel())
                for part, x in zip(self.parts, self._split(flat), strict=True)
            ]
        )

    def _split(self, flat: jax.Array) -> list[jax.Array]:
        pieces = jnp.split(flat, np.cumsum([math.prod(part.layout) for part in self.parts])[:-1])
        return [x.reshape(part.layout) for part, x in zip(self.parts, pieces, strict=True)]

    def _named(self, values: list[Any]) -> Any:
        named = {part.name: x for part, x in zip(self.parts, values, strict=True)}
        return named.get("", named)


def one_sample(name: str, value: ArrayLike, shape: tuple[int, ...]) -> jax.Array:
    """Returns `value` as float32, if it has `shape`."""
    try:
        value = jnp.asarray(value, jnp.float32)
    except (TypeError, ValueError):
        found = type(value).__name__
        raise EmpjaxError(
            f"Expected the {name} as an array of shape {shape}, not a {found}."
        ) from None
    if value.shape != shape:
        raise EmpjaxError(
            f"Expected one {name} of shape {shape}, not {value.shape}. For a batch, use jax.vmap."
        )
    return value


def _looks_like_an_image(height: int, width: int, channels: int) -> bool:
    return min(height, width) >= SMALLEST_IMAGE and channels <= MAX_CHANNELS


def _is_integer(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.integer) or jnp.issubdtype(dtype, jnp.bool_))


def by_name(tree: PyTree, is_leaf: Any = None) -> dict[str, Any]:
    """Returns the arrays of an observation, by the names of its parts."""
    leaves = jax.tree.leaves_with_path(tree, is_leaf or _is_list_of_numbers)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def _is_list_of_numbers(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(x, int | float) for x in value)


def _spaces(space: Space) -> dict[str, Space]:
    """Returns the declared space of each part of an observation, by name."""

    def tree(space: Space) -> Any:
        return jax.tree.map(tree, space.spaces) if hasattr(space, "spaces") else space

    return by_name(tree(space), lambda x: False)


def _as_categories(part: Part, space: Space) -> Part | None:
    """Returns `part` as categories, if it holds integers and its `space` says that they are ids."""
    if not part.integer:
        return None
    if hasattr(space, "n") and not space.shape and not part.shape:
        if space.n > MAX_CATEGORIES:
            return None
        counts: int | tuple[int, ...] = int(space.n)
    elif hasattr(space, "nvec") and np.size(space.nvec) == math.prod(part.shape):
        counts = tuple(np.ravel(space.nvec).tolist())
    else:
        return None
    if np.sum(counts) > MAX_ONE_HOT:
        raise EmpjaxError(
            f"The ids in {part.label} would become {np.sum(counts)} one-hot entries, and at most "
            f"{MAX_ONE_HOT} are supported. If they are pixels or other magnitudes, declare them as "
            "a Box. If not, use a wrapper that gives fewer."
        )
    starts = np.ravel(getattr(space, "start", 0))
    first_ids = tuple(starts.tolist()) if starts.any() else ()
    return dataclasses.replace(part, image=False, categories=counts, first_ids=first_ids)
