"""The learning curve: the score on evaluation episodes."""

from typing import Any

from matplotlib.figure import Figure


def draw(metrics: list[dict[str, Any]], ceiling: float, published: float) -> Figure:
    points = [line for line in metrics if "eval_nats" in line]
    x, y, error = ([p[name] for p in points] for name in ("iteration", "eval_nats", "eval_stderr"))
    figure = Figure(figsize=(6, 4.2))
    axes = figure.subplots()
    axes.errorbar(x, y, error, marker="o", markersize=4, label="held-out score")
    axes.axhline(ceiling, color="black", linewidth=1, label="ceiling")
    axes.axhline(published, color="grey", linestyle="--", label="the paper, in its own geometry")
    axes.set(xlabel="iteration", ylabel="nats")
    axes.legend(loc="best")
    return figure
