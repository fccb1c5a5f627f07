"""Completes a synthetic CT from the registered planning CT, for dose calculation."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask, box_around
from clearcone.registration.confinement import with_rigid_supports
from clearcone.registration.resampling import moved
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.findings import Finding
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_SEAM_MM, _CUT_PIXEL_MM = 6.0, 2.5
_SURVEYED_SLICES, _NARROWEST_CT_FIELD_MM = 12, 300.0
_MOST_GROWTH_MM, _BEYOND_ENDS_MM, _SURVEY_MM = 250.0, 30.0, 6.0


class Origin(IntEnum):
    NOTHING = 0  # neither scan shows it: air
    SYNTHETIC = 1
    BLENDED = 2
    PLANNING_CT = 3
    BADLY_SEEN = 4  # synthetic, as there is no CT here


@dataclass(frozen=True)
class Filled:
    image: sitk.Image
    origin: sitk.Image  # each voxel's `Origin`
    findings: list[Finding]


def fill(cbct: TranslatedCbct, sct: Stack, ct: RegisteredCt) -> Filled:
    """The CBCT's grid grows to hold the CT's body and couch."""
    image = as_volume(cbct.image(sct.hu))
    before, after = _growth(image, ct)
    view = AxialView(sitk.ConstantPad(image, before, after, AIR_HU))
    coverage = cbct.coverage
    seen, well_seen = (
        AxialView(sitk.ConstantPad(as_volume(cbct.view.to_image(mask.astype(np.uint8))), before, after)).voxels > 0
        for mask in (coverage.seen, coverage.well_seen)
    )
    across_mm = ndimage.distance_transform_edt(np.pad(well_seen.any(0), 1), view.pixel_mm)[1:-1, 1:-1]
    along_mm = ndimage.distance_transform_edt(np.pad(well_seen.any((1, 2)), 1), view.slice_mm)[1:-1, None, None]
    own_share = (np.minimum(across_mm.astype(np.float32), along_mm.astype(np.float32)) / _SEAM_MM).clip(max=1)
    planned = _planned(ct, view, own_share == 1)
    known = ~np.isnan(planned)
    own_share[~known] = 1
    hu = own_share * view.voxels + (1 - own_share) * np.nan_to_num(planned, copy=False)
    origin = np.select(
        [own_share == 0, own_share < 1, well_seen, seen | (view.voxels > AIR_HU)],
        [np.uint8(kind) for kind in (Origin.PLANNING_CT, Origin.BLENDED, Origin.SYNTHETIC, Origin.BADLY_SEEN)],
        np.uint8(Origin.NOTHING),
    )
    findings = _still_cut(view, hu, ~(known | well_seen))
    return Filled(view.to_image(np.rint(hu).astype(np.int16)), view.to_image(origin), findings)


def _planned(ct: RegisteredCt, view: AxialView, is_own: Mask) -> Hu:
    """The CT on the grown grid. It meets the sCT deformed, and further off lies rigidly, under any transform."""
    transform, rigid, original = ct.registration.transform, ct.registration.rigid, _within_its_field(ct.original)
    if transform.IsLinear():
        return AxialView(moved(original, view.image, transform)).voxels.copy()
    own = view.to_image(is_own.astype(np.uint8))
    own = own[box_around(sitk.GetArrayViewFromImage(own) > 0)[::-1]] if is_own.any() else own
    bent, still = (
        AxialView(moved(original, view.image, one))
        for one in (with_rigid_supports(transform, rigid, own, original), rigid)
    )
    return np.where(np.isnan(bent.voxels), still.voxels, bent.voxels)  # a deformation past the CT's end leaves no hole


def _within_its_field(ct: sitk.Image) -> sitk.Image:
    """A planning CT's field can cut a wide patient too. What lies beyond it is then unknown, and not air."""
    view = AxialView(ct)
    stride = max(len(view.voxels) // _SURVEYED_SLICES, 1)
    coverage = Coverage.of(
        Stack(np.nan_to_num(view.voxels[::stride], nan=AIR_HU), view.pixel_mm, view.slice_mm * stride)
    )
    if not coverage.cut_share or coverage.field.any(0).sum() * view.pixel_mm[1] < _NARROWEST_CT_FIELD_MM:
        return ct
    return view.to_image(np.where(coverage.field, view.voxels, np.float32(np.nan)))


def _still_cut(view: AxialView, hu: Hu, is_missing: Mask) -> list[Finding]:
    """The slices in which the body reaches a place that neither scan shows well."""
    step = max(int(_CUT_PIXEL_MM / max(view.pixel_mm)), 1)
    body = body_mask(hu[:, ::step, ::step], (view.pixel_mm[0] * step, view.pixel_mm[1] * step))
    beside = ndimage.maximum_filter(is_missing[:, ::step, ::step], 5, mode="constant", cval=True, axes=(1, 2))
    runs = ndimage.find_objects(ndimage.label((body & beside).any((1, 2)))[0])
    if not runs:
        return []
    middle = np.array(hu.shape[1:]) / 2
    places = " and ".join(
        "from z = {:.0f} to {:.0f} mm".format(
            *(view.position_mm([end, *middle])[2] for end in (run.start, run.stop - 1))
        )
        for (run,) in runs
    )
    count = sum(run.stop - run.start for (run,) in runs)
    text = f"Slices that stay cut or partly exposed after filling: {count}, {places}. The planning CT lacks them."
    return [Finding("cut", f"{text} Do not calculate dose through them.")]


def _growth(image: sitk.Image, ct: RegisteredCt) -> tuple[list[int], list[int]]:
    """Voxels to add before and after, along each of the image's axes, found on a coarse survey of the CT."""
    spacing_mm, size = np.array(image.GetSpacing()), np.array(image.GetSize())
    most_mm = np.where(np.arange(3) == AxialView(image).slice_axis, _BEYOND_ENDS_MM, _MOST_GROWTH_MM)
    survey = sitk.Image(np.ceil((size * spacing_mm + 2 * most_mm) / _SURVEY_MM).astype(int).tolist(), sitk.sitkUInt8)
    survey.SetOrigin(image.TransformContinuousIndexToPhysicalPoint((-most_mm / spacing_mm).tolist()))
    survey.SetDirection(image.GetDirection())
    survey.SetSpacing([_SURVEY_MM] * 3)
    matter = sitk.GetArrayFromImage(sitk.Resample(ct.original, survey, ct.registration.rigid, defaultPixelValue=AIR_HU))
    sides = np.array([(side.start, side.stop) for side in box_around(matter > TISSUE_FROM_HU, 1)[::-1]])
    first, last = ((sides * _SURVEY_MM - most_mm[:, None]) / spacing_mm[:, None]).T
    return np.ceil(-first).clip(min=0).astype(int).tolist(), np.ceil(last - size).clip(min=0).astype(int).tolist()
