"""Checks a GPU or TPU against the CPU, and measures it. It takes about half an hour.

usage: empjax accelerator [--only=SECTION,...] [--output=FILE]

docs/hardware.md gives the goal for each figure.
"""

import subprocess
import sys
from pathlib import Path

from empjax.devices import limits

from . import benchmark, cli
from .benchmarks.suite import METHODS, Benchmark, Rows

AGREEMENT_NATS, PAPER_SECONDS = 0.1, 300
PAIRS = (32, 512, 8192)


class Checks(Benchmark):
    SECTIONS = ("tests", "agreement", "scores", "throughput", "published", "batches", "together")

    def tests(self) -> Rows:
        """the test suite, which needs a clone and the `test` extra"""
        root = Path(__file__).parents[1]
        found = (root / "tests").is_dir()
        command = [sys.executable, "-m", "pytest", "-n", "0"]  # A TPU serves one process at a time.
        passed = found and not subprocess.run(command, cwd=root).returncode
        yield "pytest", {"found": found, "passed": passed}

    def agreement(self) -> Rows:
        """the same run on the default device and on the CPU"""
        for method, variants in METHODS.items():
            job = "score", self.worlds[0], variants + self.smoke
            here, cpu = self._measure(*job), self._measure(*job, cores=min(limits.cores(), 8))
            agrees = abs(here["nats"] - cpu["nats"]) <= AGREEMENT_NATS
            yield method, here | {"cpu_nats": cpu["nats"], "agrees": agrees}

    def published(self) -> Rows:
        """five minutes of the published settings: the time of an iteration, and the curve so far"""
        lines = self._measure("curve_within", self.worlds[0], "paper" + self.smoke, PAPER_SECONDS)
        done = lines[-1]["iteration"]
        yield "paper", {"iterations": done, "iteration_seconds": lines[-1]["train_seconds"] / done}
        for line in (line for line in lines if "eval_nats" in line):
            yield f"iteration {line['iteration']}", {"nats": line["eval_nats"]}

    def batches(self) -> Rows:
        """the default method's environment steps a second, as the batch grows"""
        for pairs in PAIRS[: 1 if self.smoke else None]:
            changes = {"ensemble.pairs": pairs, "ensemble.trunk_batch": 8 * pairs, "log_every": 10}
            yield f"{pairs} pairs", self._measure("iteration", self.worlds[0], self.smoke, changes)

    def together(self) -> Rows:
        """32 seeds beside one"""
        return self.seeds((1, 32))


def main(argv: list[str]) -> None:
    benchmark.main(argv, Checks, __doc__)


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
