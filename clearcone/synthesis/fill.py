"""Completes a synthetic CT from the registered planning CT, for dose calculation."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask, box_around, grown
from clearcone.registration.confinement import largest_edge_shift_mm, with_rigid_supports
from clearcone.registration.resampling import moved
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.findings import Finding
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.threads import beside
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_SEAM_MM, _CUT_PIXEL_MM, _NOTABLE_SHIFT_MM = 6.0, 2.5, 15.0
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
    ct: sitk.Image  # as it met the sCT, on the same grid, with NaN where there is none
    transform: sitk.Transform  # that brought it there
    seam_findings: list[Finding]
    is_missing: Mask  # axial: where neither scan shows the patient well

    @property
    def findings(self) -> list[Finding]:
        still_cut = _still_cut(AxialView(self.image), self.is_missing)
        return [*still_cut, *self.seam_findings, *_own_part(AxialView(self.origin))]


def fill(cbct: TranslatedCbct, sct: Stack, ct: RegisteredCt, grid: sitk.Image | None = None) -> Filled:
    """On a `grid` in the CBCT's frame. By default that is the CBCT's own, grown to hold the CT's body and couch."""
    image, coverage = as_volume(cbct.image(sct.hu)), cbct.coverage
    growth = _growth(image, ct) if grid is None else None
    grid = sitk.ConstantPad(image, *growth) if growth else grid

    def on_grid(voxels: NDArray[Any], how: int, outside: float = 0) -> NDArray[Any]:
        source = as_volume(cbct.view.to_image(voxels))
        if growth:  # the voxels stay where they are
            return AxialView(sitk.ConstantPad(source, *growth, outside)).voxels.copy()
        return AxialView(sitk.Resample(source, grid, sitk.Transform(), how, outside)).voxels.copy()

    view, share = AxialView(grid), _own_share(cbct)
    unblended = as_volume(cbct.view.to_image((share == 1).astype(np.uint8)))
    if (share == 1).any():
        unblended = unblended[box_around(sitk.GetArrayViewFromImage(unblended) > 0)[::-1]]
    planning = beside(_planned, ct, grid, unblended)
    hu, own_share = on_grid(sct.hu, sitk.sitkLinear, AIR_HU), on_grid(share, sitk.sitkLinear)
    del share
    own_share.round(4, out=own_share)
    quality = on_grid(coverage.seen.astype(np.uint8) + coverage.well_seen, sitk.sitkNearestNeighbor)
    planned, transform = planning.result()
    known = ~np.isnan(planned)
    own_share[~known] = 1
    # Slice by slice, as whole volumes would triple the memory.
    for section, shares, planned_hu in zip(hu, own_share, planned, strict=True):
        np.rint(shares * section + (1 - shares) * np.nan_to_num(planned_hu), out=section)
    origin = np.select(
        [own_share == 0, own_share < 1, quality == 2, (quality == 1) | (hu > AIR_HU)],
        [np.uint8(kind) for kind in (Origin.PLANNING_CT, Origin.BLENDED, Origin.SYNTHETIC, Origin.BADLY_SEEN)],
        np.uint8(Origin.NOTHING),
    )
    image, origins, ct_image = map(view.to_image, (hu.astype(np.int16), origin, planned))
    return Filled(image, origins, ct_image, transform, _moved_at_seam(ct, unblended), ~(known | (quality == 2)))


def _own_share(cbct: TranslatedCbct) -> NDArray[np.float32]:
    """It rises from 0 to 1 over the seam, just inside what was seen well."""
    well_seen, view = cbct.coverage.well_seen, cbct.view
    across_mm = ndimage.distance_transform_edt(np.pad(well_seen.any(0), 1), view.pixel_mm)[1:-1, 1:-1]
    along_mm = ndimage.distance_transform_edt(np.pad(well_seen.any((1, 2)), 1), view.slice_mm)[1:-1, None, None]
    return np.minimum(*((mm / _SEAM_MM).clip(max=1).astype(np.float32) for mm in (across_mm, along_mm)))


def _planned(ct: RegisteredCt, grid: sitk.Image, own: sitk.Image) -> tuple[Hu, sitk.Transform]:
    """The CT on the grid. It meets the sCT deformed, and further off lies rigidly, under any transform."""
    transform, rigid, original = ct.registration.transform, ct.registration.rigid, _within_its_field(ct.original)
    if not transform.IsLinear():
        transform = with_rigid_supports(transform, rigid, own, original)
    return AxialView(moved(original, grid, transform, without_holes=True)).voxels.copy(), transform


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


def _moved_at_seam(ct: RegisteredCt, own: sitk.Image) -> list[Finding]:
    if (shift_mm := largest_edge_shift_mm(ct.registration.transform, ct.registration.rigid, own)) < _NOTABLE_SHIFT_MM:
        return []
    text = f"Where the CBCT ends, organs lie up to {shift_mm:.0f} mm from their planned places."
    return [Finding("seam", f"{text} How that goes on in the filled part is a guess.")]


def _own_part(origin: AxialView) -> list[Finding]:
    """A planning system gets no map of origins, so the notes must say it."""
    own = np.flatnonzero((origin.voxels == Origin.SYNTHETIC).any((1, 2)))
    if not len(own):
        return []
    where = f"The day's anatomy lies only within the CBCT's field of view, {_span(origin, own[0], own[-1])}."
    rest = "The rest has the planning day's outline, organs and contrast agent, so HU can step where the two meet."
    return [Finding("filled", f"{where} {rest}")]


def _span(view: AxialView, first: int, last: int) -> str:
    middle = np.array(view.voxels.shape[1:]) / 2
    return "from z = {:.0f} to {:.0f} mm".format(*(view.position_mm([end, *middle])[2] for end in (first, last)))


def _still_cut(view: AxialView, is_missing: Mask) -> list[Finding]:
    """The slices in which the body reaches a place that neither scan shows well."""
    hu, step = view.voxels, max(int(_CUT_PIXEL_MM / max(view.pixel_mm)), 1)
    body = body_mask(hu[:, ::step, ::step], (view.pixel_mm[0] * step, view.pixel_mm[1] * step))
    near = grown(np.pad(is_missing[:, ::step, ::step], ((0, 0), (1, 1), (1, 1)), constant_values=True), (5, 5))
    is_faint = is_missing.all((1, 2)) & (hu.max((1, 2)) > TISSUE_FROM_HU)  # too dim to show a body
    runs = ndimage.find_objects(ndimage.label((body & near[:, 1:-1, 1:-1]).any((1, 2)) | is_faint)[0])
    if not runs:
        return []
    places = " and ".join(_span(view, run.start, run.stop - 1) for (run,) in runs)
    count = sum(run.stop - run.start for (run,) in runs)
    text = f"Slices that stay cut or partly exposed after filling: {count}, {places}. The planning CT lacks them."
    return [Finding("cut", f"{text} Do not calculate dose through them.")]


def _growth(image: sitk.Image, ct: RegisteredCt) -> tuple[list[int], list[int]]:
    """Voxels to add before and after, along each of the image's axes, found on a coarse survey of the CT."""
    spacing_mm, size = np.array(image.GetSpacing()), np.array(image.GetSize())
    in_plane = np.arange(3) != AxialView(image).slice_axis
    most_mm = np.where(in_plane, _MOST_GROWTH_MM, _BEYOND_ENDS_MM)
    survey = sitk.Image(np.ceil((size * spacing_mm + 2 * most_mm) / _SURVEY_MM).astype(int).tolist(), sitk.sitkUInt8)
    survey.SetOrigin(image.TransformContinuousIndexToPhysicalPoint((-most_mm / spacing_mm).tolist()))
    survey.SetDirection(image.GetDirection())
    survey.SetSpacing([_SURVEY_MM] * 3)
    matter = sitk.GetArrayFromImage(sitk.Resample(ct.original, survey, ct.registration.rigid, defaultPixelValue=AIR_HU))
    sides = np.array([(side.start, side.stop) for side in box_around(matter > TISSUE_FROM_HU, 1)[::-1]])
    first, last = ((sides * _SURVEY_MM - most_mm[:, None]) / spacing_mm[:, None]).T
    before, after = (np.ceil(voxels).clip(min=0).astype(int) for voxels in (-first, last - size))
    if size[in_plane][0] == size[in_plane][1]:  # a square matrix stays square, which planning systems can demand
        after[in_plane] += (before + after)[in_plane].max() - (before + after)[in_plane]
    return before.tolist(), after.tolist()
