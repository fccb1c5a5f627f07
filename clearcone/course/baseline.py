"""What was planned, worked out once for all fractions."""

from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.course.anatomy import Room
from clearcone.course.beams import Points
from clearcone.course.dose_change import HIGH_DOSE_SHARE, DoseChange
from clearcone.course.goals import Goals
from clearcone.course.structure_doses import doses_in, lies_within_skin, shapes_of
from clearcone.formats.site import Site
from clearcone.records.contours import Roi
from clearcone.records.course import Course
from clearcone.registration.resampling import on_grid_of
from clearcone.units import AIR_HU

_LEAST_AGREEMENT_PERCENT = 80.0
_PLAUSIBLE_SCALES = (0.5, 2.3)  # linacs are calibrated in ways that differ by this much
_TARGET_POINTS = 300


class Baseline:
    """`ct` is the planning CT from `in_hu`."""

    def __init__(self, course: Course, ct: sitk.Image, site: Site, prescription_gy: float | None, device: str) -> None:
        self.course, self.site = course, site
        self.ct = sitk.DICOMOrient(ct, "LPS")
        whole_hu = np.nan_to_num(sitk.GetArrayViewFromImage(self.ct), nan=AIR_HU).round().astype(np.int16)
        self.hu = on_grid_of(self.ct, whole_hu)
        self.shapes, shape_notes = shapes_of(course.structures, course.planning_ct)
        plan = course.plan
        self.table = (plan and plan.is_ion and site.stopping_power_table) or site.density_table
        bolus_numbers = sorted({number for beam in plan.beams for number in beam.bolus_roi_numbers}) if plan else []
        self.room = Room(self.hu, self.shapes, bolus_numbers, self.table)
        organs = (roi for roi in self.shapes if not (roi.is_equipment or roi.is_external))
        self.inner_rois = [roi for roi in organs if lies_within_skin(self.shapes[roi], self.room.planned.body)]
        self.dose = None
        if plan and not plan.unmodelled:
            self.dose = DoseChange(plan, course.dose, self.room.planned, site, device)
        self.structure_doses = doses_in(self.shapes, self.dose and self.dose.planned)
        self.prescription_gy = prescription_gy or (plan.prescription_gy if plan else None)
        self.goals = Goals(site.review.goals if self.dose else (), self.structure_doses, self.prescription_gy)
        self.notes = [
            *course.notes,
            *shape_notes,
            *self._dose_notes(),
            *self._override_notes(bolus_numbers),
            *self.goals.notes,
        ]
        self.gaps = [*course.gaps, *self.goals.gaps]  # they keep a review from passing
        self.targets = self._targets()
        self.target_mm = self._target_mm()

    @property
    def engine_doubt(self) -> str:
        if self.dose and not _PLAUSIBLE_SCALES[0] < self.dose.scale < _PLAUSIBLE_SCALES[1]:
            return (
                f"The planning system's dose is {self.dose.scale:.2f} times what the plan's monitor units give. "
                "Is it the whole course's? Goals and doses in Gy rest on that."
            )
        if self.dose and (percent := self.dose.agreement_percent) < _LEAST_AGREEMENT_PERCENT:
            return f"ClearCone's engine matches only {percent:.0f}% of the planned dose at 5%/3 mm, so it is rough."
        return ""

    @property
    def can_sum(self) -> bool:
        return bool(self.dose and self.course.plan and len(self.course.plan.fraction_groups) < 2)

    @property
    def figures(self) -> dict[str, Any]:
        plan, header = self.course.plan, self.course.planning_ct.header
        return {
            "patient_id": header.patient_id,
            "planning_ct": {"series_uid": header.series_uid, "caption": header.caption},
            "plan": plan and {"label": plan.label, "uid": plan.uid, "fractions": plan.fraction_count},
            "prescription_gy": self.prescription_gy,
            "engine": self.dose and {"scale": self.dose.scale, "agreement_percent": self.dose.agreement_percent},
            "density_table": self.table.name,
            "criteria": self.site.review.model_dump(mode="json"),
        }

    def _dose_notes(self) -> list[str]:
        if not (plan := self.course.plan):
            targets = ", ".join(one.roi.name for one in self.structure_doses.values() if one.roi.is_target)
            aim = targets or "the middle of what the CBCT saw"
            return [f"The export holds no plan, so only the anatomy is reviewed, from all round to {aim}."]
        if plan.is_ion:
            table = "" if self.site.stopping_power_table else " The density table stands in for stopping powers."
            return [f"For an ion plan the review gives each field's shift in range, and no dose.{table}"]
        if not self.dose:
            return [f"{plan.unmodelled} So only the anatomy is reviewed."]
        groups = "The plan has several fraction groups, and a CBCT does not say which it had. So no dose is summed."
        return list(filter(None, [self.engine_doubt, "" if self.can_sum else groups]))

    def _override_notes(self, bolus_numbers: list[int]) -> list[str]:
        overrides = [
            f"{roi.name} ({roi.density:g})" for roi in self.shapes if roi.density is not None and roi.kind != "BOLUS"
        ]
        boluses = [f"{roi.name} ({roi.density or 1:g})" for roi in self.shapes if roi.number in bolus_numbers]
        unused = [roi.name for roi in self.shapes if roi.kind == "BOLUS" and roi.number not in bolus_numbers]
        missing = set(bolus_numbers) - {roi.number for roi in self.shapes}
        lists = {
            "These densities are overridden as in the plan": overrides,
            "These boluses count for the beams that use them": boluses,
            "No beam uses these boluses": unused,
            "The structures lack these boluses of the plan, by number": list(map(str, sorted(missing))),
        }
        return [f"{text}: {', '.join(names)}." for text, names in lists.items() if names]

    def _targets(self) -> list[Roi]:
        """The target structures, but for those of another plan or a later phase, which get little of this dose."""
        targets = [one for one in self.structure_doses.values() if one.roi.is_target]
        least_gy = float(sitk.GetArrayViewFromImage(self.dose.planned).max()) / 2 if self.dose else 0
        return [one.roi for one in targets if not one.dvh or one.dvh.mean_gy > least_gy]

    def _target_mm(self) -> Points | None:
        """Places in the high dose and the target structures. None leaves it to each fraction."""
        body = self.room.planned.body
        masks = [self.room.sampled(self.shapes[roi]) > 0.5 for roi in self.targets]
        if dose := self.dose.planned if self.dose else self.course.dose and self.course.dose.image:
            dose_gy = self.room.sampled(dose)
            masks.append(dose_gy > HIGH_DOSE_SHARE * dose_gy.max())
        if (inside := np.any(masks, axis=0) & (sitk.GetArrayViewFromImage(body) > 0.5)).any():
            return _points_in(body, inside)
        isocentres_mm = np.array([beam.isocentre_mm for beam in self.course.plan.beams] if self.course.plan else [])
        return np.unique(isocentres_mm, axis=0) if isocentres_mm.size and np.isfinite(isocentres_mm).all() else None


def _points_in(grid: sitk.Image, mask: NDArray[np.bool_]) -> Points:
    """`grid` is upright."""
    indices = np.argwhere(mask)
    chosen = np.random.default_rng(0).permutation(indices)[:_TARGET_POINTS]
    return chosen[:, ::-1] * np.array(grid.GetSpacing()) + grid.GetOrigin()
