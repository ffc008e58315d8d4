"""The learned units before and after training, coloured by what is hidden."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from ..evaluation.probes import Traces, predict, scores

SHOWN = 60


def draw(figure: Figure, before: Traces, after: Traces, start: int) -> None:
    """`start` is the time at which the skill starts."""
    untrained, trained, through_time, probes = figure.subplots(1, 4)
    name = "position" if "position" in after.hidden else next(iter(after.hidden))
    truth, colours = after.hidden[name], _colours(after.hidden[name])

    for axes, traces, when in ((untrained, before, "before"), (trained, after, "after")):
        axes.scatter(*_plane(traces.units[:, start]).T, c=colours, s=5)
        axes.set(title=f"c0 {when} training, by {name}", xlabel="first principal component")
    untrained.set_ylabel("second principal component")

    steps = after.units.swapaxes(0, 1)
    read_outs = np.stack([predict(units, truth[:, 0])[-SHOWN:] for units in steps], 1)
    for path, colour in zip(read_outs, colours[-SHOWN:], strict=True):
        through_time.plot(path, color=colour, linewidth=0.8)
    through_time.axvline(start, color="black", linestyle=":")
    through_time.set(
        title=f"{name}[0] at c0, read from each step", xlabel="step (dotted: the skill starts)"
    )
    for axes in (untrained, trained, through_time):
        axes.title.set_parse_math(False)  # The name may be a user's.

    for offset, traces, when in ((-0.2, before, "before"), (0.2, after, "after")):
        found = scores(traces, start)
        probes.bar_label(
            probes.bar(np.arange(len(found)) + offset, list(found.values()), 0.4, label=when),
            fmt="%.2f",
        )
    probes.set(
        xticks=range(len(found)),
        xticklabels=list(found),
        ylim=(-0.05, 1.25),
        title="linear probe of c0: held-out R²",
    )
    for label in probes.get_xticklabels():
        label.set_parse_math(False)
    probes.legend(ncols=2, loc="upper center")


def _plane(units: np.ndarray) -> np.ndarray:
    centred = np.pad(units - units.mean(0), ((0, 0), (0, 1)))
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T


def _colours(truth: np.ndarray) -> np.ndarray:
    """One colour for each value of a discrete quantity, or a blend for a point in the plane."""
    values, index = np.unique(truth, axis=0, return_inverse=True)
    if truth.shape[1] != 2 or len(values) <= 4:
        return colormaps["turbo"]((index + 0.5) / len(values))
    share = (truth - truth.min(0)) / np.maximum(np.ptp(truth, axis=0), 1e-30)
    return np.column_stack([share, np.full(len(truth), 0.55)])
