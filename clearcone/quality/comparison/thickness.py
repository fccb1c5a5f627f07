"""Water-equivalent thickness along beams to a point."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.density_table import DensityTable
from clearcone.records.masks import Mask
from clearcone.synthesis.stack import Stack

GANTRY_DEGREES = np.arange(0, 360, 5)
_BEAM_REACH_MM = 10.0  # toward head and foot
_STEP_MM = 0.5


def thickness_mm(stack: Stack, region: Mask, target: NDArray[np.float64], table: DensityTable) -> NDArray[np.float64]:
    """For each slice near `target` (an axial index) and each gantry angle, from outside to the target.

    Only the path through `region` counts. Angle 0 comes from the front, and 90 from the patient's left.
    """
    reach = int(_BEAM_REACH_MM / stack.slice_mm)
    numbers = [number for number in round(target[0]) + np.arange(-reach, reach + 1) if 0 <= number < len(region)]
    length_mm = np.hypot(*np.multiply(region.shape[1:], stack.pixel_mm))
    along_mm, angle = np.arange(_STEP_MM / 2, length_mm, _STEP_MM), np.radians(GANTRY_DEGREES)[:, None]
    rays = [
        target[1] - along_mm * np.cos(angle) / stack.pixel_mm[0],
        target[2] + along_mm * np.sin(angle) / stack.pixel_mm[1],
    ]
    densities = (table(stack.hu[number]) * region[number] for number in numbers if region[number].any())
    return np.array([ndimage.map_coordinates(density, rays, order=1).sum(1) * _STEP_MM for density in densities])
