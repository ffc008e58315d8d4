"""Measures speed and memory, side by side. Run it on a quiet machine.

usage: empjax benchmark [--only=SECTION,...] [--worlds=WORLD,...] [--output=FILE]

docs/performance.md explains the figures.
"""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

from absl import flags

import empjax
from empjax.config.settings import BASELINES
from empjax.envs.registry import WORLDS

from . import cli

METHODS = {"ensemble": "", "direct": "direct"}
PEER_SECONDS, PEER_SHARES, BASELINE_SHARES = 180, (1 / 32, 1 / 8, 1 / 2), (1 / 4, 1 / 2, 1.0)
Rows = Iterator[tuple[str, dict[str, Any]]]

# Ten times the batch, the parameters and the episode of `t_maze`, whose episode has 24 steps.
TENFOLD: dict[str, dict[str, dict[str, Any]]] = {
    "ensemble": {
        "batch": {"ensemble.pairs": 320, "ensemble.trunk_batch": 2560},
        "parameters": {"agent.context_size": 15, "agent.policy_hidden": (4,)},
        "episode": {"world.params.wait": 231},
    },
    "direct": {
        "batch": {"direct.histories": 320},
        "parameters": {"agent.context_size": 32, "agent.policy_hidden": (112,)},
        "episode": {"world.params.wait": 231},
    },
}


class Benchmark:
    """Each section yields named rows."""

    SECTIONS: tuple[str, ...] = (
        "scores",
        "paper",
        "throughput",
        "scaling",
        "devices",
        "seeds",
        "calls",
        "baselines",
        "peer",
    )

    def __init__(
        self, worlds: list[str], scratch: Path, smoke: bool, grid: str | None, qdax: str | None
    ):
        self.worlds, self.scratch, self.smoke = worlds, scratch, ",smoke" * smoke
        self.grid, self.qdax = Path(grid or scratch), qdax

    def scores(self) -> Rows:
        """time to the paper's score, and to 0.5 nats under the ceiling, from a cold start"""
        for world in self.worlds:
            for method in METHODS:
                yield f"{world} {method}", self._train(world, method)

    def paper(self) -> Rows:
        """the published settings: one iteration, and an EXTRAPOLATION to a whole run"""
        for world in self.worlds:
            row = self._measure("iteration", world, "paper" + self.smoke, {}, 1)
            iterations = empjax.load_config(world, "paper").iterations
            hours = row["iteration_seconds"] * iterations / 3600
            yield world, row | {"published_iterations": iterations, "extrapolated_hours": hours}

    def throughput(self) -> Rows:
        """training's speed, beside the machine's limits"""
        yield "matmul", self._measure("matmul")
        for world in dict.fromkeys([*self.worlds, "noisy_gray_room"]):
            yield f"{world} world alone", self._measure("world_alone", world)
            for method, variants in METHODS.items():
                job = "iteration", world, variants + self.smoke, {"log_every": 20}
                cache = tempfile.mkdtemp(dir=self.scratch)
                row = self._measure(*job, cache=cache)
                if world == self.worlds[0]:
                    row["cached_compile_seconds"] = self._measure(*job, cache=cache)[
                        "compile_seconds"
                    ]
                yield f"{world} {method}", row

    def scaling(self) -> Rows:
        """time and memory on t_maze, at 1 and 10 times each size"""
        for method, variants in METHODS.items():
            sizes: dict[str, Any] = {"1x": {}}
            sizes |= {f"10x {name}": x for name, x in TENFOLD[method].items()}
            for size, changes in sizes.items():
                changes = changes | {"log_every": 20 if method == "direct" else 4}
                yield (
                    f"{method} {size}",
                    self._measure("iteration", "t_maze", variants + self.smoke, changes),
                )

    def devices(self) -> Rows:
        """one run's iteration on 1, 2, 4 … of the CPU's cores, each a device"""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
        for method, variants in METHODS.items():
            job = "iteration", self.worlds[0], variants + self.smoke, {"log_every": 20}
            one = None
            for count in (2**power for power in range(cores.bit_length())):
                seconds = self._measure(*job, cores=count)["iteration_seconds"]
                one = one or seconds
                yield (
                    f"{method} on {count}",
                    {"iteration_seconds": seconds, "speedup": one / seconds},
                )

    def seeds(self, counts: tuple[int, ...] = (1, 2, 8)) -> Rows:
        """one iteration of every seed, as --seeds trains them"""
        for method, variants in METHODS.items():
            job = "iteration", self.worlds[0], variants + self.smoke, {"log_every": 20}, 3
            one = None
            for count in counts:
                seconds = self._measure(*job, count)["iteration_seconds"]
                one = one or seconds
                row = {"iteration_seconds": seconds, "times_one_seed": seconds / one}
                yield f"{method} x {count}", row

    def calls(self) -> Rows:
        """the commands and the Python calls on a finished run, with its compilation cache"""
        world = self.worlds[0]
        workdir = self.scratch / f"{world}-direct"
        if not workdir.exists():
            self._train(world, "direct")
        config, cache = f"--config={world}:direct{self.smoke}", f"{workdir}-cache"
        commands = {
            "run --help": ["run", "--help"],
            "run, finished": ["run", config, "--config.seed=10", f"--workdir={workdir}"],
            "evaluate": ["evaluate", f"--workdir={workdir}"],
            "plot": ["plot", f"--workdir={workdir}"],
            "downstream": ["downstream", f"--workdir={workdir}", "--agents=skill_for"],
        }
        for name, (command, *arguments) in commands.items():
            began = time.perf_counter()
            _python(["-m", f"{__package__}.{command}", *arguments], cache)
            yield name, {"seconds": time.perf_counter() - began}
        yield "python", self._measure("calls", str(workdir), world, cache=cache)

    def baselines(self) -> Rows:
        """each baseline's whole run, and the shortest `direct` run that passes the best of them"""
        for world in self.worlds:
            rows = []
            for name in BASELINES:
                workdir = str(self.grid / world / name / "seed-10")
                rows.append(self._measure("baseline", world, name + self.smoke, workdir))
                yield f"{world} {name}", rows[-1]
            best = max(rows, key=lambda row: row["nats"])
            yield f"{world} direct", self._race(world, "direct", best, BASELINE_SHARES)

    def peer(self) -> Rows:
        """QDax's DIAYN on room, if --qdax is given, and our shortest runs that pass it; one core"""
        if not self.qdax:
            return
        script, seconds = (
            Path(__file__).parent / "benchmarks/peer_qdax.py",
            1 if self.smoke else PEER_SECONDS,
        )
        code = f"{_pin(1)}import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
        printed = _python(
            ["-c", code, str(seconds), "10"], tempfile.mkdtemp(dir=self.scratch), 1, self.qdax
        )
        yield "qdax diayn", (theirs := json.loads(printed.splitlines()[-1]))
        for method, variants in METHODS.items():
            yield method, self._race("room", variants, theirs, PEER_SHARES, cores=1)

    def _race(
        self,
        world: str,
        variants: str,
        rival: dict[str, Any],
        shares: tuple[float, ...],
        cores: int = 0,
    ) -> dict[str, Any]:
        """Schedules stretch to a run's length, so each share is a run of its own."""
        for share in shares:
            row = self._measure(
                "sprint", world, variants + self.smoke, share, time.time(), cores=cores
            )
            if row["nats"] >= rival["nats"]:
                return row | {"times_sooner": rival["train_seconds"] / row["train_seconds"]}
        return row | {"times_sooner": None}

    def _train(self, world: str, method: str) -> dict[str, Any]:
        workdir = str(self.scratch / f"{world}-{method}")
        job = "time_to_score", world, METHODS[method] + self.smoke, workdir, time.time()
        return self._measure(*job, cache=f"{workdir}-cache")

    def _measure(self, name: str, *arguments: Any, cache: str = "", cores: int = 0) -> Any:
        """Calls a function of measurements.py in a new process, by default with an empty cache.

        With `cores`, it runs on that many of the CPU's, whatever else the machine has.
        """
        code = (
            f"{_pin(cores)}import json, sys; from {__package__}.benchmarks import measurements;"
            f"print(json.dumps(measurements.{name}(*json.loads(sys.argv[1]))))"
        )
        cache = cache or tempfile.mkdtemp(dir=self.scratch)
        return json.loads(_python(["-c", code, json.dumps(arguments)], cache, cores))


def _pin(cores: int) -> str:
    """Returns code that keeps a process to that many cores, where the system allows."""
    code = f"import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{cores}]);"
    return code if cores and hasattr(os, "sched_setaffinity") else ""


def _python(arguments: list[str], cache: str, cores: int = 0, python: str = sys.executable) -> str:
    env = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    env |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(cores)} if cores else {}
    done = subprocess.run([python, *arguments], env=env, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise empjax.EmpjaxError(f"A measurement failed:\n{done.stderr[-2000:]}")
    return done.stdout


def main(argv: list[str], suite: type[Benchmark] = Benchmark, usage: str = __doc__) -> None:
    values = cli.text_flags(
        only=f"the sections to run: {', '.join(suite.SECTIONS)}",
        worlds="the worlds to time (default: password)",
        output="the JSON file (default: a new one under runs/)",
        grid="a workdir of `empjax reproduce` on this machine, whose baselines need not run again",
        qdax="the python program of an environment with QDax, for the peer",
    )
    flags.DEFINE_bool("smoke", False, "tiny sizes, to test the benchmark itself", values)
    cli.parse(values, argv, usage)
    sections = cli.chosen("section", values.only, suite.SECTIONS)
    worlds = cli.chosen("world", "password" if values.worlds is None else values.worlds, WORLDS)
    qdax = values.qdax and shutil.which(os.path.expanduser(values.qdax))
    if not qdax and (values.qdax or sections == ["peer"]):
        raise empjax.EmpjaxError(
            "The peer needs --qdax=PYTHON: the python program of an environment that has "
            "qdax==0.5.0 and jax==0.6.2."
        )
    output = Path(values.output or time.strftime("runs/benchmark-%Y%m%d-%H%M%S.json")).expanduser()
    output.parent.mkdir(parents=True, exist_ok=True)
    machine = {
        "machine": platform.machine(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "jax": metadata.version("jax"),
    }
    results: dict[str, Any] = {"system": machine}

    with tempfile.TemporaryDirectory() as scratch:
        benchmark = suite(worlds, Path(scratch), values.smoke, values.grid, qdax)
        for section in sections:
            print(f"\n{section}: {getattr(benchmark, section).__doc__}")
            for name, row in getattr(benchmark, section)():
                cells = (
                    f"{key} {'not reached' if x is None else f'{x:.3g}'}" for key, x in row.items()
                )
                print(f"  {name}: {', '.join(cells)}")
                results.setdefault(section, {})[name] = row
                output.write_text(json.dumps(results, indent=2) + "\n")
    print(f"\nfiles    {output}")


if __name__ == "__main__":
    cli.launch(main, sys.argv[1:])
