"""Where voxels lie. Slicer counts in RAS; the server, ITK and DICOM in LPS."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.float64]

SWAP_LPS_RAS: Matrix = np.diag([-1.0, -1.0, 1.0, 1.0])
_SAME_PLACE_MM = 0.01  # NIfTI stores geometry in single precision
_RIGHT_ANGLE_COSINE = 1e-4


def transformed(matrix: Matrix, points: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


@dataclass(frozen=True, eq=False)
class Grid:
    """A volume's grid in its own frame, before any parent transform."""

    shape: tuple[int, ...]  # (k, j, i), as numpy has it
    ijk_to_ras: Matrix

    @classmethod
    def of_image(cls, image: sitk.Image) -> Grid:
        ijk_to_lps = np.eye(4)
        ijk_to_lps[:3, :3] = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
        ijk_to_lps[:3, 3] = image.GetOrigin()
        return cls(image.GetSize()[::-1], SWAP_LPS_RAS @ ijk_to_lps)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Grid)
            and self.shape == other.shape
            and (np.array_equal(self.ijk_to_ras, other.ijk_to_ras) or self._lies_on(other))  # a redraw asks often
        )

    @property
    def ijk_to_lps(self) -> Matrix:
        return SWAP_LPS_RAS @ self.ijk_to_ras

    @property
    def spacing_mm(self) -> NDArray[np.float64]:
        return np.linalg.norm(self.ijk_to_ras[:3, :3], axis=0)

    @property
    def lps_directions(self) -> Matrix:
        return self.ijk_to_lps[:3, :3] / self.spacing_mm

    @property
    def corners_mm(self) -> NDArray[np.float64]:
        return transformed(self.ijk_to_ras, np.array(list(np.ndindex(2, 2, 2))) * self.shape[::-1] - 0.5)

    @property
    def is_left_handed(self) -> bool:
        return bool(np.linalg.det(self.ijk_to_ras) < 0)

    @property
    def is_sheared(self) -> bool:
        return not np.allclose(self.lps_directions.T @ self.lps_directions, np.eye(3), atol=_RIGHT_ANGLE_COSINE)

    @cached_property
    def slice_axis(self) -> int:
        """The axis (0 for i, 1 for j, 2 for k) along which axial slices are stacked, chosen as the server does."""
        cosines = np.abs(self.lps_directions)[::-1, ::-1]
        return 2 - max(permutations(range(3)), key=lambda axes: cosines[range(3), axes].sum())[0]

    @property
    def slice_count(self) -> int:
        return self.shape[2 - self.slice_axis]

    def corners_around(self, mask: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Of the box that holds a mask's voxels, or all voxels if it has none."""
        spans = [np.flatnonzero(mask.any(others)) for others in ((0, 1), (0, 2), (1, 2))]
        if not spans[0].size:
            return self.corners_mm
        return transformed(self.ijk_to_ras, list(product(*((span[0] - 0.5, span[-1] + 0.5) for span in spans))))

    def by_slice(self, voxels: NDArray[Any]) -> NDArray[Any]:
        """A view of (k, j, i) voxels whose first axis counts axial slices."""
        return np.moveaxis(voxels, 2 - self.slice_axis, 0)

    def take_slice(self, voxels: NDArray[Any], index: int) -> NDArray[Any]:
        """The voxels that belong on `of_slice(index)`."""
        return np.take(voxels, [index], 2 - self.slice_axis)

    def of_slice(self, index: int) -> Grid:
        shape, shift = list(self.shape), np.eye(4)
        shape[2 - self.slice_axis], shift[self.slice_axis, 3] = 1, index
        return Grid(tuple(shape), self.ijk_to_ras @ shift)

    def moved(self, matrix: Matrix) -> Grid:
        return Grid(self.shape, matrix @ self.ijk_to_ras)

    def ijk_at(self, ras_mm: ArrayLike) -> NDArray[np.float64]:
        return transformed(np.linalg.inv(self.ijk_to_ras), ras_mm)

    def _lies_on(self, other: Grid) -> bool:
        return np.allclose(self.corners_mm, other.corners_mm, rtol=0, atol=_SAME_PLACE_MM)
