"""The one exception that users are meant to read."""

import difflib
from collections.abc import Iterable


class EmpjaxError(ValueError):
    """A request that cannot be served. The message names the cause and the remedy."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> EmpjaxError:
    """Returns the error for a mistyped name, which suggests the nearest one."""
    choices = sorted(choices)
    near = [choice for choice in choices if choice.endswith(f".{name}")]
    near = near or difflib.get_close_matches(name.lower(), choices, n=1)
    if near:
        return EmpjaxError(f"Unknown {kind} {name!r}. Did you mean {' or '.join(map(repr, near))}?")
    return EmpjaxError(f"Unknown {kind} {name!r}. Choose from: {', '.join(choices)}.")
