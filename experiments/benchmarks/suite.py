"""The benchmark's sections. Each measurement runs in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import empjax
from empjax.config.settings import BASELINES
from empjax.devices import limits

from . import race

METHODS = {"ensemble": "", "direct": "direct"}
PEER_SECONDS, PEER_SHARES = 180, (1 / 32, 1 / 8, 1 / 2)
FIRST_SEED, COMMANDS = 10, __package__.rpartition(".")[0]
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
        self, worlds: list[str], scratch: Path, smoke: bool, race_seeds: int, qdax: str | None
    ):
        self.worlds, self.scratch, self.smoke = worlds, scratch, ",smoke" * smoke
        self.race_seeds, self.qdax = race_seeds, qdax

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
        cores = limits.cores()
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
            _python(["-m", f"{COMMANDS}.{command}", *arguments], cache)
            yield name, {"seconds": time.perf_counter() - began}
        yield "python", self._measure("calls", str(workdir), world, cache=cache)

    def baselines(self) -> Rows:
        """the race: each method at 1/8, 1/4, 1/2 and all of its iterations, to the same score"""
        seeds = list(range(FIRST_SEED, FIRST_SEED + self.race_seeds))
        for world in self.worlds:
            runs = {
                name: self._measure("shortened", world, name + self.smoke, race.SHARES, seeds)
                for name in (*BASELINES, "direct")
            }
            for name, rows in runs.items():
                yield from ((f"{world} {name} at {row['share']:g}", row) for row in rows)
            yield f"{world} race", race.judge(runs.pop("direct"), list(runs.values()))

    def peer(self) -> Rows:
        """QDax's DIAYN on room, if --qdax is given, and our shortest runs that pass it; one core"""
        if not self.qdax:
            return
        script, seconds = (
            Path(__file__).parent / "peer_qdax.py",
            1 if self.smoke else PEER_SECONDS,
        )
        code = f"{_pin(1)}import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
        printed = _python(
            ["-c", code, str(seconds), "10"], tempfile.mkdtemp(dir=self.scratch), 1, self.qdax
        )
        yield "qdax diayn", (theirs := json.loads(printed.splitlines()[-1]))
        for method, variants in METHODS.items():
            yield method, self._pass("room", variants, theirs["nats"])

    def _pass(self, world: str, variants: str, nats: float) -> dict[str, Any]:
        """Returns our shortest run, from a cold start on one core, that scores at least `nats`."""
        for share in PEER_SHARES:
            job = world, variants + self.smoke, [share], [FIRST_SEED], time.time()
            (row,) = self._measure("shortened", *job, cores=1)
            if row["nats"] >= nats:
                break
        return row

    def _train(self, world: str, method: str) -> dict[str, Any]:
        workdir = str(self.scratch / f"{world}-{method}")
        job = "time_to_score", world, METHODS[method] + self.smoke, workdir, time.time()
        return self._measure(*job, cache=f"{workdir}-cache")

    def _measure(self, name: str, *arguments: Any, cache: str = "", cores: int = 0) -> Any:
        """Calls a function of measurements.py in a new process, by default with an empty cache.

        With `cores`, it runs on that many of the CPU's, whatever else the machine has.
        """
        code = (
            f"{_pin(cores)}import json, sys; from {__package__} import measurements;"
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
