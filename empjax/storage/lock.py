"""The lock that keeps two live runs out of one directory."""

import contextlib
import errno
import logging
from collections.abc import Iterator
from pathlib import Path

import filelock

from ..errors import EmpjaxError

LOCK, LEASE = ".lock", ".lease"
LEASE_SECONDS = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
log = logging.getLogger("empjax")


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Holds `directory`. The lock of a killed run frees itself, on whichever node it ran."""
    try:
        held = _acquire(directory)
    except filelock.Timeout as error:
        raise EmpjaxError(
            f"{directory} is in use by a live run, which holds {error.lock_file}. "
            "Wait, stop it, or give another workdir."
        ) from None
    with held:
        yield


def _acquire(directory: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(directory / LOCK, fallback_to_soft=False).acquire(blocking=False)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
    # Some clusters' file systems have no flock. There, a live run keeps touching a file.
    if (directory / LEASE).exists():
        log.info("Watching %s for %d s, to see if its run lives.", directory / LEASE, LEASE_SECONDS)
    lease = filelock.SoftFileLease(directory / LEASE, lease_duration=LEASE_SECONDS)
    return lease.acquire(timeout=1.5 * LEASE_SECONDS)
