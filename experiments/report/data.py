"""The grid's results without its checkpoints: one file of JSON lines for each world."""

import json
from pathlib import Path
from typing import Any

from empjax.envs.worlds import WORLDS
from empjax.evaluation.goals import LEARNERS
from empjax.storage.directory import RunDirectory

from .grid import METHODS

Row = dict[str, Any]
Data = dict[str, dict[str, list[Row]]]  # Each seed's row, by world and method.
CURVE = ("iteration", "env_steps", "train_seconds", "eval_nats")
RESULT = ("seed", "nats", "nats_stderr", "ceiling", "published", "train_seconds", "devices", "jax")


def collect(root: Path) -> Data:
    """Reads the finished runs of the grid under `root`."""
    data: Data = {}
    for world in WORLDS:
        for method in METHODS:
            paths = (root / world / method).glob("seed-*/result.json")
            rows = [_row(path.parent) for path in paths if path.parent.name[5:].isdecimal()]
            if rows:
                data.setdefault(world, {})[method] = sorted(rows, key=lambda row: row["seed"])
    return json.loads(json.dumps(data), parse_float=lambda text: round(float(text), 3))


def write(folder: Path, data: Data) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for world, cells in data.items():
        rows = ({"method": method} | row for method in cells for row in cells[method])
        lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
        (folder / f"{world}.jsonl").write_text("".join(lines))


def read(folder: Path) -> Data:
    data: Data = {}
    for path in (path for world in WORLDS for path in folder.glob(f"{world}.jsonl")):
        for row in map(json.loads, path.read_bytes().splitlines()):
            data.setdefault(path.stem, {}).setdefault(row.pop("method"), []).append(row)
    return data


def rows(data: Data, world: str, method: str) -> list[Row]:
    return data.get(world, {}).get(method, [])


def mean(data: Data, world: str, method: str, name: str = "nats") -> float | None:
    values = [row[name] for row in rows(data, world, method)]
    return sum(values) / len(values) if values else None


def goals(data: Data, world: str, method: str = "ensemble") -> dict[str, Row]:
    """Returns the first seed's downstream results."""
    return next((row["goals"] for row in rows(data, world, method) if row["goals"]), {})


def curve(row: Row) -> list[Row]:
    return [dict(zip(CURVE, point, strict=True)) for point in row["curve"]]


def _row(path: Path) -> Row:
    folder, downstream = RunDirectory(path), RunDirectory(path / "downstream")
    result, lines = folder.read("result.json"), folder.metrics()
    row = {name: result[name] for name in RESULT} | {"probe": result["probe"]}
    row["curve"] = [[line[name] for name in CURVE] for line in lines if "eval_nats" in line]
    if "train_return" in lines[-1]:
        row["train_return"] = [lines[1]["train_return"], lines[-1]["train_return"]]
    row["goals"] = {}
    for name in (*LEARNERS, "skill_for"):
        files = [file.name for file in downstream.path.glob(f"{name}*.json")]
        if files:  # The longest training, if there are several.
            row["goals"][name] = downstream.read(max(files, key=lambda file: (len(file), file)))
    return row
