"""An empty figure that needs no pyplot."""

import io

from matplotlib.figure import Figure

from ..types import Json


class Canvas(Figure):
    """A figure that a notebook shows by itself."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=80)
        return buffer.getvalue()


def new(size: tuple[float, float], result: Json | None = None) -> Canvas:
    """Returns a figure, titled by the run that gave `result`."""
    figure = Canvas(figsize=size, layout="constrained")
    if result:
        title = " ".join([result["world"], *result["variants"], f"(seed {result['seed']})"])
        figure.suptitle(title, parse_math=False)
    return figure
