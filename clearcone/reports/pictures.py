"""Slices side by side, for the demo and for reports."""

import io
from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from numpy.typing import NDArray

SOFT_TISSUE_WINDOW_HU = (-400, 400)
DIFFERENCE_WINDOW_HU = (-200, 200)
_PANEL_INCHES = 3.4


def slices_figure(
    title: str,
    slices: Mapping[str, NDArray[Any]],
    differences: Mapping[str, NDArray[Any]],
    *,
    aspect: float = 1.0,
    window_hu: tuple[float, float] = SOFT_TISSUE_WINDOW_HU,
) -> Figure:
    """Slices in grey and differences in colour, by their titles. `aspect` is a pixel's height over its width."""
    count = len(slices) + len(differences)
    figure = Figure(figsize=(_PANEL_INCHES * count + 0.8, _PANEL_INCHES + 0.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    for axes, (name, hu) in zip(figure.subplots(1, count), [*slices.items(), *differences.items()], strict=True):
        (low, high), colours = (window_hu, "gray") if name in slices else (DIFFERENCE_WINDOW_HU, "RdBu_r")
        shown = axes.imshow(hu, cmap=colours, vmin=low, vmax=high, aspect=aspect)
        axes.set_title(name, fontsize=10)
        axes.set_axis_off()
    figure.colorbar(shown, ax=axes, label="HU", shrink=0.8)
    return figure


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=80)
    return picture.getvalue()
