"""The voxels that the engine works on. They continue the dose grid's own wherever those are of a fit size."""

import math
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from clearcone.dosimetry.cells import overlaps, tents
from clearcone.records.geometry import corners_mm
from clearcone.records.plan import Floats

_FINEST_MM, _FINE_ENOUGH_MM, _COARSEST_MM, _AFFORDABLE_VOXELS = 0.95, 1.9, 3.2, 2e6
_PARALLEL, _SAME_VOXEL = 1e-4, 1e-3


@dataclass(frozen=True)
class Lattice:
    """Its own coordinates are mm from `origin_mm` along `axes`, and tensors on it run by X, Y and Z."""

    origin_mm: Floats
    axes: Floats
    voxel_mm: Floats
    size: tuple[int, ...]

    @classmethod
    def of(cls, image: sitk.Image) -> "Lattice":
        axes = np.reshape(image.GetDirection(), (3, 3))
        return cls(np.array(image.GetOrigin()), axes, np.array(image.GetSpacing()), image.GetSize())

    @classmethod
    def for_dose_on(cls, grid: sitk.Image) -> "Lattice":
        own = cls.of(grid)
        affordable_mm = (np.prod(own.voxel_mm * own.size) / _AFFORDABLE_VOXELS) ** (1 / 3)
        least_mm = np.clip(affordable_mm, _FINEST_MM, _FINE_ENOUGH_MM)
        return own.scaled(np.ceil(least_mm / own.voxel_mm) / np.ceil(own.voxel_mm / _COARSEST_MM))

    def scaled(self, factors: Floats) -> "Lattice":
        size = np.ceil((np.array(self.size) - 1) / factors - _SAME_VOXEL).astype(int) + 1
        return Lattice(self.origin_mm, self.axes, self.voxel_mm * factors, tuple(size.tolist()))

    def local_mm(self, points_mm: Floats) -> Floats:
        return (points_mm - self.origin_mm) @ self.axes

    def around(self, image: sitk.Image) -> "Lattice":
        """Grown by whole voxels, until it holds the image and has an empty voxel on each side."""
        reach_mm = np.abs(self.axes.T @ Lattice.of(image).axes) @ image.GetSpacing() / 2
        corners = self.local_mm(corners_mm(image))
        low = np.floor(np.minimum(corners.min(0) - reach_mm, 0) / self.voxel_mm) - 1
        high = np.ceil(np.maximum((corners.max(0) + reach_mm) / self.voxel_mm, np.array(self.size) - 1)) + 1
        size = tuple((high - low + 1).astype(int).tolist())
        return Lattice(self.origin_mm + self.axes @ (low * self.voxel_mm), self.axes, self.voxel_mm, size)

    def image(self, values: Tensor) -> sitk.Image:
        image = sitk.GetImageFromArray(values.permute(2, 1, 0).contiguous().cpu().numpy())
        image.SetOrigin(self.origin_mm)
        image.SetSpacing(self.voxel_mm)
        image.SetDirection(self.axes.ravel())
        return image

    def averaged(self, values: Tensor, source: "Lattice") -> Tensor:
        """The mean over each voxel of values on another lattice, with 0 beyond it."""
        cosines = self.axes.T @ source.axes
        if np.abs(cosines - cosines.round()).max() > _PARALLEL:
            return self._tilted(values, source)
        order = np.abs(cosines).argmax(1)
        values, start_mm = values.permute(*order.tolist()), self.local_mm(source.origin_mm)
        for axis in np.argsort(values.stride()):
            step_mm = source.voxel_mm[order[axis]] * cosines[axis, order[axis]].round()
            old_mm = start_mm[axis] + (torch.arange(values.shape[axis] + 1.0, dtype=torch.float64) - 0.5) * step_mm
            new_mm = (torch.arange(self.size[axis] + 1.0, dtype=torch.float64) - 0.5) * self.voxel_mm[axis]
            shares = overlaps(new_mm, old_mm) if step_mm > 0 else overlaps(new_mm, old_mm.flip(0)).flip(1)
            values = _along(values, int(axis), shares.to(values))
        return values.contiguous()

    def interpolated(self, values: Tensor, source: "Lattice") -> Tensor:
        """From a lattice that is this one, scaled."""
        for axis in np.flatnonzero(self.voxel_mm != source.voxel_mm).tolist():
            places = torch.arange(self.size[axis]) * (self.voxel_mm[axis] / source.voxel_mm[axis])
            values = _along(values, axis, tents(places, source.size[axis]).to(values))
        return values

    def _tilted(self, values: Tensor, source: "Lattice") -> Tensor:
        """Averaged along its own axes first, so that interpolating it neither aliases nor loses its edge."""
        between = source.scaled(np.maximum(self.voxel_mm.min() / source.voxel_mm, 1))
        size = tuple(side + 3 for side in between.size)
        between = Lattice(between.origin_mm - between.axes @ between.voxel_mm, between.axes, between.voxel_mm, size)
        smooth = between.image(between.averaged(values, source))
        return voxels_of(sitk.Resample(smooth, self.image(torch.empty(self.size)))).contiguous().to(values)


def voxels_of(image: sitk.Image) -> Tensor:
    return torch.from_numpy(sitk.GetArrayFromImage(image).astype(np.float32, copy=False)).permute(2, 1, 0)


def _along(values: Tensor, axis: int, matrix: Tensor) -> Tensor:
    """A product along one axis that keeps the order in memory, so that a large scan is never copied."""
    order = np.argsort(values.stride())[::-1].tolist()
    stored, place = values.permute(order), order.index(axis)
    if place == 2:
        result = stored @ matrix.T
    else:
        result = matrix @ stored.reshape(math.prod(stored.shape[:place]), stored.shape[place], -1)
    return result.reshape(*stored.shape[:place], -1, *stored.shape[place + 1 :]).permute(*np.argsort(order).tolist())
