"""The colours of curves. A method has the same one in every figure."""

import collections
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from ..config import VARIANTS

#: The default method is listed under its two names, and its ablations have colours of their own.
METHODS = {"default": "C0", "ensemble": "C0", "direct": "C1", "td": "C2", "vic": "C3"}
METHODS |= {"diayn": "C4", "csf": "C5", "metra": "C6"}
METHODS |= {"markov": "C7", "fixed": "C8", "identity": "C9", "loose": "black"}
#: The learners of `downstream`.
LEARNERS = {"skills": "C0", "untrained": "C7", "primitive": "C1", "representation": "C1"}
LEARNERS |= {"random": "C7", "pixels": "C8", "skill_for": "black"}
DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 4)))
Style = dict[str, Any]


def of_labels(labels: Iterable[str]) -> dict[str, Style]:
    """Returns the style of each label, such as "direct,markov" or "td td.trace=0.5".

    A label has its method's colour, and dashes tell that method's labels apart. Where there are
    more of them than kinds of dash, as in a sweep, or the method is the user's, other colours do.

    >>> of_labels(["direct,markov", "direct"])["direct,markov"]
    {'color': 'C1', 'linestyle': '--'}
    """
    groups: dict[str | None, list[str]] = collections.defaultdict(list)
    for label in dict.fromkeys(labels):
        words = label.partition(" ")[0].split(",")
        colour = next((METHODS[x] for x in words if x in METHODS), METHODS["default"])
        groups[colour if set(words) <= {*VARIANTS, *METHODS} else None].append(label)
    spare = colormaps["tab20b"]([0, 4, 8, 12, 16, 2, 6, 10, 14, 18]).tolist()
    others, found = itertools.cycle(itertools.product(DASHES, spare)), {}
    for group, members in groups.items():
        members.sort(key=lambda label: label not in METHODS)
        own = group and len(members) <= len(DASHES)
        for index, label in enumerate(members):
            keeps = own or label in METHODS
            dashes, shade = (DASHES[index], group) if keeps else next(others)
            found[label] = {"color": shade, "linestyle": dashes}
    return found


def legend(figure: Figure, entries: Mapping[str, Artist], title: str | None = None) -> None:
    """Puts a legend under the panels, where it covers nothing. A user's label stays plain text."""
    room = 11 * figure.get_figwidth() // (6 + max(map(len, entries)))
    columns = int(max(1, min(len(entries), room)))
    figure.set_figheight(figure.get_figheight() + 0.22 * (len(entries) // columns + bool(title)))
    found = figure.legend(
        entries.values(),
        [f" {label}" for label in entries],  # matplotlib hides a label that starts with "_".
        loc="outside lower center",
        ncols=columns,
        title=title,
        frameon=False,
    )
    for text in found.get_texts():
        text.set_parse_math(False)
