"""Rays from one source through a lattice, plane by plane along the axis that they follow most closely.

From one such plane to the next they only spread and shift, so density is gathered and dose is returned in two
dimensions, which is several times quicker than in three.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample

from clearcone.dosimetry.lattice import Lattice
from clearcone.records.plan import Floats

_STEEPEST_SLOPE, _NEAREST_MM = 3.5, 50.0
_SAMPLES_AT_ONCE = 2**18  # they stay in the processor's cache


@dataclass(frozen=True)
class Rays:
    source_mm: Floats  # in the patient
    axis: int  # of the lattice
    sign: int  # whether they run up that axis or down
    slopes: tuple[Tensor, Tensor]  # along the other two axes, for each mm along that one. They are evenly spaced

    @classmethod
    def through(
        cls, lattice: Lattice, source_mm: Floats, isocentre_mm: Floats, outline_mm: Floats, pitch_mm: float
    ) -> "Rays | None":
        """About `pitch_mm` apart at the isocentre, and covering the outline. None if they miss the lattice."""
        central_mm = (isocentre_mm - source_mm) @ lattice.axes
        axis = int(np.abs(central_mm).argmax())
        sign, others = int(np.sign(central_mm[axis])), [one for one in range(3) if one != axis]

        def slopes_to(offsets_mm: Floats) -> Floats:
            return offsets_mm[:, others] / np.maximum(sign * offsets_mm[:, [axis]], _NEAREST_MM)

        corners_mm = np.array(list(product(*((0, side - 1) for side in lattice.size)))) * lattice.voxel_mm
        wanted = slopes_to((outline_mm - source_mm) @ lattice.axes)
        useful = slopes_to(corners_mm - lattice.local_mm(source_mm))
        low = np.maximum(wanted.min(0), useful.min(0)).clip(-_STEEPEST_SLOPE)
        high = np.minimum(wanted.max(0), useful.max(0)).clip(max=_STEEPEST_SLOPE)
        if (low > high).any():
            return None
        foreshortening = np.sqrt(1 - central_mm[others] ** 2 / (central_mm**2).sum())
        steps, central = pitch_mm / foreshortening / abs(central_mm[axis]), slopes_to(central_mm[None])[0]
        first, second = (
            middle
            + step * torch.arange(np.floor((start - middle) / step) - 1, np.ceil((end - middle) / step) + 2).float()
            for start, end, middle, step in zip(low, high, central, steps, strict=True)
        )
        return cls(source_mm, axis, sign, (first, second))

    @property
    def order(self) -> list[int]:
        """The lattice's axes as the volumes must have them."""
        return [self.axis, *(one for one in range(3) if one != self.axis)]

    def directions(self, lattice: Lattice) -> Tensor:
        """In the patient, for each mm along the axis."""
        first, second = torch.meshgrid(*self.slopes, indexing="ij")
        own = torch.stack([torch.full_like(first, self.sign), first, second], -1)
        return own @ torch.tensor(lattice.axes[:, self.order].T).to(own)

    def to(self, device: torch.device) -> "Rays":
        return replace(self, slopes=(self.slopes[0].to(device), self.slopes[1].to(device)))

    def slabs(self, lattice: Lattice, as_far_as: Lattice) -> Iterator[Floats]:
        """The planes' distances from the source along the axis, a few at a time, in the order they are reached."""
        planes_mm = self._distances_mm(lattice)[:: self.sign]
        farthest_mm = self._distances_mm(as_far_as).max() + lattice.voxel_mm[self.axis] / 2
        planes_mm = planes_mm[(planes_mm > _NEAREST_MM) & (planes_mm < farthest_mm)]
        count = max(2, _SAMPLES_AT_ONCE // (len(self.slopes[0]) * len(self.slopes[1])))
        return (planes_mm[first : first + count] for first in range(0, len(planes_mm), count))

    def gather(self, volume: Tensor, lattice: Lattice, distances_mm: Floats) -> Tensor:
        """The volume's values where the rays cross these planes, all of which it must hold."""
        planes, _ = self._planes(lattice, distances_mm)
        source_mm, along_mm = lattice.local_mm(self.source_mm), torch.tensor(distances_mm).to(volume)[:, None]
        places = []
        for axis, slopes in zip(self.order[1:], self.slopes, strict=True):
            half_mm = (lattice.size[axis] - 1) * lattice.voxel_mm[axis] / 2
            places.append(self._stored((source_mm[axis] + along_mm * slopes) / half_mm - 1))
        return self._stored(_sampled(volume[planes], *places))

    def deposit(self, values: Tensor, volume: Tensor, lattice: Lattice, distances_mm: Floats) -> None:
        """Adds values on the rays to the volume's voxels between them."""
        planes, held = self._planes(lattice, distances_mm)
        if not len(distances_mm := distances_mm[held]):
            return
        source_mm, along_mm = lattice.local_mm(self.source_mm), torch.tensor(distances_mm).to(volume)[:, None]
        box, places = [planes], []
        for axis, slopes in zip(self.order[1:], self.slopes, strict=True):
            low, high = slopes[[0, -1]].tolist()
            reached = (source_mm[axis] + np.outer(distances_mm[[0, -1]], [low, high])) / lattice.voxel_mm[axis]
            start, end = max(int(np.floor(reached.min())), 0), min(int(np.ceil(reached.max())) + 1, lattice.size[axis])
            if start >= end:
                return
            sideways_mm = torch.arange(start, end).to(volume) * lattice.voxel_mm[axis] - source_mm[axis]
            box.append(slice(start, end))
            places.append(self._stored((sideways_mm / along_mm - low) * (2 / (high - low)) - 1))
        volume[tuple(box)].add_(_sampled(self._stored(values[held]), *places))

    def _distances_mm(self, lattice: Lattice) -> Floats:
        planes_mm = np.arange(lattice.size[self.axis]) * lattice.voxel_mm[self.axis]
        return self.sign * (planes_mm - lattice.local_mm(self.source_mm)[self.axis])

    def _planes(self, lattice: Lattice, distances_mm: Floats) -> tuple[slice, slice]:
        """Which of the lattice's planes lie at these distances, and which of the distances those are."""
        place_mm = lattice.local_mm(self.source_mm)[self.axis] + self.sign * distances_mm
        indices = np.rint(place_mm / lattice.voxel_mm[self.axis]).astype(int)
        if not len(held := np.flatnonzero((indices >= 0) & (indices < lattice.size[self.axis]))):
            return slice(0), slice(0)
        return slice(indices[held].min(), indices[held].max() + 1), slice(held[0], held[-1] + 1)

    def _stored(self, by_plane: Tensor) -> Tensor:
        """From the order in which planes are reached to that in which they are stored, and back."""
        return by_plane if self.sign > 0 else by_plane.flip(0)


def _sampled(planes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Each plane at its own rows and columns, which count from -1 to 1."""
    places = torch.view_as_real((columns[:, None, :] + 0j) + 1j * rows[:, :, None])
    return grid_sample(planes[:, None], places, align_corners=True)[:, 0]
