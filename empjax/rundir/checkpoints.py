"""Checkpoints: one orbax directory for each saved iteration."""

import logging
import shutil
import tempfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from ..errors import EmpjaxError

KEEP = 3
log = logging.getLogger("empjax")


def _checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(ocp.CompositeCheckpointHandler())


def _checksum(tree: Any) -> int:
    return zlib.crc32(b"".join(np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(tree)))


def iterations(root: Path) -> list[int]:
    """Returns the iterations that have a checkpoint, newest first."""
    return sorted((int(p.name) for p in root.glob("*") if p.name.isdecimal()), reverse=True)


def save(root: Path, iteration: int, items: dict[str, Any], metrics: list[dict[str, Any]]) -> None:
    """Saves nested dicts of arrays and the metrics so far, all or nothing, then drops old saves."""
    record = {"metrics": metrics, "checksums": {name: _checksum(x) for name, x in items.items()}}
    args: dict[str, Any] = {name: ocp.args.PyTreeSave(tree) for name, tree in items.items()}
    root.mkdir(exist_ok=True)
    _checkpointer().save(
        root / str(iteration), ocp.args.Composite(record=ocp.args.JsonSave(record), **args)
    )
    for old in iterations(root)[KEEP:]:
        (root / str(old)).rename(root / f"{old}.tmp")
    for leftover in root.glob("*tmp*"):
        shutil.rmtree(leftover)


def restore(root: Path, names: Sequence[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the items `names` and the metrics of the newest checkpoint that is whole."""
    damaged: list[int] = []
    for iteration in iterations(root):
        try:
            restored = _read(root / str(iteration), names)
        except Exception as error:  # orbax raises a different type for each kind of damage.
            log.debug("Checkpoint %d: %r", iteration, error)
            damaged.append(iteration)
            continue
        for bad in damaged:
            log.warning("Checkpoint %d is damaged. Falling back to checkpoint %d.", bad, iteration)
        return restored
    if damaged:
        raise EmpjaxError(
            f"Every checkpoint in {root} is damaged. Put back a copy, or start anew with --fresh."
        )
    raise EmpjaxError(f"{root.parent} has no checkpoint yet. Run its training command again.")


def set_aside_after(root: Path, iteration: int) -> None:
    """Renames the damaged checkpoints past `iteration`, so that the run can save there again."""
    for later in iterations(root):
        if later > iteration:
            aside = Path(tempfile.mkdtemp(prefix=f"damaged-{later}-", dir=root.parent))
            (root / str(later)).rename(aside / str(later))


def _read(path: Path, names: Sequence[str]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    args: dict[str, Any] = {name: ocp.args.PyTreeRestore() for name in names}
    found = _checkpointer().restore(path, ocp.args.Composite(record=ocp.args.JsonRestore(), **args))
    for name in names:
        if _checksum(found[name]) != found["record"]["checksums"][name]:
            raise ValueError(f"wrong checksum for {name}")
    return {name: found[name] for name in names}, found["record"]["metrics"]
