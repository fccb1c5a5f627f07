"""Whether a scan holds what a plan's beams need, and what a dose on it leaves open."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk

from clearcone.dosimetry.depth import path_mm
from clearcone.dosimetry.medium import DoseMedium
from clearcone.dosimetry.sectors import sectors
from clearcone.errors import InputError
from clearcone.formats.beam_data import BeamEntry, stated_for
from clearcone.records.geometry import AxialView
from clearcone.records.plan import Floats, Plan

_FARTHEST_BODY_MM = 250.0  # behind an isocentre in air, as at an extended distance
_USUAL_HIGHEST_SHARE = (0.9, 1.7)  # of the prescription
_IN_FIELD_SHARE = 0.2  # of the highest dose


def placement_cautions(plan: Plan, body: sitk.Image) -> list[str]:
    """An isocentre outside the scan is refused, unless every such beam still aims at the patient."""
    outside = [beam for beam in plan.beams if not _holds(body, beam.isocentre_mm)]
    if not outside:
        return []
    where = f"The isocentre ({', '.join(f'{mm:.0f}' for mm in outside[0].isocentre_mm)} mm) lies outside the scan"
    for sector in (one for one in sectors(plan) if one.beam in outside):
        source_mm, beam = sector.sources_mm[0], sector.beam
        behind_mm = beam.isocentre_mm + (beam.isocentre_mm - source_mm) * _FARTHEST_BODY_MM / beam.source_distance_mm
        if not np.diff(path_mm(body, source_mm, np.stack([beam.isocentre_mm, behind_mm])))[0] > 1:
            raise InputError(f"{where}. The scan must lie in the plan's frame of reference, and hold the target.")
    return [f"{where}, in front of the patient."]


def dose_cautions(gray: sitk.Image, medium: DoseMedium, plan: Plan) -> list[str]:
    view = AxialView(gray)
    by_slice_gy = view.slice_ranges[1]
    by_slice_gy = by_slice_gy[by_slice_gy > 0]
    share = by_slice_gy.max() / (plan.prescription_gy or by_slice_gy.max())
    is_unusual = not _USUAL_HIGHEST_SHARE[0] < share < _USUAL_HIGHEST_SHARE[1]
    reaches_an_end = by_slice_gy[[0, -1]].max() > _IN_FIELD_SHARE * by_slice_gy.max()
    problems = {
        f"The highest dose is {share:.0%} of the prescription. Are the output and the scan right?": is_unusual,
        "The beams reach the end of the scan, and beyond it counts as vacuum.": reaches_an_end,
        "The body meets the edge of the scan, and a beam through that cut gives too high a dose.": medium.is_cut,
    }
    return [text for text, applies in problems.items() if applies]


def beam_cautions(plan: Plan, beam_data: Sequence[BeamEntry]) -> list[str]:
    has_bolus = any(beam.bolus_roi_numbers for beam in plan.beams)
    lacks_output = any("cgy_per_mu" not in stated_for(beam, beam_data) for beam in plan.beams)
    problems = {
        "The plan has a bolus, which is a structure and so was left out. `review` includes it.": has_bolus,
        "No site file states the output, so it is taken as 1 cGy/MU at dmax and 100 cm SSD.": lacks_output,
    }
    return [text for text, applies in problems.items() if applies]


def _holds(image: sitk.Image, point_mm: Floats) -> bool:
    index = np.array(image.TransformPhysicalPointToContinuousIndex(point_mm.tolist()))
    return bool(((index >= -0.5) & (index <= np.array(image.GetSize()) - 0.5)).all())
