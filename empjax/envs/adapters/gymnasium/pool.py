"""Worker processes, one for each core, shared out among the devices."""

import contextlib
import os
import pickle
import subprocess
import sys
from typing import Any

import jax
import numpy as np

from ....devices import parallel
from ....errors import EmpjaxError
from ..base import QUIET_PYGAME
from . import worker

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Pool:
    """Each device has workers of its own, which start when it first needs them."""

    def __init__(self, name: str, factory: bytes):
        self.name, self.factory = name, factory
        self._workers: dict[int, list[subprocess.Popen]] = {}

    def call(self, device: int, request: str, batch: np.ndarray) -> worker.Answer:
        """Splits `batch` over the workers of `device`, and joins their answers."""
        if device not in self._workers:
            count = parallel.cores_per_device()
            self._workers[device] = [self._start() for _ in range(count)]
            self._ask(self._workers[device], "start", [(sys.path, self.factory)] * count)
        workers = self._workers[device][: len(batch)]
        answers = self._ask(workers, request, np.array_split(batch, len(workers)))
        return answers[0] if len(answers) == 1 else jax.tree.map(_join, *answers)

    def close(self) -> None:
        workers, self._workers = [x for group in self._workers.values() for x in group], {}
        for process in workers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=2)
            process.kill()
            process.wait()

    def _start(self) -> subprocess.Popen:
        return subprocess.Popen(
            # -P keeps the worker's own folder, whose names could hide others, off its path.
            [sys.executable, "-P", worker.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD
            | dict(os.environ)
            | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
            | QUIET_PYGAME,
            start_new_session=True,  # Ctrl-C is for the run, which saves and then ends its workers.
        )

    def _ask(self, workers: list[Any], request: str, arguments: Any) -> list[Any]:
        try:
            for process, argument in zip(workers, arguments, strict=True):
                pickle.dump((request, argument), process.stdin)
                process.stdin.flush()
            answers = []
            for process in workers:
                answers.append(pickle.load(process.stdout))
        except (EOFError, OSError, pickle.UnpicklingError):
            raise EmpjaxError(
                f"A process that ran {self.name} died, with exit code {process.wait()}. It may "
                "have crashed or run out of memory."
            ) from None
        for answer in (answer for answer in answers if isinstance(answer, str)):
            raise EmpjaxError(f"{self.name} raised {answer}. Mend the environment.")
        return answers


def _join(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate(parts)
