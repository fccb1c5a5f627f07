"""A fraction for the planning system. All lies in the plan's frame, so the plan can be calculated on it as it is."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from clearcone.course.fraction import FractionReview
from clearcone.course.summed import SummedDose
from clearcone.formats.dicom.dose_writing import write_dose
from clearcone.formats.dicom.export_folder import REVIEW_MARK
from clearcone.formats.dicom.identity import restated
from clearcone.formats.dicom.objects import Images
from clearcone.formats.dicom.spatial_registration_writing import write_spatial_registration
from clearcone.formats.dicom.structure_set_writing import write_structure_set
from clearcone.formats.dicom.writing import write_series
from clearcone.records.contours import Outline, Roi
from clearcone.records.course import Course, Fraction, PlacedBy
from clearcone.records.dose import Dose
from clearcone.records.header import Header, Kind
from clearcone.records.pairing import PatientMatch
from clearcone.records.rasterising import in_slices_of, outlines_of
from clearcone.records.scan import Derivation, Scan
from clearcone.registration.resampling import on_square_axial_grid
from clearcone.synthesis.anchor import NOT_ANCHORED

_SPECK_MM2 = 60.0  # the couch leaves such islands and holes where the patient touches it
_OF_THE_FRAME = ("FrameOfReferenceUID", "PositionReferenceIndicator", "PatientPosition", "KVP")
_LABEL_BY_PLACEMENT = {
    PlacedBy.REGISTRATION_OBJECT: "AS_TREATED",
    PlacedBy.FRAME_OF_REFERENCE: "SAME_FRAME",
    PlacedBy.RIGID_MATCH: "BONE_MATCH",
}


def write_dicom(review: FractionReview, fraction: Fraction, folder: Path) -> None:
    today, course, site = review.today, review.baseline.course, review.baseline.site
    header = restated(_in_plan_frame(fraction, course.planning_ct.header), site.equipment.attributes)
    is_anchored = NOT_ANCHORED not in today.findings
    steps = "Anchored to the planning CT, filled from it," if is_anchored else "Filled from the planning CT"
    how = f"{today.derivation}. {steps} and placed by {today.placement.by.phrase}."
    image = on_square_axial_grid(today.sct) if site.export.square_grid else today.sct
    series = write_series(Scan(image, header, Derivation(how, is_filled=True)), folder)
    acquired = fraction.header.acquired
    when = f"{acquired:%Y-%m-%d %H:%M}" if acquired else f"series {header.series_number}"
    description = f"{REVIEW_MARK} {when}"
    if review.shapes:
        rois = [_outlined(roi, shares, review, series.grid) for roi, shares in review.shapes.items()]
        write_structure_set(rois, series, folder / "rtstruct.dcm", description, when[:16])
    if review.first.dose and course.plan:
        dose = Dose(review.first.dose, series.header, course.plan.uid)
        write_dose(dose, course.plan, folder / "rtdose.dcm", description)
    if fraction.header.frame_of_reference_uid and today.placement.transform:
        cbct, label = Images(fraction.header, fraction.image_uids), _LABEL_BY_PLACEMENT[today.placement.by]
        write_spatial_registration(series, cbct, today.placement.transform, folder / "reg.dcm", description, label)


def write_summed_dose(summed: SummedDose, course: Course, path: Path) -> None:
    assert course.plan
    description = f"{REVIEW_MARK}: sum of {summed.result.fractions} of {summed.result.planned_fractions} fractions"
    write_dose(Dose(summed.so_far, course.planning_ct.header, course.plan.uid), course.plan, path, description)


def _in_plan_frame(fraction: Fraction, ct: Header) -> Header:
    """The CBCT's study and time. A CBCT with other patient data goes to the planning CT's patient and study."""
    cbct = fraction.header
    if fraction.patient_match is not PatientMatch.SAME_ID:
        return replace(
            ct, kind=Kind.SYNTHETIC_CT, acquired=cbct.acquired, series_number=cbct.series_number, series_uid=""
        )
    own = {keyword: value for keyword, value in cbct.identity.items() if keyword not in _OF_THE_FRAME}
    identity = own | {keyword: value for keyword, value in ct.identity.items() if keyword in _OF_THE_FRAME}
    encoded = {keyword: value for keyword, value in cbct.encoded_identity.items() if keyword in own}
    return replace(cbct, kind=Kind.SYNTHETIC_CT, identity=identity, encoded_identity=encoded)


def _outlined(roi: Roi, shares: sitk.Image, review: FractionReview, grid: sitk.Image) -> Roi:
    """In the slices of `grid`. The external contour is today's skin itself, since dose is calculated within it."""
    if not roi.is_external:
        return replace(roi, outlines=outlines_of(in_slices_of(grid, shares)))
    skin = outlines_of(in_slices_of(grid, review.baseline.room.external_of(review.first.anatomy)))
    return replace(roi, outlines=tuple(outline for outline in skin if _area_mm2(outline) > _SPECK_MM2))


def _area_mm2(outline: Outline) -> float:
    return float(np.linalg.norm(np.cross(outline, np.roll(outline, 1, 0)).sum(0)) / 2)
