"""What the commands share: flags, one-line errors, quiet logs, the compilation cache."""

import contextlib
import gc
import importlib
import logging
import math
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NoReturn

from absl import flags

from empjax.config.settings import SETTINGS
from empjax.errors import EmpjaxError, unknown

CACHE_BYTES = 2**30
COMMANDS = {
    "run": "train an agent",
    "evaluate": "score a trained agent again",
    "plot": "draw a run's figures, or compare the runs in a folder",
    "downstream": "earn a world's reward, or reach goals, with a trained agent",
    "reproduce": "run both papers' experiments, and write a report",
    "benchmark": "measure speed and memory",
    "accelerator": "check a GPU or TPU against the CPU, and measure it",
}


def main() -> None:
    """The `empjax` program."""
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in ("-h", "--help", "help"):
        print(
            "usage: empjax COMMAND [flags]",
            *(f"  {c:12} {text}" for c, text in COMMANDS.items()),
            sep="\n",
        )
    elif name in COMMANDS:
        launch(importlib.import_module(f".{name}", __package__).main, sys.argv[2:])
    else:
        _fail(unknown("command", name, COMMANDS))


def launch(command: Callable[[list[str]], None], argv: list[str]) -> None:
    """Runs a command. A fault of the user's or the machine's ends in one message."""
    _set_up()
    try:
        command(argv)
    except EmpjaxError as error:
        _fail(error)
    except OSError as error:
        _fail(f"{error}. Mend that, and run the command again. What was saved is kept.")
    except KeyboardInterrupt as stop:
        _stop(str(stop))


@contextlib.contextmanager
def saving_when_stopped(advice: Callable[[], str]) -> Iterator[Callable[[], None]]:
    """Wraps training, and gives a function to call once there is progress to save.

    Until that call, Ctrl-C ends the process at once, as it does in every other command. After it,
    Ctrl-C raises `KeyboardInterrupt`, so that the run saves. Either way `advice` is printed.
    """
    _on_stop(lambda *_: _stop(advice()))
    try:
        yield lambda: _on_stop(signal.default_int_handler)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(advice()) from None


WORLD_FLAGS = {
    "world": "the world (default: the one trained on). Your own: module:Class",
    "history": "your own history function, if the run had one: module:function",
}


def text_flags(**helps: str) -> flags.FlagValues:
    """Returns flags that each take text, and are None if they are not given."""
    values = flags.FlagValues()
    for name, text in helps.items():
        flags.DEFINE_string(name, None, text, values)
    return values


def chosen(kind: str, text: str | None, known: Collection[str]) -> list[str]:
    """Returns the names in a flag's `text`, or without it all that are `known`."""
    names = list(known) if text is None else list(dict.fromkeys(re.findall(r"[^\s,]+", text)))
    for name in (name for name in names or [""] if name not in known):
        raise unknown(kind, name, known)
    return names


def parse(
    values: flags.FlagValues, argv: list[str], usage: str, settings: bool = False
) -> dict[str, str]:
    """Parses `argv` into `values`, or prints the help.

    Returns:
        The `--config.KEY=VALUE` flags by key, which only a command with `settings` accepts.
    """
    if {"-h", "--help"} & set(argv):
        rows = (f"  --{name:12} {values[name].help}" for name in values)
        print(usage.strip(), "\nflags:", *rows, sep="\n")
        sys.exit(0)
    try:
        rest = values(["", *argv], known_only=True)[1:]
    except flags.Error as error:
        raise EmpjaxError(f"{error}. See --help.") from None
    changes = {}
    while rest:
        flag, equals, value = rest.pop(0).partition("=")
        if not flag.startswith("-"):
            raise EmpjaxError(
                f"Unexpected argument {flag!r}. Write --flag=value, and quote any spaces."
            )
        if not (settings and flag.startswith("--config.")):
            keys = [f"--config.{key}" for key in SETTINGS if settings]
            near = [key for key in keys if key.endswith(f".{flag.lstrip('-')}")]
            if near:
                raise EmpjaxError(f"Unknown flag {flag!r}. Did you mean {near[0]!r}?")
            raise unknown("flag", flag, [f"--{name}" for name in values])
        if not equals:
            value = rest.pop(0) if rest and not rest[0].startswith("--") else "true"
        changes[flag.removeprefix("--config.")] = value
    return changes


def describe(
    nats: float, stderr: float, ceiling: float | None, untrained: float | None = None
) -> str:
    """Returns the lines that give a score."""
    skills = math.exp(nats)
    count = f"{skills:,.0f}" if skills >= 10 else f"{skills:.1f}"
    lines = [] if untrained is None else [f"before   {untrained:z.2f} nats, untrained"]
    lines += [f"score    {nats:z.2f} ± {stderr:.2f} nats, or about {count} skills"]
    return "\n".join(lines if ceiling is None else [*lines, f"ceiling  {ceiling:.2f} nats"])


def _set_up() -> None:
    gc.set_threshold(100_000)  # Importing and tracing make millions of objects that stay alive.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:  # A cache of the user's own keeps its size.
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(home / "empjax" / "programs")
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # A cache that cannot be used costs time and nothing else.
    warnings.filterwarnings(
        "ignore", message="Error (reading|writing) persistent compilation cache"
    )
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    log = logging.getLogger("empjax")
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
    sys.stdout.reconfigure(line_buffering=True, errors="replace")  # type: ignore[union-attr]
    _on_stop(lambda *_: _stop(""))
    sys.unraisablehook = _repeat_lost_interrupt


def _on_stop(handler: Callable[..., object]) -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, handler)


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception that is raised during garbage collection, even that of Ctrl-C."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    else:
        sys.__unraisablehook__(lost)


def _stop(advice: str) -> NoReturn:
    os.write(2, f"Stopped. {advice}".strip().encode(errors="replace") + b"\n")
    os._exit(130)  # An ordinary exit would wait for any compilation in the background.


def _fail(error: object) -> NoReturn:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)
