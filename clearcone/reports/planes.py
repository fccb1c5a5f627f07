"""Large pictures of volumes in three planes, out to the skin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import SimpleITK as sitk
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from numpy.typing import NDArray

from clearcone.records.geometry import corners_mm
from clearcone.records.masks import box_around, span
from clearcone.units import AIR_HU, TISSUE_FROM_HU

WINDOW_HU, WIDE_WINDOW_HU = (-300, 300), (-1000, 700)
PLANNED_COLOUR, TODAY_COLOUR, LEFT_OUT_COLOUR = "#00c8ff", "#ff9500", "#a05cff"
_PIXEL_MM, _MARGIN_MM, _SQUARE_MM = 1.0, 15.0, 30
_MOST_LENGTH_MM = 260.0
_WIDTH_INCHES, _FRAME_INCHES = 10.0, 1.0
# The patient's axes that run across and down each picture, and the letters at its left, right and top.
_PLANES = {"Axial": (0, 1, "RLA"), "Coronal": (0, 2, "RLS"), "Sagittal": (1, 2, "APS")}


@dataclass(frozen=True, eq=False)
class Planes:
    point_mm: NDArray[np.float64]
    low_mm: NDArray[np.float64]
    high_mm: NDArray[np.float64]

    @classmethod
    def through(cls, point_mm: Sequence[float] | NDArray[np.float64], *masks: sitk.Image) -> Self:
        """Showing some masks out to their edges, but of a long patient only the part around the point."""
        point = np.array(point_mm, float)
        corners = np.concatenate([[point], *map(corners_mm, masks)])
        reach_mm = np.array([np.inf, np.inf, _MOST_LENGTH_MM / 2])
        whole = cls(point, np.maximum(corners.min(0), point - reach_mm), np.minimum(corners.max(0), point + reach_mm))
        axial, coronal, _ = (
            np.any(cuts, axis=0)
            for cuts in zip(*([cut > 0.5 for cut in whole.cuts(mask, 0)] for mask in masks), strict=True)
        )
        sides = (*box_around(axial)[::-1], span(coronal[::-1].any(1)))
        ends_mm = whole.low_mm + _PIXEL_MM * np.array([(side.start, side.stop) for side in sides]).T
        return cls(point, np.minimum(ends_mm[0], point) - _MARGIN_MM, np.maximum(ends_mm[1], point) + _MARGIN_MM)

    def cuts(self, image: sitk.Image, outside: float) -> list[NDArray[np.float32]]:
        cuts = []
        for across, down, _ in _PLANES.values():
            lies_in = np.isin(range(3), (across, down))
            size = np.where(lies_in, (self.high_mm - self.low_mm) / _PIXEL_MM + 1, 1).astype(int)
            grid = sitk.Image(size.tolist(), sitk.sitkUInt8)
            grid.SetOrigin(np.where(lies_in, self.low_mm, self.point_mm))
            grid.SetSpacing([_PIXEL_MM] * 3)
            cut = sitk.Resample(image, grid, defaultPixelValue=outside, outputPixelType=sitk.sitkFloat32)
            cuts.append(sitk.GetArrayFromImage(cut).reshape(size[down], size[across])[:: -1 if down == 2 else 1])
        return cuts


class PlanesPicture:
    """A scan in grey, and whatever is then laid over it. A second scan makes it a checkerboard."""

    def __init__(
        self,
        title: str,
        planes: Planes,
        scan: sitk.Image,
        window_hu: tuple[int, int] = WINDOW_HU,
        checkered_with: sitk.Image | None = None,
    ) -> None:
        self._planes, self._keys = planes, list[Artist]()
        self._grey = [np.nan_to_num(cut, nan=AIR_HU) for cut in planes.cuts(scan, AIR_HU)]
        if checkered_with is not None:
            for cut, other in zip(self._grey, planes.cuts(checkered_with, AIR_HU), strict=True):
                is_other = (np.indices(cut.shape) // _SQUARE_MM).sum(0) % 2 == 1
                cut[is_other] = np.nan_to_num(other, nan=AIR_HU)[is_other]
        self._figure, self._axes = _laid_out([cut.shape for cut in self._grey])
        place = ", ".join(f"{mm:.0f}" for mm in planes.point_mm + 0.0)
        self._figure.text(0.005, 0.985, title, va="top", size=13, weight="bold", parse_math=False)
        about = f"Window {window_hu[0]} to {window_hu[1]} HU. Planes through ({place}) mm."
        self._figure.text(0.995, 0.98, about, ha="right", va="top", size=10)
        for axes, cut, (name, (_, _, letters)) in zip(self._axes, self._grey, _PLANES.items(), strict=True):
            axes.imshow(cut, cmap="gray", vmin=window_hu[0], vmax=window_hu[1], interpolation="bilinear")
            labels = zip((*letters, name), (0.015, 0.985, 0.5, 0.07), (0.5, 0.5, 0.96, 0.04), strict=True)
            for text, x, y in labels:
                axes.text(x, y, text, color="#ffe680", size=9, ha="center", va="center", transform=axes.transAxes)

    def line(
        self, image: sitk.Image, level: float, colour: str, label: str = "", style: Literal["solid", "dashed"] = "solid"
    ) -> Self:
        for axes, cut in zip(self._axes, self._planes.cuts(image, np.nan), strict=True):
            if (cut > level).any() and (cut < level).any():
                axes.contour(cut, [level], colors=colour, linewidths=1.1, linestyles=style)
        self._keys += [Line2D([], [], color=colour, linestyle=style, label=label)] * bool(label)
        return self

    def tint(self, mask: sitk.Image, colour: str, label: str) -> Self:
        """Tints the patient wherever the mask is 0."""
        for axes, cut, hu in zip(self._axes, self._planes.cuts(mask, 0), self._grey, strict=True):
            if (is_tinted := (cut < 0.5) & (hu > TISSUE_FROM_HU)).any():
                axes.contourf(is_tinted, [0.5, 1], colors=colour, alpha=0.25)
        self._keys.append(Patch(color=colour, alpha=0.4, label=label))
        return self

    def wash(self, image: sitk.Image, colours: str, limits: tuple[float, float], unit: str, faint: float = 0) -> Self:
        """Values within `faint` of 0, and NaN, are left clear."""
        for axes, cut in zip(self._axes, self._planes.cuts(image, np.nan), strict=True):
            values = np.ma.masked_where(~(np.abs(cut) >= faint), cut)
            shown = axes.imshow(
                values, cmap=colours, vmin=limits[0], vmax=limits[1], alpha=0.75, interpolation="nearest"
            )
        height = _FRAME_INCHES / self._figure.get_figheight()
        bar = self._figure.add_axes((0.66, 0.32 * height, 0.32, 0.14 * height))
        self._figure.colorbar(shown, bar, orientation="horizontal")
        bar.set_ylabel(unit, rotation=0, ha="right", va="center")
        return self

    def figure(self) -> Figure:
        if self._keys:
            self._figure.legend(handles=self._keys, loc="lower left", ncols=7, frameon=False, columnspacing=1.2)
        return self._figure


def _laid_out(shapes: list[tuple[int, ...]]) -> tuple[Figure, list[Axes]]:
    """The axial plane at the left, and the two others above each other at one scale beside it."""
    (axial_rows, axial_columns), (rows, columns), _ = shapes
    side_width = max(columns, shapes[2][1]) / (2 * rows)
    share = (axial_columns / axial_rows) / (axial_columns / axial_rows + side_width)
    inches = _WIDTH_INCHES * share * axial_rows / axial_columns
    figure = Figure(figsize=(_WIDTH_INCHES, inches + _FRAME_INCHES))
    bottom, height = 0.6 * _FRAME_INCHES / (inches + _FRAME_INCHES), inches / (inches + _FRAME_INCHES)
    boxes = [(0, bottom, share, height), *((share, bottom + up, 1 - share, height / 2) for up in (height / 2, 0))]
    figure.add_artist(Rectangle((0, bottom), 1, height, color="black", zorder=-1))
    all_axes = [figure.add_axes(box) for box in boxes]
    for axes in all_axes:
        axes.set_axis_off()
    return figure, all_axes
