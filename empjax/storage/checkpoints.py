"""Checkpoints: one orbax directory for each saved iteration, with a checksum for each file.

orbax only ever sees a scratch directory. It misreads some paths, such as those with square
brackets, and it writes the path that it was given into the checkpoint.
"""

import json
import logging
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from ..errors import EmpjaxError
from .files import write_durably

KEEP = 3
CHECKSUMS = "checksums.json"
_UNFINISHED = re.compile(r"\d+\.tmp(\.orbax-checkpoint-tmp)?")
log = logging.getLogger("empjax")

Items = dict[str, Any]  # Nested dicts of arrays, by name.
Lines = list[dict[str, Any]]


def iterations(root: Path) -> list[int]:
    """Returns the iterations that have a checkpoint, newest first."""
    names = (path.name for path in root.glob("*"))
    return sorted((int(x) for x in names if re.fullmatch(r"0|[1-9][0-9]*", x)), reverse=True)


def save(root: Path, iteration: int, items: Items, metrics: Lines) -> None:
    """Saves `items` and the metrics so far, all or nothing, and then removes the oldest saves."""
    root.mkdir(exist_ok=True)
    _remove_unfinished(root)
    partial = root / f"{iteration}.tmp"
    try:
        files = _serialise(items, metrics)
        checksums = {name: zlib.crc32(data) for name, data in files.items()}
        for name, data in (files | {CHECKSUMS: json.dumps(checksums).encode()}).items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            write_durably(partial / name, data)
    except (ValueError, OSError) as error:  # orbax raises ValueError for a fault of the disk.
        cause = re.search(r"\[OS error [^]]*", str(error))
        raise OSError(f"Cannot save to {root} ({cause[0][1:] if cause else error})") from error
    partial.rename(root / str(iteration))
    for old in iterations(root)[KEEP:]:
        (root / str(old)).rename(root / f"{old}.tmp")
    _remove_unfinished(root)


def restore(root: Path, names: Sequence[str]) -> tuple[Items, Lines]:
    """Returns the items `names` and the metrics of the newest checkpoint that is intact."""
    saved = iterations(root)
    if not saved:
        raise EmpjaxError(f"{root.parent} has no checkpoint yet. Run its training command again.")
    for iteration in saved:
        if files := _read_if_intact(root / str(iteration)):
            for damaged in saved[: saved.index(iteration)]:
                message = "Checkpoint %d is damaged. Falling back to checkpoint %d."
                log.warning(message, damaged, iteration)
            return _deserialise(files, names)
    raise EmpjaxError(
        f"Every checkpoint in {root} is damaged. Put back a copy, or move that run aside."
    )


def set_aside_after(root: Path, iteration: int) -> None:
    """Moves the damaged checkpoints past `iteration` away, so that the run can save there again."""
    for later in iterations(root):
        if later > iteration:
            aside = Path(tempfile.mkdtemp(prefix=f"damaged-{later}-", dir=root.parent))
            (root / str(later)).rename(aside / str(later))


def _checkpointer(names: Iterable[str]) -> ocp.Checkpointer:
    """Returns a checkpointer that does not wait for the other hosts, which write nothing."""
    index = jax.process_index()
    alone = {"multiprocessing_options": ocp.options.MultiprocessingOptions(index, {index}, "own")}
    handlers = {name: ocp.PyTreeCheckpointHandler(**alone) for name in names}
    composite = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(**alone),
        metrics=ocp.JsonCheckpointHandler(**alone),
        **handlers,
    )
    return ocp.Checkpointer(composite, **alone)


def _serialise(items: Items, metrics: Lines) -> dict[str, bytes]:
    """Returns the files of an orbax checkpoint by relative path."""
    args = {name: ocp.args.PyTreeSave(tree) for name, tree in items.items()}
    content = ocp.args.Composite(metrics=ocp.args.JsonSave({"lines": metrics}), **args)
    with tempfile.TemporaryDirectory() as scratch:
        place = Path(scratch, "checkpoint")
        _checkpointer(items).save(place, content)
        for marker in place.rglob("commit_success.txt"):
            marker.write_bytes(b"")  # It holds a path, which may hold the user's name.
        paths = (path for path in place.rglob("*") if path.is_file())
        return {path.relative_to(place).as_posix(): path.read_bytes() for path in paths}


def _deserialise(files: dict[str, bytes], names: Sequence[str]) -> tuple[Items, Lines]:
    args = {name: ocp.args.PyTreeRestore() for name in names}
    content = ocp.args.Composite(metrics=ocp.args.JsonRestore(), **args)
    with tempfile.TemporaryDirectory() as scratch:
        for name, data in files.items():
            item = name.partition("/")[0]
            if f"{item}/manifest.ocdbt" not in files:
                # Under a path with square brackets, formats 1 to 3 left the arrays one level down.
                name = name.replace("/ocdbt.process_0/", "/")
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(data)
        found = _checkpointer(names).restore(Path(scratch), content)
    return {name: found[name] for name in names}, found["metrics"]["lines"]


def _read_if_intact(path: Path) -> dict[str, bytes] | None:
    """Returns a checkpoint's files by relative path, if each is there and has its checksum."""
    try:
        checksums = json.loads((path / CHECKSUMS).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    # Names come from the listing, since those in someone else's file could point anywhere.
    present = {x.relative_to(path).as_posix(): x for x in path.rglob("*") if x.is_file()}
    files = {name: x.read_bytes() for name, x in present.items() if name in checksums}
    return files if {name: zlib.crc32(x) for name, x in files.items()} == checksums else None


def _remove_unfinished(root: Path) -> None:
    for path in root.iterdir():
        if _UNFINISHED.fullmatch(path.name):
            shutil.rmtree(path)
