"""The CBCT as a registration sees it: the body and the air around its skin, as far as they were seen well."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.errors import Code, InputError
from clearcone.records.body import body_mask
from clearcone.records.geometry import corners_mm
from clearcone.records.masks import Mask, box_around, grown
from clearcone.registration.resampling import averaged, coarsened, on_grid_of
from clearcone.units import AIR_HU, TISSUE_FROM_HU

VOXEL_MM = 2.0
THIN_SLAB_MM = 30.0  # too short to show a deformation toward the head or foot
WINDOW_HU, TISSUE_WINDOW_HU = (AIR_HU, 1500), (-300, 500)
_AROUND_BODY_MM, _REACH_MM = 12.0, 30.0


@dataclass(frozen=True)
class Target:
    """On an upright grid of `VOXEL_MM`."""

    image: sitk.Image
    seen: Mask
    body: Mask  # where it was seen
    mask: Mask  # what is matched. The couch is not: the treatment room has another

    @classmethod
    def of(cls, sct: sitk.Image, well_seen: sitk.Image) -> Self:
        matter = (sitk.GetArrayViewFromImage(well_seen) > 0) & (sitk.GetArrayViewFromImage(sct) > TISSUE_FROM_HU)
        if not matter.any():
            raise _no_body()
        box = box_around(matter, math.ceil(_AROUND_BODY_MM / min(sct.GetSpacing())))[::-1]
        image = sitk.Clamp(coarsened(sct[box], VOXEL_MM, AIR_HU), sitk.sitkFloat32, *WINDOW_HU)
        hu, seen = (
            sitk.GetArrayViewFromImage(image),
            sitk.GetArrayFromImage(coarsened(well_seen[box], VOXEL_MM, 0)) > 0.99,
        )
        body = body_mask(hu, (VOXEL_MM, VOXEL_MM))
        if not (body & seen).any():
            raise _no_body()
        hull = _between(body, 1) | _between(body, 2)  # with a lung that the field cuts open
        supports = (hu > TISSUE_FROM_HU) & ~_grown(hull, VOXEL_MM)
        return cls(
            image, seen, body & seen, seen & (hull | (_grown(hull, _AROUND_BODY_MM) & ~_grown(supports, VOXEL_MM)))
        )

    @property
    def hu(self) -> NDArray[np.float32]:
        return sitk.GetArrayViewFromImage(self.image)

    @property
    def centre_mm(self) -> NDArray[np.float64]:
        return corners_mm(self.image).mean(0)

    def as_image(self, mask: Mask) -> sitk.Image:
        return on_grid_of(self.image, mask.astype(np.uint8))

    def surroundings(self, ct: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
        """The CT as it lies under `rigid`, on this grid with a margin. It is NaN where there is none."""
        margin = [round(_REACH_MM / VOXEL_MM)] * 3
        grid = sitk.ConstantPad(self.as_image(self.mask), margin, margin)
        return sitk.Resample(averaged(ct, VOXEL_MM), grid, rigid, defaultPixelValue=np.nan)

    def body_points_mm(self, count: int = 1000) -> NDArray[np.float64]:
        places = np.random.default_rng(0).choice(np.flatnonzero(self.body), count)
        return np.stack(np.unravel_index(places, self.body.shape)[::-1], 1) * VOXEL_MM + self.image.GetOrigin()


def length_mm(mask: Mask, slice_mm: float) -> float:
    return float(mask.any((1, 2)).sum() * slice_mm)


def _no_body() -> InputError:
    return InputError("The CBCT shows no body to register to.", Code.REGISTRATION_FAILED)


def _between(mask: Mask, axis: int) -> Mask:
    return np.logical_or.accumulate(mask, axis) & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)


def _grown(mask: Mask, by_mm: float) -> Mask:
    return grown(mask, [2 * round(by_mm / VOXEL_MM) + 1] * 3)
