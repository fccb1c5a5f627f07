"""Completes a synthetic CT from the registered planning CT, for dose calculation."""

from enum import IntEnum

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import box_around
from clearcone.registration.resampling import moved
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_SEAM_MM = 6.0
_MOST_GROWTH_MM, _BEYOND_ENDS_MM, _SURVEY_MM = 250.0, 30.0, 6.0


class Origin(IntEnum):
    NOTHING = 0  # neither scan shows it: air
    SYNTHETIC = 1
    BLENDED = 2
    PLANNING_CT = 3
    BADLY_SEEN = 4  # synthetic, as there is no CT here


def fill(cbct: TranslatedCbct, sct: Stack, ct: RegisteredCt) -> tuple[sitk.Image, sitk.Image]:
    """The filled volume, and the `Origin` of each voxel. The CBCT's grid grows to hold the CT's body and couch."""
    image = as_volume(cbct.image(sct.hu))
    before, after = _growth(image, ct)
    view = AxialView(sitk.ConstantPad(image, before, after, AIR_HU))
    coverage = cbct.coverage
    seen, well_seen = (
        AxialView(sitk.ConstantPad(as_volume(cbct.view.to_image(mask.astype(np.uint8))), before, after)).voxels > 0
        for mask in (coverage.seen, coverage.well_seen)
    )
    planned = AxialView(moved(ct.original, view.image, ct.registration.transform)).voxels.copy()
    known = ~np.isnan(planned)
    across_mm = ndimage.distance_transform_edt(np.pad(well_seen.any(0), 1), view.pixel_mm)[1:-1, 1:-1]
    along_mm = ndimage.distance_transform_edt(np.pad(well_seen.any((1, 2)), 1), view.slice_mm)[1:-1, None, None]
    own_share = (np.minimum(across_mm.astype(np.float32), along_mm.astype(np.float32)) / _SEAM_MM).clip(max=1)
    own_share[~known] = 1
    hu = own_share * view.voxels + (1 - own_share) * np.nan_to_num(planned, copy=False)
    origin = np.select(
        [own_share == 0, own_share < 1, well_seen, seen | (view.voxels > AIR_HU)],
        [np.uint8(kind) for kind in (Origin.PLANNING_CT, Origin.BLENDED, Origin.SYNTHETIC, Origin.BADLY_SEEN)],
        np.uint8(Origin.NOTHING),
    )
    return view.to_image(np.rint(hu).astype(np.int16)), view.to_image(origin)


def _growth(image: sitk.Image, ct: RegisteredCt) -> tuple[list[int], list[int]]:
    """Voxels to add before and after, along each of the image's axes, found on a coarse survey of the CT."""
    spacing_mm, size = np.array(image.GetSpacing()), np.array(image.GetSize())
    most_mm = np.where(np.arange(3) == AxialView(image).slice_axis, _BEYOND_ENDS_MM, _MOST_GROWTH_MM)
    survey = sitk.Image(np.ceil((size * spacing_mm + 2 * most_mm) / _SURVEY_MM).astype(int).tolist(), sitk.sitkUInt8)
    survey.SetOrigin(image.TransformContinuousIndexToPhysicalPoint((-most_mm / spacing_mm).tolist()))
    survey.SetDirection(image.GetDirection())
    survey.SetSpacing([_SURVEY_MM] * 3)
    matter = sitk.GetArrayFromImage(
        sitk.Resample(ct.original, survey, ct.registration.transform, defaultPixelValue=AIR_HU)
    )
    sides = np.array([(side.start, side.stop) for side in box_around(matter > TISSUE_FROM_HU, 1)[::-1]])
    first, last = ((sides * _SURVEY_MM - most_mm[:, None]) / spacing_mm[:, None]).T
    return np.ceil(-first).clip(min=0).astype(int).tolist(), np.ceil(last - size).clip(min=0).astype(int).tolist()
