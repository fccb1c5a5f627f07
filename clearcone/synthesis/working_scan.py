"""A scan as the stages get it: the field of view alone, in relative attenuation, with metal hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from clearcone.records.intensity import interpret
from clearcone.records.masks import bounding_box
from clearcone.records.scan import Scan
from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.metal import Metal, find_metal


@dataclass(frozen=True)
class Slices:
    """Some axial slices on their way through the stages, cut to the field of view's bounding box."""

    numbers: Sequence[int]
    ranks: list[int]  # among the slices that hold anything, so that blank ones change no other's noise or field
    measured: Tensor
    metal: list[Metal | None]
    values: Tensor  # what the stages have made of them so far
    gain: Tensor | None = None  # by which they have scaled its contrast


class WorkingScan:
    def __init__(self, scan: Scan, modality: str, device: torch.device, hu_offset: float | None = None) -> None:
        self.view, self.scale = interpret(scan, modality, hu_offset=hu_offset)
        self._device, voxels = device, self.view.voxels
        # Each slice is searched once, when it is first asked for.
        self._metal: dict[int, Metal | None] = {} if modality == "ct" else dict.fromkeys(range(len(voxels)))
        holds_matter = (self.view.slice_ranges[1] > self.scale.air) & ~self.view.is_blank
        self.occupied: list[int] = np.flatnonzero(holds_matter).tolist()
        self.rank_of = {number: rank for rank, number in enumerate(self.occupied)}
        self.box = (slice(0, 1), slice(0, 1))
        if self.occupied:
            self.box = bounding_box(reduce(np.maximum, (voxels[number] for number in self.occupied)) > self.scale.air)

    def grid(self, size_px: int = 0) -> WorkingGrid:
        """`size_px` fits the field of view to a canvas of this side. Without it, pixels have the standard size."""
        rows, columns = self.view.voxels[0][self.box].shape
        return WorkingGrid((rows, columns), self.view.pixel_mm, self._device, size_px=size_px)

    def metal_in(self, number: int) -> Metal | None:
        return self._metal[number] if number in self._metal else self.slices([number]).metal[0]

    def slices(self, numbers: Sequence[int]) -> Slices:
        """Of those that are `occupied`."""
        stored = torch.from_numpy(self.view.voxels[list(numbers), *self.box]).to(self._device)
        measured = self.scale.to_attenuation(stored.float().contiguous())
        if not self._metal.keys() >= set(numbers):
            self._metal.update(zip(numbers, find_metal(measured, self.view.pixel_mm), strict=True))
        metal = [self._metal[number] for number in numbers]
        for section, found in zip(measured, metal, strict=True):
            if found:
                found.hidden.paste(section)
        ranks = [self.rank_of[number] for number in numbers]
        return Slices(numbers, ranks, measured[:, None], metal, values=measured[:, None])
