"""Sorts what has arrived for a patient into the fractions that can be reviewed and those that wait."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from clearcone.formats.dicom.export_folder import ExportFolder
from clearcone.formats.dicom.series import Series, dicom_files
from clearcone.formats.node_settings import NodeSettings
from clearcone.node.matching import Match, fractions_in
from clearcone.node.planning import Planning, plannings_in
from clearcone.node.status import Pending
from clearcone.node.store import Patient, name_for
from clearcone.node.transfer import is_unfinished
from clearcone.node.wholeness import Wholeness, wholeness_of
from clearcone.records.header import Kind


class Triage:
    """`is_quiet` says that nothing has come for long enough. `waited_out` is an earlier triage's `taken_as_whole`."""

    def __init__(self, patient: Patient, settings: NodeSettings, is_quiet: bool, waited_out: Collection[str]) -> None:
        self._patient, self._settings = patient, settings
        self.export = ExportFolder.of(dicom_files(patient.received))
        self._wholeness = cache(self._wholeness_of)
        self._plannings = plannings_in(self.export, settings.wait_for, self._wholeness)
        self.ready: dict[Planning, list[Match]] = defaultdict(list)
        self.waiting: list[Pending] = []
        self.taken_as_whole: list[str] = []
        self.waits_for_quiet = False
        for match in fractions_in(self.export, self._plannings):
            lacks, digest = self._lacks_of(match), _digest(match)
            if not (lacks or is_quiet or digest in waited_out or self._is_certain(match)):
                seconds = settings.quiet_seconds
                lacks = [f"More slices or a REG object may follow, until {seconds:g} quiet seconds pass."]
                self.waits_for_quiet = True
            if lacks:
                self.waiting.append(
                    pending(match.scan, "It waits:", lacks=lacks, lacks_slices=self._lacks_slices(match))
                )
                continue
            self.taken_as_whole.append(digest)
            for planning in match.complete_plannings:
                self.ready[planning].append(match)

    @property
    def notes(self) -> list[str]:
        """What the reader of the worklist should know, and no report says."""
        latest = dict.fromkeys(matches[-1] for matches in self.ready.values())
        doubts = [f"{_caption_of(match.scan)} {doubt}" for match in latest for doubt in self._doubts_of(match)]
        return list(filter(None, (*self._still_needed(), *doubts, *self._rejections(), self._other_names())))

    def _wholeness_of(self, scan: Series) -> Wholeness:
        return wholeness_of(scan, self.export, is_unfinished=is_unfinished(self._patient, scan.header.series_uid))

    def _lacks_of(self, match: Match) -> list[str]:
        """A second plan that is never completed must not keep back the verdict under the first."""
        lacks = self._wholeness(match.scan).lacks_of("scan" if match.scan.header.kind is Kind.CT else "CBCT")
        if not match.complete_plannings:
            of_plans = [lack for one in match.plannings for lack in one.lacks]
            lacks += of_plans or ["No plan has come for the CT that it was matched to."]
        if "reg" in self._settings.wait_for and not match.registrations:
            lacks.append("Its REG object has not come.")
        return list(dict.fromkeys(lacks))

    def _lacks_slices(self, match: Match) -> bool:
        cts = [] if match.complete_plannings else [one.ct for one in match.plannings if one.ct]
        return any(self._wholeness(scan).lack for scan in (match.scan, *cts))

    def _is_certain(self, match: Match) -> bool:
        """Whether nothing that is still to come could change its review."""
        [planning, *others] = match.plannings
        is_whole = self._wholeness(match.scan).is_proven and planning.is_proven_whole
        has_all_parts = {"RTSTRUCT", "RTDOSE"} <= {one.header.modality for one in planning.parts}
        return is_whole and has_all_parts and bool(match.registrations) and not (others or match.names_another_plan)

    def _doubts_of(self, match: Match) -> Iterator[str]:
        if not self._wholeness(match.scan).is_proven:
            yield f"was taken as whole at {len(match.scan.files)} slices, as nothing lists them."
        if len(match.plannings) > 1:
            yield f"fits {len(match.plannings)} plans, so it is in no summed dose."
        for planning in (one for one in match.plannings if one.lacks):
            yield f"also fits {planning.label!r}, which is not complete. {' '.join(planning.lacks)}"
        if match.names_another_plan:
            yield "names a plan that has not arrived."

    def _still_needed(self) -> list[str]:
        lacks = dict.fromkeys(lack for one in self._plannings if not one.approval.is_rejection for lack in one.lacks)
        return [] if self.ready or self.waiting else list(lacks)

    def _rejections(self) -> Iterator[str]:
        for planning in (one for one in self._plannings if one.approval.is_rejection):
            if day := planning.approval.day:
                since = f"on {day[:4]}-{day[4:6]}-{day[6:]}, so it counts only for earlier scans"
            else:
                since = "without a date, so it counts for no scan"
            yield f"The plan {planning.label!r} was rejected {since}."

    def _other_names(self) -> str:
        headers = [one.header for one in self.export.scans] + [one.header for one in self.export.objects]
        stated = filter(None, (one.identity.get("PatientName", "").rstrip("^") for one in headers))
        names = sorted({name.casefold(): name for name in stated}.values())
        return f"Files with this ID have different names: {_in_words(names)}." if len(names) > 1 else ""


def _digest(match: Match) -> str:
    scans = (match.scan, *(one.ct for one in match.complete_plannings if one.ct))
    return name_for(repr(sorted({(scan.header.series_uid, len(scan.files)) for scan in scans})))


def _in_words(things: Iterable[str]) -> str:
    *first, last = things
    return f"{', '.join(first)} and {last}" if first else last


def _caption_of(scan: Series) -> str:
    return f"The scan of {scan.header.caption or 'unknown date'}"


def pending(
    scan: Series, why: str, *, lacks: Iterable[str] = (), lacks_slices: bool = False, has_failed: bool = False
) -> Pending:
    return Pending(
        caption=_caption_of(scan),
        acquired=scan.header.acquired,
        why=why,
        lacks=list(lacks),
        lacks_slices=lacks_slices,
        has_failed=has_failed,
    )
