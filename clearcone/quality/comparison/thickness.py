"""Water-equivalent thickness along beams to a point."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.density_table import DensityTable
from clearcone.records.geometry import AxialView
from clearcone.records.masks import Mask
from clearcone.registration.resampling import moved
from clearcone.synthesis.stack import Stack
from clearcone.units import AIR_HU

GANTRY_DEGREES = np.arange(0, 360, 5)
USUAL_POSITION = "HFS"
_UP_DEGREES = {"S": 0, "DR": 90, "P": 180, "DL": 270}  # the side that faces the ceiling, from the front toward the left
_BEAM_REACH_MM = 10.0  # toward head and foot
_LONGEST_PATH_MM, _STEP_MM = 450.0, 0.5


def beam_position(*stated: str) -> str:
    """The first of some DICOM patient positions that lies along the gantry's axis."""
    return next((one for one in stated if one[:2] in ("HF", "FF") and one[2:] in _UP_DEGREES), USUAL_POSITION)


class Beams:
    """At each gantry angle, in the slices near `target` (an axial index) that hold some of `region`.

    The slices are widened, as a beam also crosses what lies beyond the CBCT's grid.
    """

    def __init__(
        self, view: AxialView, region: Mask, target: NDArray[np.float64], position: str, table: DensityTable
    ) -> None:
        self._view, self._table, self.position = view, table, position
        reach, middle = int(_BEAM_REACH_MM / view.slice_mm), round(target[0])
        self._slab = slice(max(middle - reach, 0), min(middle + reach + 1, len(region)))
        self._used = region[self._slab].any((1, 2))
        path_px = _LONGEST_PATH_MM / np.array(view.pixel_mm)
        before, after = (
            np.ceil(path_px - px).clip(min=0).astype(int) for px in (target[1:], region.shape[1:] - target[1:])
        )
        self._margins = [(0, 0), *zip(before, after, strict=True)]
        sense = 1 if position.startswith("HF") else -1
        angles = np.radians(_UP_DEGREES[position[2:]] + sense * GANTRY_DEGREES)[:, None]
        along_mm = np.arange(_STEP_MM / 2, _LONGEST_PATH_MM, _STEP_MM)
        self._rays = [
            target[1] + before[0] - along_mm * np.cos(angles) / view.pixel_mm[0],
            target[2] + before[1] + along_mm * np.sin(angles) / view.pixel_mm[1],
        ]

    def mask(self, mask: Mask) -> Mask:
        """A mask on the CBCT's grid, in these slices."""
        return np.pad(mask[self._slab], self._margins)

    def scan(self, stack: Stack) -> Stack:
        hu = np.pad(stack.hu[self._slab], self._margins, constant_values=AIR_HU)
        return Stack(hu, stack.pixel_mm, stack.slice_mm)

    def ct(self, ct: sitk.Image, transform: sitk.Transform) -> tuple[Stack, Mask]:
        """A CT from `in_hu` in these slices, and where it is known."""
        view = self._view
        size = np.add([len(self._used), *view.voxels.shape[1:]], np.sum(self._margins, 1))
        corner = np.array([self._slab.start, 0, 0]) - np.array(self._margins)[:, 0]
        hu = sitk.GetArrayFromImage(moved(ct, view.grid(corner.tolist(), size.tolist()), transform))
        return Stack(np.rint(np.nan_to_num(hu, nan=AIR_HU)), view.pixel_mm, view.slice_mm), ~np.isnan(hu)

    def thickness_mm(self, stack: Stack, counted: Mask) -> NDArray[np.float64]:
        """For each slice and gantry angle, through what is `counted`."""
        hu, share = (
            np.array([ndimage.map_coordinates(one, self._rays, order=0) for one in part[self._used]])
            for part in (stack.hu, counted)
        )
        return (self._table(hu) * share).sum(2) * _STEP_MM
