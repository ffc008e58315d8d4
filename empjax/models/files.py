"""Reading a `Log` from an .npz file in OGBench's layout, or from a Minari data set.

Nothing is unpickled, and no code that the data names is imported.
"""

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..envs.observations import by_name
from ..errors import EmpjaxError
from .log import Log

_LAYOUT = (
    "Save arrays of numbers with np.savez: `observations` (T, …), `actions` (T, …) and "
    "`terminals` (T,), which is 1 on each episode's last row."
)
_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error)


def read(path: Path) -> Log:
    """Returns the checked episodes in a file or, given a directory, in a Minari data set."""
    if not path.exists():
        raise EmpjaxError(f"{path} does not exist. Give an .npz file, or a Minari data set.")
    try:
        return _checked(_from_minari(path) if path.is_dir() else _from_npz(path))
    except EmpjaxError as error:
        raise EmpjaxError(f"Cannot use {path}: {error}") from None


def write(file: IO[bytes], log: Log, **others: Any) -> None:
    """Writes what `read` reads."""
    arrays: dict[str, Any] = {
        f"observations.{k}".rstrip("."): x for k, x in log.observations.items()
    }
    arrays |= {"actions": log.actions, "terminals": log.last, "timeouts": log.last & ~log.ended}
    np.savez_compressed(file, **arrays, **others)


def _from_npz(path: Path) -> dict[str, np.ndarray]:
    if not zipfile.is_zipfile(path):
        raise EmpjaxError(f"it is not an .npz file, or it is cut short. {_LAYOUT}")
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        for name in file:
            if _part(name) is None and name not in ("actions", "terminals", "timeouts"):
                continue
            try:
                arrays[name] = file[name]
            except _DAMAGE as error:
                raise EmpjaxError(f"`{name}` cannot be read ({error}). {_LAYOUT}") from None
        for name in ("observations", "actions", "terminals"):
            if not any(x.startswith(name) for x in arrays):
                has = ", ".join(file) or "none"
                raise EmpjaxError(f"it has no array `{name}` (it has: {has}). {_LAYOUT}")
    return arrays


def _from_minari(path: Path) -> dict[str, np.ndarray]:
    folder = next((x for x in (path / "data", path) if (x / "metadata.json").is_file()), None)
    if folder is None:
        raise EmpjaxError("it has no data/metadata.json. Give a Minari data set, or an .npz file.")
    try:
        from minari.dataset.minari_storage import MinariStorage

        # Minari would make the environment that the data names, to learn its spaces.
        if {"observation_space", "action_space"} - set(MinariStorage.read_raw_metadata(folder)):
            raise EmpjaxError("it does not state its spaces. Save it again with a recent Minari.")
        storage = MinariStorage.read(folder)
        episodes = list(map(_rows_of, storage.get_episodes(range(storage.total_episodes))))
    except ImportError as error:
        raise EmpjaxError(f'{error}. For Minari, run: pip install "minari[hdf5]"') from None
    except (KeyError, *_DAMAGE) as error:
        raise EmpjaxError(f"Minari cannot read it ({error!r}). Put back a copy.") from None
    if not episodes:
        raise EmpjaxError("it has no episodes.")
    return {name: np.concatenate([x[name] for x in episodes]) for name in episodes[0]}


def _rows_of(episode: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Gives a Minari episode, which has one more observation than actions, rows of equal count."""
    if not isinstance(actions := episode["actions"], np.ndarray):
        raise EmpjaxError("its actions have several parts. They must be one array.")
    last = np.arange(len(actions) + 1) == len(actions)
    rows = {f"observations.{name}": x for name, x in by_name(episode["observations"]).items()}
    rows["actions"] = np.concatenate([actions, actions[-1:]])
    return rows | {"terminals": last, "timeouts": last & ~episode["terminations"][-1]}


def _part(name: str) -> str | None:
    """Returns the part of an observation that an array holds, if any.

    >>> [_part(x) for x in ("observations", "observations/image", "observations_mean")]
    ['', 'image', None]
    """
    prefix, _, part = name.replace("/", ".").partition(".")
    return part if prefix == "observations" else None


def _checked(arrays: dict[str, np.ndarray]) -> Log:
    for name, x in arrays.items():
        if not isinstance(x, np.ndarray) or x.dtype.kind not in "biuf" or not x.ndim or not x.size:
            raise EmpjaxError(f"`{name}` is not an array of numbers with rows. {_LAYOUT}")
    if len({len(x) for x in arrays.values()}) > 1:
        lengths = ", ".join(f"`{name}` has {len(x):,}" for name, x in arrays.items())
        raise EmpjaxError(
            f"its arrays have unequal numbers of rows: {lengths}. Every row needs an action, even "
            "an episode's last, whose action is not used."
        )
    last = _flags("terminals", arrays.pop("terminals"))
    # Without `timeouts`, `terminals` says only where an episode stops, and not why.
    cut = _flags("timeouts", arrays.pop("timeouts")) if "timeouts" in arrays else last
    last, ended = last | cut, last & ~cut
    last[-1] = True
    arrays["actions"][last] = 0
    for name in arrays:
        arrays[name] = _finite(name, arrays[name])
    actions = arrays.pop("actions")
    return Log({str(_part(name)): x for name, x in arrays.items()}, actions, last, ended)


def _flags(name: str, values: np.ndarray) -> np.ndarray:
    if values.size != len(values) or not np.isin(values, (0, 1)).all():
        raise EmpjaxError(f"`{name}` must have one value for each row, which is 0 or 1.")
    return values.ravel() == 1


def _finite(name: str, values: np.ndarray) -> np.ndarray:
    """Returns floats as float32, and integers as int32 unless they are narrower."""
    if values.dtype.kind != "f":
        return values if values.itemsize < 4 else values.astype(np.int32, copy=False)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    if not np.isfinite([values.min(), values.max()]).all():
        rows = np.flatnonzero(~np.isfinite(values.reshape(len(values), -1)).all(1))
        raise EmpjaxError(
            f"`{name}` holds NaN or infinity in {len(rows):,} of its rows, first in row "
            f"{rows[0]}. Remove those episodes."
        )
    return values
