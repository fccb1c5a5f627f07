"""Which of a patient's scans are fractions, and of which plan."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydicom import uid

from clearcone.formats.dicom.export_folder import DicomObject, ExportFolder
from clearcone.formats.dicom.fractions import is_called_cbct, precedes_treatment
from clearcone.formats.dicom.series import Series
from clearcone.formats.dicom.spatial_registration import frames_in, lists_slices_of
from clearcone.node.planning import Planning
from clearcone.records.header import Kind

_PLAN_CLASSES = (uid.RTPlanStorage, uid.RTIonPlanStorage)


@dataclass(frozen=True, eq=False)
class Match:
    """A scan of a treatment day, with what ties it to a plan."""

    scan: Series
    registrations: list[DicomObject]
    plannings: list[Planning]  # several if nothing tells them apart, and none if it belongs to a CT that has no plan
    names_another_plan: bool  # than any that is here

    @classmethod
    def of(cls, scan: Series, export: ExportFolder, plannings: Sequence[Planning]) -> Self:
        own_frame = scan.header.frame_of_reference_uid
        registrations = [one for one in export.of_modality("REG") if _is_about(one, scan, plannings)]
        frames = _frames_tied_to(scan, registrations)
        other_cts = (one for one in export.scans if one is not scan and one.header.kind is Kind.CT)
        is_tied = frames != {own_frame} or any(one.header.frame_of_reference_uid == own_frame for one in other_cts)
        named = _plans_named_by(scan, registrations)
        day = f"{scan.header.acquired:%Y%m%d}" if scan.header.acquired else ""
        clues: list[Callable[[Planning], bool]] = [
            lambda one: bool(one.uid),
            lambda one: one.uid in named,
            lambda one: one.frame_uid in frames,
            lambda one: str(one.file.get("RTPlanDate") or "") <= day,
            lambda one: one.file.get("ApprovalStatus") == "APPROVED",
            lambda one: not one.approval.is_rejection,
        ]
        usable = (one for one in plannings if one.was_usable_at(scan.header.acquired))
        fitting = [one for one in usable if not (is_tied and one.frame_uid) or one.frame_uid in frames]
        for clue in clues:  # in order of weight. One that no plan meets is passed over
            fitting = list(filter(clue, fitting)) or fitting
        return cls(scan, registrations, fitting, bool(named) and named.isdisjoint(one.uid for one in fitting))

    @property
    def complete_plannings(self) -> list[Planning]:
        return [one for one in self.plannings if not one.lacks]

    @property
    def is_fraction(self) -> bool:
        """A fan-beam CT is one only if it was registered to a plan's CT or lies in its frame, as an in-room CT does."""
        header = self.scan.header
        if any(one.ct and precedes_treatment(header, one.ct.header) for one in self.plannings):
            return False
        frames = _frames_tied_to(self.scan, self.registrations)
        is_placed = any(one.ct and one.frame_uid in frames for one in self.plannings)
        return header.kind is not Kind.CT or is_called_cbct(header) or is_placed


def fractions_in(export: ExportFolder, plannings: Sequence[Planning]) -> list[Match]:
    """In order of time."""
    others = [scan for scan in export.scans if all(scan is not one.ct for one in plannings)]
    others.sort(key=lambda scan: scan.header.acquired or datetime.max)
    return [match for scan in others if (match := Match.of(scan, export, plannings)).is_fraction]


def _is_about(registration: DicomObject, scan: Series, plannings: Sequence[Planning]) -> bool:
    """By the scan's slices or its frame. A planning CT's frame tells nothing, as every day's REG object names it."""
    own_frames = frames_in(registration) - {one.frame_uid for one in plannings}
    return scan.header.frame_of_reference_uid in own_frames or lists_slices_of(registration, scan)


def _frames_tied_to(scan: Series, registrations: Sequence[DicomObject]) -> set[str]:
    return {scan.header.frame_of_reference_uid}.union(*map(frames_in, registrations))


def _plans_named_by(scan: Series, registrations: Sequence[DicomObject]) -> set[str]:
    """In its own references, or in the description of a REG object, where Varian puts the plan's UID."""
    file = scan.files[0]
    references = (*(file.get("ReferencedInstanceSequence") or ()), *(file.get("ReferencedRTPlanSequence") or ()))
    own = {
        one.get("ReferencedSOPInstanceUID") for one in references if one.get("ReferencedSOPClassUID") in _PLAN_CLASSES
    }
    described = (str(one.file.get("ContentDescription") or "") for one in registrations)
    return own - {None} | {text for text in described if "." in text and text.replace(".", "").isdecimal()}
