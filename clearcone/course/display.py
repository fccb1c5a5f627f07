"""What pictures of a review show, so that the report and a viewer show the same."""

from collections.abc import Mapping

import numpy as np
import SimpleITK as sitk

from clearcone.course.baseline import Baseline
from clearcone.course.beams import Points
from clearcone.course.structure_doses import StructureDose

ISODOSE_COLOURS = {105: "#ff3df2", 95: "#ff3b30", 80: "#ffd60a", 50: "#34c759", 20: "#4f8dff"}  # by % of the reference


def shown_point_mm(target_mm: Points) -> Points:
    """The middle of the target, unless that lies between several."""
    return target_mm[np.linalg.norm(target_mm - target_mm.mean(0), axis=1).argmin()].round()


def reference_gy(baseline: Baseline) -> float:
    assert baseline.dose
    return baseline.prescription_gy or float(sitk.GetArrayViewFromImage(baseline.dose.planned).max())


def change_percent(baseline: Baseline, dose: sitk.Image, body: sitk.Image) -> sitk.Image:
    """A dose less the planned one, within the body."""
    assert baseline.dose
    inside = sitk.Cast(sitk.Resample(body, dose) > 0.5, sitk.sitkFloat32)
    return (dose - baseline.dose.planned) * inside * (100 / reference_gy(baseline))


def by_interest(planned: Mapping[str, StructureDose]) -> list[str]:
    """The targets, and then the organs that get the most."""
    ranks = {name: (not one.roi.is_target, -one.dvh.mean_gy if one.dvh else 0) for name, one in planned.items()}
    return sorted(ranks, key=ranks.__getitem__)
