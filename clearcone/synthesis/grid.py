"""The working grid: a canvas centred on the field of view, and the way to it and back."""

import math

import torch
from torch import Tensor

from clearcone.compute.band import Band
from clearcone.units import CANVAS_PX, WORKING_PIXEL_MM

_CANVAS_MULTIPLE_PX = 64
_LANCZOS_LOBES = 3


class WorkingGrid:
    """Resamples by one matrix for rows and one for columns, which is exact, antialiased and fast.

    The canvas depends on the field of view alone, so the air around that changes nothing.
    """

    def __init__(
        self, shape_px: tuple[int, int], pixel_mm: tuple[float, float], device: torch.device, *, size_px: int = 0
    ) -> None:
        """`shape_px` is that of the field's bounding box. `size_px` fits that box to a canvas of this side."""
        extents_mm = [count * mm for count, mm in zip(shape_px, pixel_mm, strict=True)]
        self.pixel_mm = max(extents_mm) / size_px if size_px else WORKING_PIXEL_MM
        self.shape_px = tuple(size_px or _canvas_side_px(extent) for extent in extents_mm)
        self._scan_shape_px, self._scan_pixel_mm = shape_px, pixel_mm
        self._to_canvas, self._to_scan = [], []
        for count, mm, side in zip(shape_px, pixel_mm, self.shape_px, strict=True):
            scan_mm = (torch.arange(count) - count // 2) * mm
            canvas_mm = (torch.arange(side) - side // 2) * self.pixel_mm
            self._to_canvas.append(Band(_lanczos(canvas_mm, scan_mm, self.pixel_mm, mm), device))
            self._to_scan.append(Band(_lanczos(scan_mm, canvas_mm, mm, self.pixel_mm), device))

    def scan_index(self, *canvas_index: float) -> list[float]:
        """Where a row and column of the canvas lie in the field's bounding box."""
        axes = zip(canvas_index, self.shape_px, self._scan_shape_px, self._scan_pixel_mm, strict=True)
        return [(index - side // 2) * self.pixel_mm / mm + count // 2 for index, side, count, mm in axes]

    def to_canvas(self, slices: Tensor) -> Tensor:
        return self._to_canvas[1].across(self._to_canvas[0].down(slices)).clamp_(min=0)

    def to_scan(self, canvas: Tensor) -> Tensor:
        return self._to_scan[0].down(self._to_scan[1].across(canvas))


def _canvas_side_px(extent_mm: float) -> int:
    return max(CANVAS_PX, _CANVAS_MULTIPLE_PX * math.ceil((extent_mm / WORKING_PIXEL_MM - 1) / _CANVAS_MULTIPLE_PX))


def _lanczos(new_mm: Tensor, old_mm: Tensor, new_pixel_mm: float, old_pixel_mm: float) -> Tensor:
    """Weights from old samples to new ones. Beyond the old samples lies air."""
    width_mm = max(new_pixel_mm, old_pixel_mm)
    reach = math.ceil(_LANCZOS_LOBES * width_mm / old_pixel_mm)
    index = ((new_mm - old_mm[0]) / old_pixel_mm).round().long()[:, None] + torch.arange(-reach, reach + 1)
    distance = (old_mm[0] + index * old_pixel_mm - new_mm[:, None]) / width_mm
    weights = torch.sinc(distance) * torch.sinc(distance / _LANCZOS_LOBES) * (distance.abs() < _LANCZOS_LOBES)
    weights = weights / weights.sum(1, keepdim=True) * ((index >= 0) & (index < len(old_mm)))
    return torch.zeros(len(new_mm), len(old_mm)).scatter_add_(1, index.clamp(0, len(old_mm) - 1), weights)
