"""The run directory: whose it is, who may write to it, and its JSON files."""

import contextlib
import datetime
import hashlib
import itertools
import json
import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from .. import __version__
from ..config import differences, from_saved
from ..config.settings import BASELINES
from ..errors import EmpjaxError
from . import migrations
from .files import PathLike, local_path, write_durably
from .lock import LEASE, LOCK, locked

FORMAT = 4
_NOT_CONTENT = {LOCK, LEASE, "agent.json.tmp", ".DS_Store", "Thumbs.db", ".ipynb_checkpoints"}
log = logging.getLogger("empjax")


def default_path(config: ConfigDict, identity: dict[str, str], several: bool = False) -> Path:
    """Returns a path under runs/ that only this run gets or, with `several`, only its seeds."""
    settings = config.to_dict() | ({"seed": 0} if several else {})
    if config.method not in BASELINES:
        del settings["sac"]  # It has no effect on this run.
    whole = json.dumps([settings, identity], sort_keys=True)
    world = re.sub(r"[^\w.-]+", "_", config.world.name).lstrip(".")
    parts = [world, *config.variants, "seeds" if several else f"seed{config.seed}"]
    return Path("runs", "-".join([*parts, hashlib.sha256(whole.encode()).hexdigest()[:8]]))


class RunDirectory:
    """The files of one run. docs/runs.md describes them."""

    def __init__(self, path: PathLike):
        self.path = local_path(path).resolve()
        self.checkpoints = self.path / "checkpoints"
        self.figures = self.path / "figures"

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str) -> dict[str, Any]:
        try:
            content = json.loads((self.path / name).read_bytes())
        except (OSError, ValueError) as error:
            raise EmpjaxError(
                f"Cannot read {self.path / name} ({error}). Put back a copy."
            ) from None
        return content if isinstance(content, dict) else {}

    def write(self, name: str, content: dict[str, Any]) -> None:
        self._replace(name, json.dumps(content, indent=2) + "\n")

    def metrics(self) -> list[dict[str, Any]]:
        """Returns the lines of metrics.jsonl, but for a last one that is half written."""
        try:
            lines = (self.path / "metrics.jsonl").read_bytes().splitlines()
            return [json.loads(line) for line in lines if line.rstrip().endswith(b"}")]
        except (OSError, ValueError) as error:
            raise EmpjaxError(
                f"Cannot read {self.path / 'metrics.jsonl'} ({error}). The run's training command "
                "writes it again."
            ) from None

    def write_metrics(self, lines: list[dict[str, Any]]) -> None:
        self._replace("metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    def append_metrics(self, line: dict[str, Any]) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(json.dumps(line) + "\n")

    def description(self) -> dict[str, Any]:
        """Returns agent.json, once it is clear that this release can read the directory."""
        if not self.path.is_dir():
            what = "is not a directory" if self.path.exists() else "does not exist"
            raise EmpjaxError(f"{self.path} {what}. Give the directory that training printed.")
        content = self.read("agent.json") if self.has("agent.json") else {}
        if "empjax" not in content or not isinstance(content.get("format"), int):
            inner = min(self.path.glob("*/agent.json"), default=None)
            remedy = f"a run inside it, such as {inner.parent}" if inner else "another directory"
            raise EmpjaxError(f"{self.path} is not an empjax run directory. Give {remedy}.")
        if content["format"] > FORMAT:
            raise EmpjaxError(
                f"{self.path} has format {content['format']}, from empjax {content['empjax']}. "
                f"This release reads formats up to {FORMAT}: upgrade empjax."
            )
        return migrations.description(content)

    def config(self) -> ConfigDict:
        self.description()
        return from_saved(self.read("config.json"))

    @contextlib.contextmanager
    def claim(
        self, config: ConfigDict, agent: dict[str, Any], identity: dict[str, str], fresh: bool
    ) -> Iterator[None]:
        """Locks the directory for a run of `config`, and creates it if need be.

        Args:
            config: The run's config. A directory that holds another is refused.
            agent: The agent's spec, for agent.json.
            identity: Digests of what the user passed. A directory with others is refused.
            fresh: Moves the run that is there to a directory beside this one.
        """
        if self.path.exists() and (self.path.is_file() or self._contents()):
            self.description()
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            if fresh and self.has("agent.json"):
                self._set_aside()
            if self.has("config.json") or self.has("checkpoints"):
                self._check_same(config, identity)
            else:
                versions = {"format": FORMAT, "empjax": __version__, "jax": jax.__version__}
                self.write("agent.json", versions | {"agent": agent, "identity": identity})
                self.write("config.json", config.to_dict())
            yield

    def upgrade(self) -> None:
        """Moves agent.json to the present format, before a checkpoint is written in it."""
        if (content := self.description())["format"] < FORMAT:
            self.write("agent.json", content | {"format": FORMAT, "empjax": __version__})

    def _contents(self) -> list[Path]:
        return [path for path in self.path.iterdir() if path.name not in _NOT_CONTENT]

    def _set_aside(self) -> None:
        """Moves the run out file by file, since Windows cannot rename a folder with an open lock."""
        stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}"
        names = (
            self.path.with_name(f"{self.path.name}.old-{stamp}-{n}") for n in itertools.count(1)
        )
        aside = next(name for name in names if not name.exists())
        aside.mkdir()
        # Both directories say whose they are throughout, in case this is cut short.
        labels = [self.path / name for name in ("config.json", "agent.json") if self.has(name)]
        for path in labels:
            shutil.copy2(path, aside)
        for path in (path for path in self._contents() if path not in labels):
            shutil.move(path, aside)
        for path in labels:
            path.unlink()
        log.info("The old run is kept in %s", aside)

    def _check_same(self, config: ConfigDict, identity: dict[str, str]) -> None:
        changes = differences(self.config(), config)
        rows = [f"{key}: {old!r} there, {new!r} now" for key, old, new in changes]
        others = differences(self.description().get("identity", {}), identity)
        rows += [f"{key}: other code or values" for key, _, _ in others]
        remedy = "Give another workdir, or pass --fresh to set that run aside."
        if [key for key, _, _ in changes + others] == ["iterations"]:
            remedy = (
                "Every schedule stretches to `iterations`, so this is a new run. To start it from "
                f"that agent, give another workdir and --init_from={self.path}"
            )
        if rows:
            listed = "".join(f"\n  {row}" for row in rows)
            raise EmpjaxError(f"{self.path} holds a run with another config:{listed}\n{remedy}")

    def _replace(self, name: str, text: str) -> None:
        partial = self.path / f"{name}.tmp"
        write_durably(partial, text.encode())
        partial.replace(self.path / name)
