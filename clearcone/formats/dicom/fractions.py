"""Which of an export's scans are fractions of a course, and where each lay."""

from datetime import datetime, timedelta
from functools import partial

from clearcone.errors import InputError
from clearcone.formats.dicom.export_folder import ExportFolder
from clearcone.formats.dicom.reading import read_series
from clearcone.formats.dicom.series import Series
from clearcone.formats.dicom.spatial_registration import placement_of
from clearcone.formats.kinds import kind_by_names
from clearcone.records.course import Fraction, Placement
from clearcone.records.header import Header, Kind
from clearcone.records.pairing import match_patient
from clearcone.records.plan import Plan

_PLANNING_SESSION = timedelta(hours=2)


def fractions_of(
    export: ExportFolder, ct: Series, plan: Plan | None, same_patient: bool
) -> tuple[tuple[Fraction, ...], dict[str, str]]:
    """In order of time. Beside them, by series UID, why each other scan is left out."""
    other_plan_uids = {one.uid for one in export.of_modality("RTPLAN")} - {plan and plan.uid}
    fractions, left_out = [], {}
    for series in sorted(export.scans, key=lambda one: (one.header.acquired or datetime.max, one.header.series_uid)):
        if series is ct:
            continue
        try:
            if precedes_treatment(series.header, ct.header):
                raise InputError("It is no CBCT, and was scanned for the planning or before it.")
            match = match_patient("CBCT", series.header, ct.header, same_patient=same_patient)
            placement = placement_of(series, ct, export.of_modality("REG"), plan.uid if plan else "")
            apart = _why_not_treated_so(series, ct, placement, other_plan_uids)
            fractions.append(
                Fraction(series.header, placement, match, series.image_uids, partial(read_series, series), apart)
            )
        except InputError as error:
            left_out[series.header.series_uid] = f"series {series}: {error}"
    return tuple(fractions), left_out


def _why_not_treated_so(cbct: Series, ct: Series, placement: Placement, other_plan_uids: set[str]) -> str:
    if placement.plan_uid in other_plan_uids:
        return "Its REG object names another plan"
    if cbct.header.acquired and ct.header.acquired and cbct.header.acquired.date() < ct.header.acquired.date():
        return "It is older than the planning CT"
    return ""


def precedes_treatment(scan: Header, ct: Header) -> bool:
    """A breathing phase or a diagnostic CT. A later CT can stand in for a CBCT."""
    if scan.kind is Kind.CBCT or is_called_cbct(scan):
        return False
    if not (scan.acquired and ct.acquired):
        return scan.kind is Kind.CT
    return scan.acquired < ct.acquired + _PLANNING_SESSION and (scan.kind is Kind.CT or scan.study_uid == ct.study_uid)


def is_called_cbct(scan: Header) -> bool:
    return kind_by_names([scan.series_description]) is Kind.CBCT
