"""A scan as a plain array of axial slices, which is what figures are computed on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray

from clearcone.compute.band import Band
from clearcone.compute.lanes import in_lanes
from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView
from clearcone.records.intensity import Scale, interpret, to_hu
from clearcone.records.masks import Mask, bounding_box, shrunk, window_px
from clearcone.records.pictures import SOFT_TISSUE_WINDOW_HU, SliceRow
from clearcone.records.scan import Scan
from clearcone.translators.filters import blur_along_rows
from clearcone.units import AIR_HU

Hu = NDArray[np.float32]

_SLAB_REACH_SLICES = 2
_SLICES_IN_CACHE = 4
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Stack:
    """Axial slices in HU, with padding as air."""

    hu: Hu
    pixel_mm: tuple[float, float]
    slice_mm: float

    @classmethod
    def of(cls, source: Scan | sitk.Image) -> "Stack":
        return cls.of_view(*interpret(Scan.of(source)))

    @classmethod
    def of_view(cls, view: AxialView, scale: Scale) -> "Stack":
        return cls(np.rint(to_hu(view, scale)), view.pixel_mm, view.slice_mm)

    def as_scan(self) -> Scan:
        image = sitk.GetImageFromArray(self.hu)
        image.SetSpacing((*self.pixel_mm[::-1], self.slice_mm))
        return Scan(image)

    @cached_property
    def body(self) -> Mask:
        return body_mask(self.hu, self.pixel_mm)

    def full_slices(self) -> NDArray[np.intp]:
        """The slices that show most of the body, which leaves out the cone's ends."""
        area = self.body.sum((1, 2))
        return np.flatnonzero(area > 0.8 * np.median(area[area > 0])) if area.any() else np.flatnonzero(area)

    def slabs(self, count: int) -> list[tuple["Stack", int]]:
        """A few slices around each of some places along the body, and which of them is the middle one."""
        full = self.full_slices()
        centres = sorted({int(full[int(len(full) * (part + 0.5) / count)]) for part in range(count) if len(full)})
        starts = [max(0, centre - _SLAB_REACH_SLICES) for centre in centres]
        return [
            (replace(self, hu=self.hu[start : centre + _SLAB_REACH_SLICES + 1]), centre - start)
            for start, centre in zip(starts, centres, strict=True)
        ]

    def smoothed(self, hu: Hu, sigma_mm: float) -> Hu:
        """Blur within the slices."""
        down, across = (_gaussian(side, sigma_mm / mm) for side, mm in zip(hu.shape[-2:], self.pixel_mm, strict=True))
        return across.across(down.down(torch.from_numpy(np.array(hu, np.float32, order="C")))).numpy()

    def eroded(self, mask: Mask, by_mm: float) -> Mask:
        return shrunk(mask, window_px(by_mm, self.pixel_mm))

    def distance_mm(self, row: float, column: float) -> NDArray[np.float64]:
        rows, columns = np.ogrid[: self.hu.shape[1], : self.hu.shape[2]]
        return np.sqrt(((rows - row) * self.pixel_mm[0]) ** 2 + ((columns - column) * self.pixel_mm[1]) ** 2)

    def picture(
        self, title: str, before: Hu, after: Hu, window_hu: tuple[int, int] = SOFT_TISSUE_WINDOW_HU
    ) -> SliceRow:
        box = bounding_box(np.maximum(before, after) > AIR_HU / 2)
        before, after = before[box], after[box]
        aspect = self.pixel_mm[0] / self.pixel_mm[1]
        slices = {"Input": before, "Result": after}
        return SliceRow(title, slices, {"Result - input": after - before}, aspect=aspect, window_hu=window_hu)


def mean(values: NDArray[Any]) -> float:
    return float(np.mean(values, dtype=np.float64))


def by_slices(work: Callable[..., Hu], *volumes: Hu) -> Hu:
    """What `work` makes of each few slices of the volumes. That is several times as quick as on all at once."""
    result = np.empty(volumes[0].shape, np.float32)
    parts = [slice(start, start + _SLICES_IN_CACHE) for start in range(0, len(result), _SLICES_IN_CACHE)]
    in_lanes(lambda part: np.copyto(result[part], work(*(one[part] for one in volumes))), parts, _CPU)
    return result


@lru_cache(32)
def _gaussian(side_px: int, sigma_px: float) -> Band:
    return Band(blur_along_rows(torch.eye(side_px), sigma_px).reshape(side_px, side_px).T, _CPU)
