"""One fraction's patient in the plan's frame, on the planning CT's grid, as they lay under the beams."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.course.baseline import Baseline
from clearcone.course.deformation import Deformation
from clearcone.errors import Code, InputError
from clearcone.progress import Progress, part_of
from clearcone.records.course import Placement
from clearcone.records.geometry import MIN_WIDTH_PX, as_volume, corners_mm
from clearcone.records.masks import box_around
from clearcone.records.registration import Method, Registration
from clearcone.registration.confinement import fade_length_mm
from clearcone.registration.resampling import mapped, moved, on_grid_of
from clearcone.settings import Settings
from clearcone.synthesis.anchor import Anchor, anchored
from clearcone.synthesis.fill import Origin, fill
from clearcone.synthesis.findings import Finding, value_findings
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.translated_cbct import TranslatedCbct


@dataclass(frozen=True, eq=False)
class Today:
    sct: sitk.Image  # anchored, and filled from the planning CT
    deformed_ct: sitk.Image
    seen: sitk.Image  # 1 where `sct` is the CBCT's
    deformation: Deformation
    placement: Placement
    bones: sitk.Transform  # rigid, from where they are today to where they were planned
    registration: Registration
    derivation: str
    findings: list[Finding]
    doubts: list[str]

    @classmethod
    def of(
        cls,
        baseline: Baseline,
        cbct: TranslatedCbct,
        settings: Settings,
        placement: Placement,
        progress: Progress,
        *,
        is_anchored: bool = True,
    ) -> Self:
        ct, doubts = _registered(cbct, baseline.ct, part_of(progress, 0, 0.5))
        sct = cbct.sct(settings, part_of(progress, 0.5, 0.8))
        findings = [
            *(Finding("values", note) for note in cbct.translation.scan.scale.notes),
            *value_findings(cbct, sct),
        ]
        sct, anchor_findings = anchored(sct, Anchor.to(ct, sct, cbct.coverage.well_seen)) if is_anchored else (sct, [])
        placement = replace(placement, transform=placement.transform or ct.registration.rigid)
        assert placement.transform
        to_cbct = placement.transform.GetInverse()
        # The work is done in the CBCT's frame, on the planning CT's grid as the placement lays it there.
        grid = _laid(baseline.ct, to_cbct)
        box = _reached_box(grid, cbct, ct)
        filled = fill(cbct, sct, ct, grid[box[::-1]])
        progress(0.95)
        planned_hu = sitk.GetArrayViewFromImage(baseline.hu)
        # What neither scan shows is taken to be as planned. Air there would read as lost tissue.
        deformed_hu = _or_else(moved(baseline.ct, grid, ct.registration.rigid), planned_hu.copy())
        _or_else(filled.ct, deformed_hu[box])
        origin = sitk.GetArrayViewFromImage(filled.origin)
        sct_hu, seen = deformed_hu.copy(), np.zeros(planned_hu.shape, np.uint8)
        seen[box] = (origin == Origin.SYNTHETIC) | (origin == Origin.BLENDED)
        np.copyto(sct_hu[box], sitk.GetArrayViewFromImage(filled.image), where=seen[box] > 0)
        return cls(
            on_grid_of(baseline.ct, sct_hu),
            on_grid_of(baseline.ct, deformed_hu),
            on_grid_of(baseline.ct, seen),
            Deformation(sitk.CompositeTransform([filled.transform, to_cbct]), baseline.room.planned.body),
            placement,
            sitk.CompositeTransform([ct.registration.rigid, to_cbct]),
            ct.registration,
            cbct.translation.derivation(settings).description,
            [*(_placed(one, placement.transform) for one in findings), *anchor_findings, *filled.seam_findings],
            doubts,
        )


def _registered(cbct: TranslatedCbct, ct: sitk.Image, progress: Progress) -> tuple[RegisteredCt, list[str]]:
    try:
        return cbct.registered(ct, Method.DEFORMABLE, progress), []
    except InputError as error:
        if error.code is not Code.REGISTRATION_FOLDED:
            raise
    doubt = "The deformation folded, so the structures and the second opinion are only aligned rigidly."
    return cbct.registered(ct, Method.RIGID, progress), [doubt]


def _or_else(ct: sitk.Image, hu: NDArray[np.int16]) -> NDArray[np.int16]:
    """Lays a CT over `hu`, in place, wherever it is not NaN."""
    for section, values in zip(hu, sitk.GetArrayViewFromImage(ct), strict=True):
        np.copyto(section, np.rint(values), "unsafe", where=~np.isnan(values))
    return hu


def _placed(finding: Finding, to_plan: sitk.Transform) -> Finding:
    return replace(finding, position_mm=finding.position_mm and to_plan.TransformPoint(finding.position_mm))


def _laid(image: sitk.Image, rigid: sitk.Transform) -> sitk.Image:
    """An empty grid like the image's, moved as a whole."""
    origin_mm, axes = np.array(image.GetOrigin()), np.reshape(image.GetDirection(), (3, 3)).T
    start_mm, *ends_mm = mapped(rigid, np.array([origin_mm, *(origin_mm + axes)]))
    grid = sitk.Image(image.GetSize(), sitk.sitkUInt8)
    grid.SetOrigin(start_mm)
    grid.SetSpacing(image.GetSpacing())
    grid.SetDirection(np.transpose(ends_mm - start_mm).ravel())
    return grid


def _reached_box(grid: sitk.Image, cbct: TranslatedCbct, ct: RegisteredCt) -> tuple[slice, ...]:
    """The grid's voxels that the CBCT or its deformation can change."""
    seen = as_volume(cbct.view.to_image(cbct.coverage.well_seen.astype(np.uint8)))
    seen = seen[box_around(sitk.GetArrayViewFromImage(seen) > 0)[::-1]]
    indices = np.array([grid.TransformPhysicalPointToIndex(corner) for corner in corners_mm(seen).tolist()])
    reach = np.ceil(
        fade_length_mm(ct.registration.transform, ct.registration.rigid, seen) / np.array(grid.GetSpacing())
    )
    first, last = (indices.min(0) - reach).clip(min=0), np.minimum(indices.max(0) + reach + 1, grid.GetSize())
    if (last - first < np.minimum(MIN_WIDTH_PX, grid.GetSize())).any():
        raise InputError("As the export places it, the CBCT lies outside the planning CT.", advice="Try --match-bones.")
    return tuple(map(slice, first.astype(int).tolist(), last.astype(int).tolist()))[::-1]
