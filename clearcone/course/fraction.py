"""One fraction against the plan: by the synthetic CT, and for a second opinion by the deformed planning CT."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from clearcone.course.anatomy import Anatomy
from clearcone.course.baseline import Baseline
from clearcone.course.beams import Points, all_round, beam_changes, rays_of
from clearcone.course.results import FractionResult, Opinion, SetUp
from clearcone.course.structure_doses import StructureDose, doses_in, structure_change, values_in, within_skin
from clearcone.course.today import Today
from clearcone.course.verdict import judge
from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.quality.comparison.thickness import beam_position
from clearcone.records.course import Fraction
from clearcone.records.pairing import PatientMatch
from clearcone.records.rasterising import volume_cc
from clearcone.registration.checks import turn_degrees
from clearcone.registration.resampling import mapped, on_grid_of


@dataclass(frozen=True, eq=False)
class Assessment:
    """An opinion, with what it rests on."""

    opinion: Opinion
    anatomy: Anatomy
    structure_doses: dict[str, StructureDose]
    dose: sitk.Image | None
    gamma: sitk.Image | None


class FractionReview:
    def __init__(self, baseline: Baseline, today: Today, progress: Progress) -> None:
        self.baseline, self.today, room = baseline, today, baseline.room
        self.shapes = {
            roi: shares if roi.is_equipment else today.deformation.carry(shares)
            for roi, shares in baseline.shapes.items()
        }
        self.seen = on_grid_of(room.grid, room.sampled(today.seen))
        anatomy, deformed = room.holding(today.sct, today.deformed_ct, self.shapes)
        self.shapes |= {roi: within_skin(self.shapes[roi], anatomy.body) for roi in baseline.inner_rois}
        self.target_mm = self._seen_centre_mm() if baseline.target_mm is None else baseline.target_mm
        plan = baseline.course.plan
        self._is_ion = bool(plan and plan.is_ion)
        self._rays = rays_of(plan, self.target_mm) if plan else []
        if not self._rays:
            position = beam_position(baseline.course.planning_ct.header.patient_position)
            self._rays = rays_of(all_round(self.target_mm.mean(0), position), self.target_mm)
        progress(0.2)
        self.first = self._assessed(anatomy)
        progress(0.6)
        self.second = self._assessed(deformed)

    def result(self, fraction: Fraction, folder: str) -> FractionResult:
        baseline, today, set_up, header = self.baseline, self.today, self._set_up(), fraction.header
        verdict, reasons, checks = judge(
            self.first.opinion,
            self.second.opinion,
            set_up,
            [*filter(None, [today.placement.doubt]), *today.doubts],
            baseline.site.review,
            targets=[roi.name for roi in baseline.targets],
            engine_doubt=baseline.engine_doubt,
        )
        patient = [] if fraction.patient_match is PatientMatch.SAME_ID else [fraction.patient_match.sentence]
        apart = [f"{fraction.not_summed}, so it is not in the summed dose."] * bool(fraction.not_summed)
        return FractionResult(
            **dict(self.first.opinion),
            folder=folder,
            acquired=header.acquired,
            series_number=header.series_number,
            series_uid=header.series_uid,
            patient_match=fraction.patient_match,
            is_of_this_plan=not fraction.not_summed,
            verdict=verdict,
            reasons=reasons,
            notes=[*patient, *apart, *today.registration.notes, *map(str, today.findings)],
            checks=checks,
            set_up=set_up,
            second_opinion=self.second.opinion,
            derivation=today.derivation,
        )

    def _set_up(self) -> SetUp:
        shifts_mm = self.target_mm - mapped(self.today.bones, self.target_mm)
        return SetUp(
            placed_by=self.today.placement.by,
            bone_offset_mm=np.linalg.norm(shifts_mm, axis=1).mean(),
            bone_shift_mm=(shifts_mm.mean(0).round(1) + 0.0).tolist(),
            bone_turn_degrees=turn_degrees(self.today.bones),
            registration=self.today.registration.figures,
        )

    def _seen_centre_mm(self) -> Points:
        """The middle of what the CBCT saw of the planned body, which lost weight does not move."""
        weights = sitk.GetArrayFromImage(self.seen * self.baseline.room.planned.body)
        if not weights.any():
            raise InputError("As the export places it, the CBCT misses the patient.", advice="Try --match-bones.")
        return np.array([self.seen.TransformContinuousIndexToPhysicalPoint(ndimage.center_of_mass(weights)[::-1])])

    def _assessed(self, anatomy: Anatomy) -> Assessment:
        baseline, change = self.baseline, self.baseline.dose
        beams = beam_changes(self._rays, baseline.room.planned, anatomy, 1 - self.seen, is_ion=self._is_ion)
        dose = change.on(anatomy) if change else None
        gamma, gamma_percent = change.gamma_of(dose, anatomy.body) if change else (None, None)
        doses = {name: self._with_own_skin(one, anatomy) for name, one in doses_in(self.shapes, dose).items()}
        opinion = Opinion(
            **{
                name: np.average([getattr(one, name) for one in beams], weights=[one.weight for one in beams])
                for name in ("depth_change_mm", "skin_change_mm", "unseen_percent")
            },
            gamma_percent=gamma_percent,
            target_dose_change_percent=change.target_change_percent(dose, anatomy.body) if change else None,
            beams=beams,
            structures={
                name: structure_change(baseline.structure_doses[name], one, self._seen_percent(one))
                for name, one in doses.items()
            },
            goals=baseline.goals.changes(doses),
        )
        return Assessment(opinion, anatomy, doses, dose, gamma)

    def _with_own_skin(self, structure: StructureDose, anatomy: Anatomy) -> StructureDose:
        """The external contour's volume follows the skin itself, which a deformation follows only in part."""
        if not structure.roi.is_external:
            return structure
        gained_cc = volume_cc(anatomy.body) - volume_cc(self.baseline.room.planned.body)
        return replace(structure, volume_cc=self.baseline.structure_doses[structure.roi.name].volume_cc + gained_cc)

    def _seen_percent(self, structure: StructureDose) -> float:
        seen, weights = values_in(self.shapes[structure.roi], self.seen)
        return float(100 * seen @ weights)
