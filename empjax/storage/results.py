"""Reading a folder of runs, and pooling those that differ only by seed."""

import collections
import logging
import os
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..config.checks import flatten
from ..config.settings import NO_WORLD
from ..errors import EmpjaxError
from .directory import RunDirectory
from .files import local_path

Record = dict[str, Any]
_SET_ASIDE = re.compile(r"\.old-\d{8}-\d{6}-\d+$")
_LENGTHS = ("world.history_steps", "world.skill_steps")
log = logging.getLogger("empjax")


def load_results(folder: str | os.PathLike[str]) -> list[Record]:
    """Returns one flat record for each finished run at or under `folder`.

    A record has every config key, what result.json holds, its "path" and a "label". Runs that
    differ only by seed share a label, which names what sets them apart from the others. Runs that
    `fresh` set aside are left out, and so is a second copy of a run.
    """
    root = local_path(folder)
    if not root.is_dir():
        raise EmpjaxError(f"{root} is not a directory. Give a folder that holds runs.")
    pools: dict[str, dict[int, Record]] = {}
    settings = {}
    for path in _run_directories(root):
        try:
            config, record = _read(RunDirectory(path))
        except EmpjaxError as error:
            log.warning("Leaving out %s: %s", path, error)
            continue
        seed = config.pop("seed")
        settings[pool := repr(sorted(config.items()))] = config
        if (first := pools.setdefault(pool, {}).setdefault(seed, record)) is not record:
            log.warning("Leaving out %s: it is the same run as %s.", path, first["path"])
    labels = dict(zip(settings, _labels(list(settings.values())), strict=True))
    return [pools[x][seed] | {"label": labels[x]} for x in pools for seed in sorted(pools[x])]


def pooled(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Returns the records by label."""
    pools = collections.defaultdict(list)
    for record in records:
        pools[record["label"]].append(record)
    return dict(pools)


def curve_of(record: Record) -> list[dict[str, Any]]:
    """Returns the points of a record's learning curve. With no world, they are the model's."""
    name = "model_nats" if record["nats"] is None else "eval_nats"
    lines = RunDirectory(record["path"]).metrics()
    return [line | {"eval_nats": line[name]} for line in lines if name in line]


def curves_by_world(records: Iterable[Record]) -> dict[str, dict[str, list[Any]]]:
    """Returns each seed's curve, by world and then by the rest of its label."""
    found: dict[str, dict[str, list[Any]]] = {}
    for record in records:
        world = found.setdefault(record["world.name"], {})
        label = record["label"].removeprefix(f"{record['world.name']} ")
        world.setdefault(label, []).append(curve_of(record))
    return found


def mean_and_spread(values: Sequence[float]) -> str:
    """Returns "mean ± s.d.", or just the value if there is one.

    >>> mean_and_spread([1, 2, 3])
    '2.00 ± 1.00'
    """
    spread = f" ± {statistics.stdev(values):.2f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):z.2f}{spread}"


def _run_directories(root: Path) -> list[Path]:
    found, visited = [], set()
    for path, inner, files in os.walk(root, followlinks=True):
        again = (real := os.path.realpath(path)) in visited
        visited.add(real)
        is_run = "agent.json" in files
        found += [Path(path)] * (is_run and not again)
        inner[:] = [] if is_run or again else sorted(x for x in inner if not _SET_ASIDE.search(x))
    return found


def _read(folder: RunDirectory) -> tuple[Record, Record]:
    """Returns all that says which run this is, and its record."""
    stored = folder.description()
    config = flatten(folder.config()) | flatten(stored.get("identity", {}), "own.")
    config |= flatten(stored.get("constants", {}), "own.constants.")
    if not folder.has("result.json"):
        raise EmpjaxError("it is unfinished.")
    result = flatten(folder.read("result.json"))
    if not any(isinstance(result.get(name), int | float) for name in ("nats", "model_nats")):
        raise EmpjaxError("its result.json has no score.")
    return config, result | config | {"path": str(folder.path)}


def _labels(configs: list[Record]) -> list[str]:
    """Names each config by its world and variants, and by any key that these do not decide."""

    def head(config: Record) -> str:
        own = [config["own.method.name"]] if "own.method.name" in config else []
        return f"{config['world.name']} {','.join([*config['variants'], *own]) or 'default'}"

    values: dict[str, dict[str, set[str]]] = {}
    keys = sorted({key for config in configs for key in config})
    for config in configs:
        seen = values.setdefault(head(config), collections.defaultdict(set))
        for key in keys:
            seen[key].add(repr(config.get(key)))

    def label(config: Record) -> str:
        differ = [key for key in keys if len(values[head(config)][key]) > 1]
        if not any(key.startswith("own.env") for key in config):  # Its parameters set the lengths.
            differ = [key for key in differ if key not in _LENGTHS]
        notes = [f"{key}={config.get(key)}" for key in differ]
        notes += ["(scored inside the model)"] * (config["world.name"] == NO_WORLD)
        return " ".join([head(config), *notes])

    return [label(config) for config in configs]
