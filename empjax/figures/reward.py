"""Learning a world's own reward: each learner's return, by the environment steps that it took."""

from matplotlib.artist import Artist

from ..evaluation.reward import LEARNERS
from ..types import Json
from . import canvas, styles

MARKERS = {"skills": "o", "untrained": "s", "primitive": "x"}  # Curves often coincide, at 0.


def curves(results: dict[str, Json], enough: float | None) -> canvas.Canvas:
    figure = canvas.new((7, 4))
    axes = figure.subplots()
    lines: dict[str, Artist] = {}
    for name, result in results.items():
        x, y = ([point[key] for point in result["curve"]] for key in ("env_steps", "return"))
        before = result["pretraining_steps"]
        label = LEARNERS[name] + f", after {before:,} steps of pre-training" * bool(before)
        (lines[label],) = axes.plot(
            x, y, color=styles.LEARNERS[name], marker=MARKERS[name], fillstyle="none"
        )
    if enough is not None:
        lines["90% of the best final return"] = axes.axhline(enough, color="black", linestyle=":")
    axes.set(xlabel="environment steps", ylabel="mean return of training episodes")
    styles.legend(figure, lines)
    return figure
