"""The frames of a gymnax environment."""

import contextlib
import importlib.util
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....types import ArrayLike, Environment, EnvParams, WorldState
from ..base import QUIET_PYGAME, Renderer

CONTROL_FPS = 30


def renderer(env: Environment, params: EnvParams) -> Callable[[], Renderer] | None:
    """Returns the `renderer` ability of an environment, or None if it cannot render."""
    if callable(getattr(type(env), "render", None)):
        return lambda: Renderer(lambda state: _pixels(env.render(state, params)))
    # gymnax draws these worlds with Gymnasium's renderers, which need pygame.
    control = type(env).__module__.startswith("gymnax.environments.classic_control.")
    if not (control and importlib.util.find_spec("pygame")):
        return None

    def render(state: WorldState) -> ArrayLike:
        from gymnax.visualize import vis_gym

        with _quiet_pygame():
            return vis_gym.render_gym_frame(env.name, state, params)

    return lambda: Renderer(render, CONTROL_FPS)


@contextlib.contextmanager
def _quiet_pygame() -> Iterator[None]:
    """Takes the variables away again, since the user may want a window later."""
    added = {name: value for name, value in QUIET_PYGAME.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def _pixels(drawn: Any) -> ArrayLike:
    """`render` gives an array, or as in gymnax's own worlds a matplotlib figure or its axes."""
    first = drawn[0] if isinstance(drawn, tuple) else drawn
    if (figure := getattr(first, "figure", None)) is None:
        return drawn
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    pyplot.close(figure)  # Or a notebook would show every frame.
    (canvas := FigureCanvasAgg(figure)).draw()
    pixels = np.asarray(canvas.buffer_rgba())[..., :3]
    if len(figure.axes) != 1:
        return pixels
    left, bottom, right, top = figure.axes[0].get_window_extent().extents.round().astype(int)
    return pixels[len(pixels) - top : len(pixels) - bottom, left:right]
