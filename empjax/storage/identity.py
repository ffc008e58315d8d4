"""A short digest of what a user passed, so that a run never resumes with other code or values."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import sys
import sysconfig
import types
from collections.abc import Mapping, Sequence
from typing import Any, cast

import jax
import numpy as np

# Code from these is known by its name, so that an upgrade does not orphan a run.
LIBRARIES = {"abc", "builtins", "empjax", "flax", "gymnax", "jax", "jaxlib", "numpy", "typing"}
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("stdlib"))


def digest(value: Any) -> str:
    """Returns a hash of numbers, containers, functions and objects, with their classes' source.

    Run directories store these hashes, so a release must not change them.
    """
    return hashlib.sha256(repr(_describe(value, ())).encode()).hexdigest()[:16]


def constants(value: object) -> str:
    """Returns a hash of what `digest` leaves out: the constants and functions that the code names.

    These are the immutable attributes of `value`'s classes, and the immutable globals and the
    functions that its code uses. Arrays and mutable objects are left to `behaviour.py`.
    """
    found: dict[str, Any] = {}
    _collect(value, found, set())
    return digest(found)


def _collect(value: object, found: dict[str, Any], seen: set[int]) -> None:
    if id(value) in seen:
        return
    seen.add(id(value))
    members: dict[str, Any] = {}
    if isinstance(value, functools.partial):
        _collect(value.func, found, seen)
    elif type(value) in (tuple, list):
        for item in cast(Sequence[object], value):
            _collect(item, found, seen)
    elif inspect.isfunction(function := _function_of(value)):
        if not _is_users(function):
            return
        found[function.__qualname__] = _code(function)
        names = _global_names(function.__code__) & set(function.__globals__)
        members = {name: function.__globals__[name] for name in sorted(names)}
    elif inspect.isclass(value):
        for parent in filter(_is_users, reversed(value.__mro__)):
            members |= {f"{parent.__name__}.{name}": x for name, x in vars(parent).items()}
    elif _is_users(type(value)) or hasattr(value, "_env"):  # Wrappers hold another environment.
        for member in (type(value), *getattr(value, "__dict__", {}).values()):
            _collect(member, found, seen)
    for name, member in members.items():
        if not _is_immutable(member):
            if inspect.isclass(member) or inspect.isfunction(_function_of(member)):
                _collect(member, found, seen)
        elif not name.rpartition(".")[2].startswith("__"):
            found[name] = member


def _function_of(value: object) -> Any:
    """Returns the function behind a method, a property or a decorator."""
    for name in ("__func__", "fget"):
        value = getattr(value, name, value)
    return inspect.unwrap(value) if callable(value) and not inspect.isclass(value) else value


def _global_names(code: types.CodeType) -> set[str]:
    """Returns the globals that `code` reads. One that it also assigns to is not a constant."""
    used = [(x.opname, x.argval) for x in dis.get_instructions(code)]
    names = {name for operation, name in used if operation == "LOAD_GLOBAL"}
    names = names.union(*(_global_names(x) for x in code.co_consts if inspect.iscode(x)))
    return names - {name for operation, name in used if operation == "STORE_GLOBAL"}


def _is_immutable(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_immutable, value))
    return isinstance(value, str | int | float | np.number)


def _is_users(code: Any) -> bool:
    """Returns whether `code` is neither from a library that is known by name, nor installed."""
    file = getattr(sys.modules.get(str(code.__module__)), "__file__", None) or ""
    return not _is_library(code) and not file.startswith(_INSTALLED)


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
        # Gymnasium's base classes are known by name too.
        return [x.__name__ if x.__module__ == "gymnasium.core" else _code(x) for x in value.__mro__]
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
