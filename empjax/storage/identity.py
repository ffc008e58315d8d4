"""A short digest of what a user passed, so that a run never resumes with other code or values."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

# Code from these is known by its name, so that an upgrade does not orphan a run.
LIBRARIES = {"abc", "builtins", "empjax", "flax", "gymnax", "jax", "jaxlib", "numpy", "typing"}


def digest(value: Any) -> str:
    """Returns a hash of numbers, containers, functions and objects, with their classes' source."""
    return hashlib.sha256(repr(_describe(value, ())).encode()).hexdigest()[:16]


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | bytes):
        return value
    if isinstance(value, int | float | np.ndarray | np.generic | jax.Array):
        return _numbers(value)
    if id(value) in parents:
        return "cycle"
    inner = functools.partial(_describe, parents=(*parents, id(value)))
    if isinstance(value, Mapping):
        return sorted((str(key), inner(x)) for key, x in value.items())
    if isinstance(value, list | tuple):
        return [inner(x) for x in value]
    if isinstance(value, functools.partial):
        return inner((value.func, value.args, value.keywords))
    if inspect.isclass(value):
        return [_code(parent) for parent in value.__mro__]
    if inspect.isfunction(function := inspect.unwrap(getattr(value, "__func__", value))):
        held = {} if _is_library(function) else inspect.getclosurevars(function).nonlocals
        return _code(function), inner((held, function.__defaults__))
    fields = getattr(value, "__dict__", {})
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    public = {name: x for name, x in fields.items() if not name.startswith("__")}
    return inner(type(value)), None if inspect.ismodule(value) else inner(public)


def _numbers(value: Any) -> Any:
    """Gives 2, 2.0 and a float32 array of 2 the same description."""
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        return array.tolist()
    array = (array.astype(np.float32) if array.dtype.kind == "f" else array).astype("<f8")
    return array.shape, hashlib.sha256(array.tobytes()).hexdigest()


def _is_library(code: Any) -> bool:
    return str(code.__module__).partition(".")[0] in LIBRARIES


def _code(code: Any) -> Any:
    if _is_library(code):
        return code.__name__
    try:
        return inspect.getsource(code)
    except (OSError, TypeError):  # A notebook or a prompt keeps no file for it.
        members = vars(code) if inspect.isclass(code) else {"": code}
        found = {name: inspect.unwrap(getattr(x, "fget", x)) for name, x in members.items()}
        return [
            (name, _instructions(x.__code__) if inspect.isfunction(x) else x)
            for name, x in found.items()
            if inspect.isfunction(x) or (isinstance(x, int | float) and not name.startswith("_"))
        ]


def _instructions(code: Any) -> Any:
    constants = [
        _instructions(x) if inspect.iscode(x) else sorted(x) if isinstance(x, frozenset) else x
        for x in code.co_consts
    ]
    return code.co_code, code.co_names, constants
