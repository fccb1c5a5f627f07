"""Each of a patient's plans with what belongs to it, and what of that has yet to arrive."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydicom import Dataset

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.course import doses_of, planning_series, structure_sets_of
from clearcone.formats.dicom.dose import read_dose
from clearcone.formats.dicom.export_folder import DicomObject, ExportFolder
from clearcone.formats.dicom.plan import read_plan
from clearcone.formats.dicom.series import Series
from clearcone.formats.node_settings import Awaited
from clearcone.node.approval import Approval
from clearcone.node.wholeness import Wholeness
from clearcone.records.plan import Plan


@dataclass(frozen=True, eq=False)
class Planning:
    file: Dataset  # the plan's. It is empty without one
    plan: Plan | None = None
    ct: Series | None = None
    lacks: tuple[str, ...] = ()  # a sentence for each
    parts: tuple[DicomObject, ...] = ()  # its structures and doses
    is_proven_whole: bool = False

    @classmethod
    def of(
        cls,
        source: DicomObject | None,
        export: ExportFolder,
        awaited: Collection[Awaited],
        wholeness: Callable[[Series], Wholeness],
    ) -> Self:
        file = source.file if source else Dataset()
        try:
            plan = read_plan(source.path) if source else None
        except InputError as error:
            return cls(file, lacks=(f"The plan cannot be read. {error.cause}",))
        lacks = ["The plan has not come."] if not plan and "plan" in awaited else []
        try:
            ct = planning_series(export, plan)
            lacks += wholeness(ct).lacks_of("planning CT")
        except InputError as error:
            ct, are_several = None, error.code is Code.SEVERAL_SERIES
            lacks.append(
                "No structures tell which is the planning CT." if are_several else "The planning CT has not come."
            )
        structures, doses = structure_sets_of(export, plan, ct), doses_of(export, plan) if plan else []
        lacks += ["The structures have not come."] if not structures and "structures" in awaited else []
        lacks += _lack_of_dose(plan, doses) if plan and "dose" in awaited else []
        return cls(file, plan, ct, tuple(lacks), (*structures, *doses), bool(ct and wholeness(ct).is_proven))

    @property
    def uid(self) -> str:
        return str(self.file.get("SOPInstanceUID", ""))

    @property
    def label(self) -> str:
        return str(self.file.get("RTPlanLabel") or "")

    @property
    def frame_uid(self) -> str:
        return self.ct.header.frame_of_reference_uid if self.ct else str(self.file.get("FrameOfReferenceUID", ""))

    @property
    def approval(self) -> Approval:
        return Approval.of(self.file)

    def was_usable_at(self, moment: datetime | None) -> bool:
        """A clinic may reject a plan when it replaces it, and the patient has had its fractions all the same."""
        return not self.approval.is_rejection or self.approval.is_after(moment)


def plannings_in(
    export: ExportFolder, awaited: Collection[Awaited], wholeness: Callable[[Series], Wholeness]
) -> list[Planning]:
    """One for each plan that is meant for the patient, and one without a plan if all of those are rejected."""
    plans = (one for one in export.of_modality("RTPLAN") if _is_for_treatment(one.file))
    plannings = [Planning.of(one, export, awaited, wholeness) for one in plans]
    if all(one.approval.is_rejection for one in plannings):
        plannings.append(Planning.of(None, export, awaited, wholeness))
    return plannings


def _is_for_treatment(plan: Dataset) -> bool:
    """An imager can send a plan without beams, only to state its isocentre."""
    is_for_a_patient = plan.get("PlanIntent") not in ("VERIFICATION", "MACHINE_QA")
    has_beams = bool(plan.get("BeamSequence") or plan.get("IonBeamSequence"))
    return is_for_a_patient and has_beams


def _lack_of_dose(plan: Plan, doses: list[DicomObject]) -> list[str]:
    """A dose for each beam is there only once all have come."""
    try:
        read_dose([one.path for one in doses], plan)
    except InputError as error:
        return [f"The dose cannot be used. {error.cause}" if doses else "The dose has not come."]
    return []
