"""A world, from above."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from ..envs.task import Region


def draw(axes: Axes, regions: list[Region], paths: np.ndarray) -> None:
    """Draws the floor and the goals, in a view that holds `paths` too."""
    if any(not region.goal for region in regions):
        axes.set_facecolor("0.75")
    for region in regions:
        style: dict[str, Any] = {"color": "white", "zorder": 0}
        if region.goal:
            style = {
                "color": "darkorange",
                "fill": False,
                "linestyle": "--",
                "linewidth": 2,
                "zorder": 3,
            }
        # A grid world gives all of its cells as one region, with a row for each.
        for low, high in zip(*np.atleast_2d(region.low, region.high), strict=True):
            if (high != low).any():
                axes.add_patch(Rectangle(tuple(low), *(high - low), **style))
    axes.update_datalim(paths.reshape(-1, 2))
    axes.set_aspect("equal", adjustable="datalim")
    axes.autoscale_view()
