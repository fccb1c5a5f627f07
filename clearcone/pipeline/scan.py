"""A scan as the networks get it: the field of view alone, in density, with metal hidden."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray
from torch import Tensor

from clearcone.pipeline.grid import WorkingGrid
from clearcone.translators.stages import Stages
from clearcone.volumes.geometry import AxialView
from clearcone.volumes.intensity import scale_of
from clearcone.volumes.masks import Mask, bounding_box
from clearcone.volumes.metal import hide_metal


@dataclass(frozen=True)
class Batch:
    """Some slices, cut to the field of view's bounding box."""

    density: NDArray[np.float32]
    metal: list[Mask | None]
    slices: Tensor
    canvas: Tensor


class Scan:
    def __init__(self, image: sitk.Image, stages: Stages, device: torch.device, hu_offset: float | None = None) -> None:
        self.view = AxialView(image)
        self.scale = scale_of(self.view, stages.modality, hu_offset=hu_offset)
        self._hides_metal, self._device = stages.modality == "ct", device
        voxels = self.view.voxels
        self.occupied = [int(number) for number in np.flatnonzero(voxels.max((1, 2)) > self.scale.air)]
        self.box = bounding_box(voxels.max(0) > self.scale.air) if self.occupied else (slice(0, 1), slice(0, 1))
        rows, columns = voxels[0][self.box].shape
        self.grid = WorkingGrid((rows, columns), self.view.pixel_mm, device, size_px=stages.size_px)

    def stored(self, numbers: Sequence[int]) -> NDArray[np.generic]:
        """Some axial slices in the scan's own values, cut to `box`."""
        return self.view.voxels[list(numbers), *self.box]

    def batch(self, numbers: Sequence[int]) -> Batch:
        density = self.scale.to_density(self.stored(numbers))
        metal = [hide_metal(section, self.view.pixel_mm) if self._hides_metal else None for section in density]
        slices = torch.from_numpy(density)[:, None].to(self._device)
        return Batch(density, metal, slices, self.grid.to_canvas(slices))
