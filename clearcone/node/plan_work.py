"""The fractions of one plan that are ready: their course, its folder, and what came of reviewing it."""

from dataclasses import dataclass, replace
from pathlib import Path

from clearcone.config import read_json
from clearcone.course.store import FRACTION_NAME
from clearcone.formats.dicom.course import course_of
from clearcone.formats.dicom.export_folder import ExportFolder
from clearcone.node.matching import Match
from clearcone.node.planning import Planning
from clearcone.node.status import Pending, PlanStatus, Reviewed
from clearcone.node.store import Patient, name_for
from clearcone.node.triage import pending
from clearcone.operations.review import Review
from clearcone.records.course import Course


@dataclass(frozen=True)
class PlanWork:
    patient: Patient
    export: ExportFolder
    planning: Planning
    matches: list[Match]

    @property
    def folder(self) -> Path:
        assert self.planning.ct
        return self.patient.reviews / name_for(f"{self.planning.ct.header.series_uid} {self.planning.uid}")[:16]

    @property
    def series_uids(self) -> set[str]:
        return {match.scan.header.series_uid for match in self.matches}

    @property
    def digest(self) -> str:
        """A file never changes once it is here, so names and numbers say all."""
        assert self.planning.ct
        scans = [(one.scan.header.series_uid, len(one.scan.files), len(one.plannings)) for one in self.matches]
        objects = [*self.planning.parts, *(one for match in self.matches for one in match.registrations)]
        return name_for(repr((len(self.planning.ct.files), scans, [one.uid for one in objects])))

    def course(self) -> Course:
        assert self.planning.ct
        own = replace(self.export, scans=[match.scan for match in self.matches])
        course = course_of(own, self.planning.plan, self.planning.ct)
        shared = {match.scan.header.series_uid for match in self.matches if len(match.plannings) > 1}
        fractions = (
            replace(one, not_summed="It fits several plans") if one.header.series_uid in shared else one
            for one in course.fractions
        )
        return replace(course, fractions=tuple(fractions), left_out={**self._withdrawn(), **course.left_out})

    def status_of(self, result: Review) -> PlanStatus:
        fractions = [Reviewed.model_validate(one, from_attributes=True) for one in result.fractions]
        return PlanStatus(
            label=self.planning.label,
            folder=self.folder.name,
            made_from=self.digest if len(fractions) == len(self.matches) else "",
            fractions=fractions,
            gaps=result.gaps,
        )

    def without_result(self, earlier: PlanStatus) -> PlanStatus:
        fractions = [one for one in earlier.fractions if one.series_uid in self.series_uids]
        return earlier.model_copy(update={"fractions": fractions, "made_from": ""})

    def failures(self, plan: PlanStatus | None, causes: list[str]) -> list[Pending]:
        reviewed = {one.series_uid for one in plan.fractions} if plan else set()
        failed = []
        for scan in (match.scan for match in self.matches if match.scan.header.series_uid not in reviewed):
            own = [one for one in causes if scan.header.series_uid in one or scan.header.caption in one]
            failed.append(pending(scan, f"It could not be reviewed. {' '.join(own or causes)}", has_failed=True))
        return failed

    def _withdrawn(self) -> dict[str, str]:
        """A review keeps a fraction that it is no longer given, unless it is told why."""
        results = (read_json(path)["result"] for path in self.folder.glob(f"[!.]*/{FRACTION_NAME}"))
        why = "what has arrived since shows that it is not whole, or belongs to another plan."
        return {
            one["series_uid"]: f"the fraction in {one['folder']}: {why}"
            for one in results
            if one["series_uid"] not in self.series_uids
        }
