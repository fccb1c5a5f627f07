"""A scan of any orientation, seen as axial slices without resampling or copying it."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.errors import InputError

MAX_WIDTH_MM = 1500
MIN_WIDTH_PX = 8
MAX_SIDE_PX = 4096
MAX_VOXELS = 1024**3
_SAME_PLACE_MM, _SAME_DIRECTION, _SAME_SPACING = 0.01, 1e-4, 1e-5


def check_shape(size: Sequence[int], components: int = 1, *, layers: int = 1) -> None:
    """Refuse what is no single scan. Readers call this on the header, before memory is taken."""
    if components > 1:
        raise InputError(f"The image has {components} values a voxel. Give a scan, not a colour or vector image.")
    if len(size) > 3:
        raise InputError(f"The image has {len(size)} dimensions. Give one phase of a 4D scan at a time.")
    if max(size) > MAX_SIDE_PX or math.prod(size) * layers > MAX_VOXELS:
        raise InputError(
            f"The image has {' x '.join(map(str, size))} voxels. "
            f"The limit is {MAX_SIDE_PX} a side and {MAX_VOXELS:,} in all."
        )


def as_volume(image: sitk.Image) -> sitk.Image:
    """A 2D image as a volume of one slice."""
    return sitk.JoinSeries(image) if image.GetDimension() == 2 else image


def corners_mm(image: sitk.Image) -> NDArray[np.float64]:
    indices = product(*((0, side - 1) for side in image.GetSize()))
    return np.array([image.TransformIndexToPhysicalPoint(index) for index in indices])


def has_same_grid(image: sitk.Image, other: sitk.Image) -> bool:
    return bool(image.IsSameImageGeometryAs(other, _SAME_PLACE_MM, _SAME_DIRECTION))


def is_square_and_axial(image: sitk.Image) -> bool:
    """Whether its slices are untilted, with square pixels in a square matrix."""
    view, cosines = AxialView(image), np.abs(image.GetDirection())
    is_upright = np.allclose(cosines, cosines.round(), rtol=0, atol=_SAME_DIRECTION)
    return is_upright and math.isclose(*view.pixel_mm, rel_tol=_SAME_SPACING) and len(set(view.voxels.shape[1:])) == 1


class AxialView:
    """`voxels` runs foot to head, front to back, and right to left. An oblique scan uses its nearest axes."""

    def __init__(self, image: sitk.Image) -> None:
        check_shape(image.GetSize(), image.GetNumberOfComponentsPerPixel())
        self.image = image  # it owns the memory behind `voxels`
        count = image.GetDimension()
        direction, spacing_mm = np.eye(3), np.ones(3)
        direction[:count, :count] = np.reshape(image.GetDirection(), (count, count))
        spacing_mm[:count] = image.GetSpacing()
        direction, spacing_mm = direction[::-1, ::-1], spacing_mm[::-1]  # numpy's order of axes
        self._axes = max(permutations(range(3)), key=lambda axes: np.abs(direction[range(3), axes]).sum())
        self._flips = tuple(np.flatnonzero(direction[range(3), self._axes] < 0))
        self.slice_mm, row_mm, column_mm = (float(spacing_mm[axis]) for axis in self._axes)
        self.pixel_mm = (row_mm, column_mm)
        self.voxels = self.axial(sitk.GetArrayViewFromImage(image))
        self._check_slices()

    def axial(self, stored: NDArray[Any]) -> NDArray[Any]:
        """An axial view of an array that is laid out as the image is."""
        return np.flip(stored.reshape(-1, *stored.shape[-2:]).transpose(self._axes), self._flips)

    def stored(self, axial: NDArray[Any]) -> NDArray[Any]:
        """The reverse of `axial`, also for some slices only."""
        return np.flip(axial, self._flips).transpose(np.argsort(self._axes))

    @cached_property
    def slice_ranges(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each axial slice's lowest and highest value."""
        return self.voxels.min((1, 2)), self.voxels.max((1, 2))

    @property
    def is_blank(self) -> NDArray[np.bool_]:
        """Slices of one value hold no scan. Exports fill them with 0 as well as with air, and 0 would be water."""
        return np.equal(*self.slice_ranges)

    def to_image(self, axial: NDArray[Any]) -> sitk.Image:
        """A whole axial volume on exactly the input's grid."""
        image = sitk.GetImageFromArray(self.stored(axial).reshape(self.image.GetSize()[::-1]))
        image.CopyInformation(self.image)
        return image

    @property
    def slice_axis(self) -> int:
        """The image's own axis (0 for i, 1 for j, 2 for k) along which axial slices are stacked."""
        return 2 - self._axes[0]

    def axial_numbers(self, indices: Sequence[int]) -> list[int]:
        """The slices of `voxels` that `stored` turns into those at these indices along `slice_axis`."""
        return [len(self.voxels) - 1 - index for index in reversed(indices)] if 0 in self._flips else list(indices)

    def position_mm(self, axial_index: Sequence[float]) -> tuple[float, ...]:
        """The LPS position of a place in `voxels`."""
        index = np.empty(3)
        index[list(self._axes)] = self._flipped(np.array(axial_index, float))
        return self.image.TransformContinuousIndexToPhysicalPoint(index[::-1][: self.image.GetDimension()].tolist())

    def grid(self, first: Sequence[float], shape: Sequence[int], steps: Sequence[int] = (1, 1, 1)) -> sitk.Image:
        """An empty image that is laid out as `voxels` is, from the axial index `first`. It may reach beyond them."""
        first_mm = self.position_mm(first)
        steps_mm = np.array([self.position_mm(first + step) for step in np.diag(steps)[::-1]]) - first_mm
        grid = sitk.Image([int(side) for side in shape[::-1]], sitk.sitkUInt8)
        grid.SetOrigin(first_mm)
        grid.SetSpacing(spacing_mm := np.linalg.norm(steps_mm, axis=1))
        grid.SetDirection((steps_mm.T / spacing_mm).ravel())
        return grid

    def axial_index(self, position_mm: Sequence[float]) -> NDArray[np.float64]:
        """The reverse of `position_mm`, for a volume."""
        index = np.array(self.image.TransformPhysicalPointToContinuousIndex(position_mm))[::-1]
        return self._flipped(index[list(self._axes)])

    def _flipped(self, index: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.where(np.isin(range(3), self._flips), np.array(self.voxels.shape) - 1 - index, index)

    def _check_slices(self) -> None:
        rows, columns = self.voxels.shape[1:]
        if min(rows, columns) < MIN_WIDTH_PX:
            raise InputError(
                f"Axial slices of this image are {columns} x {rows} pixels. Give a volume or an axial slice."
            )
        width_mm = max(rows * self.pixel_mm[0], columns * self.pixel_mm[1])
        if not MIN_WIDTH_PX <= width_mm <= MAX_WIDTH_MM:
            raise InputError(
                f"The image is {width_mm:g} mm wide, outside {MIN_WIDTH_PX} to {MAX_WIDTH_MM} mm. Check its spacing."
            )
