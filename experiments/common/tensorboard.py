"""A run's metrics and pictures, as event files in its directory's `tensorboard/`."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from empjax.errors import EmpjaxError

Line = dict[str, Any]
FOLDER = "tensorboard"


@contextlib.contextmanager
def tensorboard(workdir: Path, enabled: bool = True) -> Iterator[Callable[[Line], None]]:
    """Gives a callback for `empjax.train`, or for `empjax.train_seeds`, with that `workdir`.

    Nothing is written before the first line, since until then the directory may be another run's.
    """
    from empjax.devices import hosts

    if not enabled or not hosts.is_first():
        yield lambda line: None
        return
    with contextlib.closing(logs := _Logs(Path(workdir))):
        yield logs.add_line
        logs.add_pictures()


class _Logs:
    """One writer for each run directory."""

    def __init__(self, workdir: Path):
        try:
            import tensorboardX
        except ImportError as error:
            raise EmpjaxError(
                f"--tensorboard needs a missing library ({error}). Install empjax's `tensorboard` "
                "extra, or run: pip install tensorboardX"
            ) from error
        self.workdir, self.new_writer = workdir, tensorboardX.SummaryWriter
        self.writers: dict[Path, Any] = {}
        self.logged: dict[Path, int] = {}  # The last iteration of each.

    def add_line(self, line: Line) -> None:
        folder = self.workdir / f"seed-{line['seed']}" if "seed" in line else self.workdir
        self._open(folder)
        self._add(folder, line)
        self.writers[folder].flush()

    def add_pictures(self) -> None:
        """Also logs the metrics of a run that had finished already."""
        import numpy as np
        from PIL import Image

        folders = (self.workdir, *self.workdir.glob("seed-*"))
        seeds = (x for x in folders if x == self.workdir or x.name[5:].isdecimal())
        for folder in (x for x in seeds if (x / "result.json").exists()):
            self._open(folder)
            for path in sorted(folder.glob("figures/*.png")):
                with Image.open(path) as image:
                    pixels, step = np.asarray(image.convert("RGB")), self.logged.get(folder, 0)
                self.writers[folder].add_image(path.stem, pixels, step, dataformats="HWC")

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close()

    def _open(self, folder: Path) -> None:
        """Starts again from metrics.jsonl, so that a run that resumes shows each iteration once."""
        from empjax.storage.directory import RunDirectory

        if folder in self.writers:
            return
        for old in (folder / FOLDER).glob("events.out.tfevents.*"):
            old.unlink()
        self.writers[folder] = self.new_writer(str((folder / FOLDER).absolute()))
        for line in RunDirectory(folder).metrics() if (folder / "metrics.jsonl").exists() else ():
            self._add(folder, line)

    def _add(self, folder: Path, line: Line) -> None:
        if (step := line["iteration"]) <= self.logged.get(folder, -1):
            return
        self.logged[folder] = step
        for name, value in line.items():
            if name not in ("iteration", "seed") and isinstance(value, int | float):
                self.writers[folder].add_scalar(name, value, step)
