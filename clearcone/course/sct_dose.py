"""Whether a model's synthetic CT gives the right dose. It is not anchored, and the deformed CT is its reference."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path

from clearcone.course.baseline import Baseline
from clearcone.course.fraction import FractionReview
from clearcone.course.today import Today
from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.errors import InputError
from clearcone.formats.dicom.course import read_course
from clearcone.formats.dicom.export_folder import ExportFolder
from clearcone.formats.site import Site
from clearcone.progress import silent
from clearcone.quality.measure import Measure
from clearcone.records.course import Fraction
from clearcone.records.header import Header
from clearcone.registration.resampling import in_hu
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.translated_cbct import TranslatedCbct

_MOST_ERROR_PERCENT, _LEAST_PASSING_PERCENT = 2.0, 95.0


class PlannedDoses:
    """The dose check, for the CBCTs whose patient has one plan in the folder."""

    def __init__(self, folder: Path, site: Site, model: Model, settings: Settings) -> None:
        self._folder, self._site, self._model, self._settings = folder, site, model, settings
        self._baseline_of = lru_cache(1)(self._baseline)

    def errors_for(self, cbct: Header, translate: Callable[[], TranslatedCbct]) -> list[Measure]:
        """Nothing, unless the CBCT is a fraction of such a plan. Only then is it translated."""
        if baseline := self._baseline_of(cbct.patient_id) if cbct.patient_id else None:
            for fraction in baseline.course.fractions:
                if fraction.header.series_uid == cbct.series_uid:
                    return _dose_errors(baseline, fraction, translate(), self._settings)
        return []

    @cached_property
    def _planned_patients(self) -> set[str]:
        return {plan.header.patient_id for plan in ExportFolder.read(self._folder).of_modality("RTPLAN")}

    def _baseline(self, patient_id: str) -> Baseline | None:
        if patient_id not in self._planned_patients:
            return None
        try:
            course = read_course(self._folder, patient=patient_id)
        except InputError as error:
            raise InputError(f"Its dose is not checked. {error.cause}") from error
        if course.plan and course.plan.unmodelled:
            raise InputError(f"Its dose is not checked. {course.plan.unmodelled}")
        return Baseline(course, in_hu(course.planning_ct), self._site, None, str(self._model.runtime.device))


def _dose_errors(baseline: Baseline, fraction: Fraction, cbct: TranslatedCbct, settings: Settings) -> list[Measure]:
    today = Today.of(baseline, cbct, settings, fraction.placement, silent, is_anchored=False)
    review = FractionReview(baseline, today, silent)
    own, reference = review.first, review.second
    error_percent = (own.opinion.target_dose_change_percent or 0) - (reference.opinion.target_dose_change_percent or 0)
    passing_percent = pass_percent(gamma(reference.dose, own.dose, percent=2, distance_mm=2))
    seen = f"{error_percent:+.1f}%, with {100 - own.opinion.unseen_percent:.0f}% of the beams' way seen"
    return [
        Measure("Error of the plan's high dose", abs(error_percent), "%", at_most=_MOST_ERROR_PERCENT, worst_case=seen),
        Measure("Gamma of the plan's dose, 2%/2 mm", passing_percent, "%", at_least=_LEAST_PASSING_PERCENT),
    ]
