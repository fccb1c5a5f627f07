"""A scan as the networks get it: the field of view alone, in relative attenuation, with metal hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.metal import Metal, find_metal
from clearcone.translators.stages import Stages
from clearcone.records.geometry import AxialView
from clearcone.records.intensity import scale_of
from clearcone.records.masks import bounding_box


@dataclass(frozen=True)
class Batch:
    """Some slices, cut to the field of view's bounding box."""

    slices: Tensor
    canvas: Tensor
    metal: list[Metal | None]


class WorkingScan:
    def __init__(self, image: sitk.Image, stages: Stages, device: torch.device, hu_offset: float | None = None) -> None:
        self.view = AxialView(image)
        self.scale = scale_of(self.view, stages.modality, hu_offset=hu_offset)
        self._device, voxels = device, self.view.voxels
        # Each slice is searched once, when it is first asked for.
        self._metal: dict[int, Metal | None] = {} if stages.modality == "ct" else dict.fromkeys(range(len(voxels)))
        holds_matter = (self.view.slice_ranges[1] > self.scale.air) & ~self.view.is_blank
        self.occupied: list[int] = np.flatnonzero(holds_matter).tolist()
        self.box = (slice(0, 1), slice(0, 1))
        if self.occupied:
            self.box = bounding_box(reduce(np.maximum, (voxels[number] for number in self.occupied)) > self.scale.air)
        rows, columns = voxels[0][self.box].shape
        self.grid = WorkingGrid((rows, columns), self.view.pixel_mm, device, size_px=stages.size_px)

    def batch(self, numbers: Sequence[int]) -> Batch:
        stored = torch.from_numpy(self.view.voxels[list(numbers), *self.box]).to(self._device)
        slices = self.scale.to_attenuation(stored.float().contiguous())
        if not self._metal.keys() >= set(numbers):
            self._metal.update(zip(numbers, find_metal(slices, self.view.pixel_mm), strict=True))
        metal = [self._metal[number] for number in numbers]
        for section, found in zip(slices, metal, strict=True):
            if found:
                found.hidden.paste(section)
        return Batch(slices[:, None], self.grid.to_canvas(slices[:, None]), metal)
