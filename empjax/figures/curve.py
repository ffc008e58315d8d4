"""The learning curve: the score on evaluation episodes."""

from typing import Any

from matplotlib.axes import Axes


def draw(axes: Axes, metrics: list[dict[str, Any]], result: dict[str, Any]) -> None:
    points = [line for line in metrics if "eval_nats" in line]
    x, y, error = ([p[name] for p in points] for name in ("iteration", "eval_nats", "eval_stderr"))
    axes.errorbar(x, y, error, marker="o", markersize=4, label="held-out score")
    if result.get("ceiling"):
        axes.axhline(result["ceiling"], color="black", linewidth=1, label="ceiling")
        paper = "the paper, in its own geometry"
        axes.axhline(result["published"], color="grey", linestyle="--", label=paper)
    axes.set(xlabel="iteration", ylabel="nats")
    axes.legend(loc="best")
