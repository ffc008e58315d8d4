"""The run directory: whose it is, who may write to it, and its JSON files."""

import contextlib
import datetime
import hashlib
import itertools
import json
import logging
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

import jax
from ml_collections import ConfigDict

from .. import __version__
from ..config import differences, flatten, from_saved
from ..config.settings import DEFAULTS, NEWER, SECTIONS
from ..errors import EmpjaxError
from ..types import Json, Line
from . import migrations
from .behaviour import Behaviour, alike
from .files import PathLike, local_path, write_durably
from .lock import LEASE, LOCK, locked

FORMAT = 4
BEHAVIOUR = "behaviour.json"
_NOT_CONTENT = {LOCK, LEASE, "agent.json.tmp", ".DS_Store", "Thumbs.db", ".ipynb_checkpoints"}
log = logging.getLogger("empjax")


class OtherRunError(EmpjaxError):
    """A directory holds another run. A caller that has a way to start anew can add it."""


class Identity(NamedTuple):
    """What tells a run from others with the same config.

    Attributes:
        passed: A hash of each thing that the user passed, and their method's hyperparameters.
        constants: For each of those that is code, a hash of the constants that it names.
        behaviour: What the user's world does on a few fixed episodes, if there is such a world.
    """

    passed: Json
    constants: Json
    behaviour: Behaviour | None = None


def default_path(config: ConfigDict, identity: Identity, several: bool = False) -> Path:
    """Returns a path under runs/ that only this run gets or, with `several`, only its seeds."""
    settings = config.to_dict() | ({"seed": 0} if several else {})
    for key in (key for key in NEWER if flatten(config)[key] == DEFAULTS[key]):
        section, name = key.split(".")
        del settings[section][name]
    for section in (name for name, readers in SECTIONS.items() if config.method not in readers):
        del settings[section]
    if not config.model.enabled:
        del settings["model"]
    text = json.dumps([settings, identity.passed], sort_keys=True)
    world = re.sub(r"[^\w.-]+", "_", config.world.name).lstrip(".")
    parts = [world, *config.variants, "seeds" if several else f"seed{config.seed}"]
    return Path("runs", "-".join([*parts, hashlib.sha256(text.encode()).hexdigest()[:8]]))


class RunDirectory:
    """The files of one run. docs/runs.md describes them."""

    def __init__(self, path: PathLike):
        self.path = local_path(path).resolve()
        self.checkpoints = self.path / "checkpoints"
        self.figures = self.path / "figures"

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def read(self, name: str) -> Json:
        try:
            content = json.loads((self.path / name).read_bytes())
        except (OSError, ValueError) as error:
            raise EmpjaxError(
                f"Cannot read {self.path / name} ({error}). Put back a copy."
            ) from None
        return content if isinstance(content, dict) else {}

    def write(self, name: str, content: Json) -> None:
        self._replace(name, json.dumps(content, indent=2) + "\n")

    def write_bytes(self, name: str, data: bytes) -> None:
        """Replaces a file all at once, so that a crash leaves either the old one or the new."""
        partial = self.path / f"{name}.tmp"
        partial.parent.mkdir(exist_ok=True)
        write_durably(partial, data)
        partial.replace(self.path / name)

    def metrics(self) -> list[Line]:
        """Returns the lines of metrics.jsonl, but for a last one that is half written."""
        try:
            lines = (self.path / "metrics.jsonl").read_bytes().splitlines()
            return [json.loads(line) for line in lines if line.rstrip().endswith(b"}")]
        except (OSError, ValueError) as error:
            raise EmpjaxError(
                f"Cannot read {self.path / 'metrics.jsonl'} ({error}). The run's training command "
                "writes it again."
            ) from None

    def write_metrics(self, lines: list[Line]) -> None:
        self._replace("metrics.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    def append_metrics(self, line: Line) -> None:
        with (self.path / "metrics.jsonl").open("a") as file:
            file.write(json.dumps(line) + "\n")

    def description(self) -> Json:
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
        self, config: ConfigDict, agent: Json, identity: Identity, fresh: bool
    ) -> Iterator[None]:
        """Locks the directory for a run of `config`, and creates it if need be.

        Args:
            config: The run's config. A directory that holds another is refused.
            agent: The agent's spec, for agent.json.
            identity: Of what the user passed. A directory with another is refused.
            fresh: Moves the run that is there to a directory beside this one.
        """
        if self.path.exists() and (self.path.is_file() or self._contents()):
            self.description()
        self.path.mkdir(parents=True, exist_ok=True)
        with locked(self.path):
            if fresh and self.has("agent.json"):
                self._set_aside()
            if self.holds_a_run():
                self._check_same(config, identity)
            else:
                versions = {"format": FORMAT, "empjax": __version__, "jax": jax.__version__}
                hashes = {"identity": identity.passed, "constants": identity.constants}
                self.write("agent.json", versions | {"agent": agent} | hashes)
                if identity.behaviour:
                    self._replace(BEHAVIOUR, json.dumps(identity.behaviour))
                self.write("config.json", config.to_dict())
            yield

    def holds_a_run(self) -> bool:
        return self.has("config.json") or self.has("checkpoints")

    def changes(self, identity: Identity, only: Collection[str] | None = None) -> dict[str, str]:
        """Says how `identity` differs from the stored one, in all of its parts or `only` some."""
        stored, found = self.description(), {}
        for key, old, new in differences(stored.get("identity", {}), identity.passed):
            readable = "." in key
            found[key] = f"{old!r} there, {new!r} now" if readable else "other code or values"
        for key, old in stored.get("constants", {}).items():  # Formats 1 to 3 have none.
            if old != identity.constants.get(key):
                found.setdefault(key, "other code or constants")
        for key, old in self.read(BEHAVIOUR).items() if self.has(BEHAVIOUR) else ():
            new = (identity.behaviour or {}).get(key)
            if not found and new is not None and not alike(old, new):
                found["env"] = "other observations on the same episodes"
        return {key: why for key, why in found.items() if only is None or key in only}

    def upgrade(self) -> None:
        """Moves agent.json to the present format, before a checkpoint is written in it."""
        if (content := self.description())["format"] < FORMAT:
            self.write("agent.json", content | {"format": FORMAT, "empjax": __version__})

    def _contents(self) -> list[Path]:
        return [path for path in self.path.iterdir() if path.name not in _NOT_CONTENT]

    def _set_aside(self) -> None:
        """Moves the run out piece by piece: Windows cannot rename a folder with an open lock."""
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

    def _check_same(self, config: ConfigDict, identity: Identity) -> None:
        changes = differences(self.config(), config)
        rows = [f"{key}: {old!r} there, {new!r} now" for key, old, new in changes]
        rows += [f"{key}: {why}" for key, why in self.changes(identity).items()]
        remedy = "Give another workdir, or move that run aside."
        if [row.partition(":")[0] for row in rows] == ["iterations"]:
            remedy = (
                "Every schedule stretches to `iterations`, so this is a new run. To start it from "
                f"that agent, give another workdir and --init_from={self.path}"
            )
        if rows:
            listed = "".join(f"\n  {row}" for row in rows)
            raise OtherRunError(f"{self.path} holds a run with another config:{listed}\n{remedy}")

    def _replace(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())
