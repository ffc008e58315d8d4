"""Training's progress: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm


@contextlib.contextmanager
def progress(
    iterations: int, seeds: int = 1, quiet: bool = False
) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Gives a callback for `empjax.train`, or for `empjax.train_seeds`. `quiet` has no lines."""
    terminal, size = sys.stdout.isatty(), shutil.get_terminal_size()
    layout = "{percentage:3.0f}%|{bar}| {n}/{total}  {desc}"
    bar = tqdm(
        total=iterations * seeds,
        desc="compiling",
        bar_format=layout,
        file=sys.stdout,
        disable=not terminal,
        leave=False,
        ncols=size.columns - 1,
        nrows=size.lines,
    )
    scores: dict[str, str] = {}
    reached: dict[str, int] = {}

    def show(line: dict[str, Any]) -> None:
        seed = f"seed {line['seed']}, " if "seed" in line else ""
        done = reached[seed] = line["iteration"]
        if "eval_nats" in line:
            scores[seed] = f"{line['eval_nats']:.2f} nats"
        score = scores.get(seed, "no score yet")
        left = (line["seconds"] - line["compile_seconds"]) * (iterations - done) / max(done, 1)
        status = f"{score}, {tqdm.format_interval(left)} left" if done else score
        if terminal:
            bar.n = sum(reached.values())
            bar.set_description_str(seed + status)
        elif "eval_nats" in line and not quiet:
            print(f"{seed}iteration {done}/{iterations}: {status}")

    with bar, logging_redirect_tqdm([logging.getLogger("empjax")]):
        yield show
