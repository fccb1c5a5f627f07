"""Whether a CBCT and a planning CT belong together. Everything that combines two scans asks here."""

from enum import StrEnum

from clearcone.errors import Code, InputError
from clearcone.records.header import Header, Kind
from clearcone.records.registration import Registration


class PatientMatch(StrEnum):
    SAME_ID = "same_id"
    UNCHECKED = "unchecked"
    STATED_BY_USER = "stated_by_user"

    @property
    def sentence(self) -> str:
        return {
            PatientMatch.SAME_ID: "The CBCT and the planning CT have the same patient ID.",
            PatientMatch.UNCHECKED: "A scan has no patient ID, so it was not checked that both are of one patient.",
            PatientMatch.STATED_BY_USER: "The scans' patient data differ. The user stated that it is the same patient.",
        }[self]


def check_pair(cbct: Header, ct: Header, *, same_patient: bool = False) -> PatientMatch:
    """`same_patient` overrides headers that differ, as anonymised scans' can."""
    _check_kinds(cbct.kind, ct.kind)
    if ct.kind is Kind.SYNTHETIC_CT and cbct.kind is not ct.kind and cbct.acquired and ct.acquired == cbct.acquired:
        cause = "The scan given as the planning CT is the synthetic CT that was made from this CBCT."
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    return match_patient("CBCT", cbct, ct, same_patient=same_patient)


def match_patient(
    what: str, other: Header, scan: Header, *, same_patient: bool = False, role: str = "planning CT"
) -> PatientMatch:
    """`what` and `role` are what a refusal calls the two."""
    if not (difference := _difference(other, scan)):
        return PatientMatch.SAME_ID if other.patient_id and scan.patient_id else PatientMatch.UNCHECKED
    if same_patient:
        return PatientMatch.STATED_BY_USER
    raise InputError(
        f"The {what} and the {role} are of different patients: the {difference} differ.",
        Code.DIFFERENT_PATIENTS,
        "If they are one patient's, as anonymised scans can be, give --same-patient.",
    )


def check_belongs_to(
    what: str,
    part: Header,
    scan: Header,
    *,
    same_patient: bool = False,
    role: str = "planning CT",
    advice: str = "Is it another scan's?",
) -> None:
    """For a plan, its dose or its structures, whose coordinates must be the scan's."""
    match_patient(what, part, scan, same_patient=same_patient, role=role)
    if len({part.frame_of_reference_uid, scan.frame_of_reference_uid} - {""}) > 1:
        raise InputError(f"The {what} lies in another frame of reference than the {role}. {advice}")


def check_plan_fits(scan: Header, plan: Header, *, same_patient: bool = False) -> list[str]:
    """For a dose on any scan. Returns what could not be checked."""
    advice = "A review places each scan as it was treated: see `clearcone review`."
    check_belongs_to("plan", plan, scan, same_patient=same_patient, role="scan", advice=advice)
    if scan.modality and not (scan.frame_of_reference_uid and plan.frame_of_reference_uid):
        return ["The scan or the plan states no frame of reference, so they were taken to share one."]
    return []


def by_role(cbct: Header, ct: Header) -> dict[str, Header]:
    return {"CBCT": cbct, "planning CT": ct}


def check_made_for(registration: Registration, cbct: Header, ct: Header) -> None:
    """Yesterday's transform nearly fits today's CBCT, so no check of the images would catch it."""
    for role, header in by_role(cbct, ct).items():
        if (digest := (registration.series_digests or {}).get(role)) and header.series_digest not in ("", digest):
            raise InputError(f"The transform was made for another {role}. Register these scans anew.", Code.BAD_SETTING)


def _difference(cbct: Header, ct: Header) -> str:
    """What differs, if anything. Names change and are spelt in many ways, so they count only where an ID is missing."""
    values: dict[str, tuple[str, ...]] = {
        "patient IDs": (cbct.patient_id, ct.patient_id),
        "issuers of their patient IDs": (cbct.patient_id_issuer, ct.patient_id_issuer),
        "birth dates": tuple(one.identity.get("PatientBirthDate", "") for one in (cbct, ct)),
    }
    if not (cbct.patient_id and ct.patient_id):
        values["names"] = tuple(_letters(one.identity.get("PatientName", "")) for one in (cbct, ct))
    return next((what for what, (first, second) in values.items() if first and second and first != second), "")


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _check_kinds(cbct: Kind | None, ct: Kind | None) -> None:
    """Two CTs pass, as a repeat CT may stand in for the day's CBCT."""
    if cbct is Kind.CT and ct is not Kind.CT:
        also = ", and the one given as the planning CT is a CBCT" if ct is Kind.CBCT else ""
        cause = f"By its DICOM header, the scan given as the CBCT is a fan-beam CT{also}. Are they swapped?"
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    if ct is Kind.CBCT:
        raise InputError("By its DICOM header, the scan given as the planning CT is a CBCT.", Code.WRONG_KIND_OF_SCAN)
