"""Paths and writes that do not lose data."""

import os
import re
from pathlib import Path

from ..errors import EmpjaxError

PathLike = str | os.PathLike[str]


def local_path(path: PathLike) -> Path:
    """Returns `path` with `~` expanded. A URL is refused, since it would name a local folder.

    >>> local_path("runs/a").parts
    ('runs', 'a')
    """
    # `Path` turns gs://bucket into gs:/bucket. A scheme of one letter is a Windows drive.
    if re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]+:[/\\]", os.fspath(path)):
        raise EmpjaxError(
            f"{path} is a URL, and empjax reads and writes local directories only. To keep a run "
            "from Colab, mount Google Drive and give a directory in it. On a TPU machine, give a "
            "local directory and copy it with `gcloud storage rsync -r DIR gs://BUCKET/DIR`: a "
            "copy resumes anywhere."
        )
    return Path(path).expanduser()


def write_durably(path: Path, data: bytes) -> None:
    """Returns once `data` is on the disk."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
