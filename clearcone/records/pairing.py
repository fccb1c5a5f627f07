"""Whether a CBCT and a planning CT belong together. Everything that combines two scans asks here."""

from enum import StrEnum

from clearcone.errors import Code, InputError
from clearcone.records.header import Header, Kind


class PatientMatch(StrEnum):
    SAME_ID = "same_id"
    UNCHECKED = "unchecked"
    STATED_BY_USER = "stated_by_user"

    @property
    def sentence(self) -> str:
        return {
            PatientMatch.SAME_ID: "The CBCT and the planning CT have the same patient ID.",
            PatientMatch.UNCHECKED: "A scan has no patient ID, so it was not checked that both are of one patient.",
            PatientMatch.STATED_BY_USER: "The scans' patient IDs differ. The user stated that it is the same patient.",
        }[self]


def check_pair(cbct: Header, ct: Header, *, same_patient: bool = False) -> PatientMatch:
    """`same_patient` overrides patient IDs that differ, as anonymised scans' can."""
    _check_kinds(cbct.kind, ct.kind)
    if not (cbct.patient_id and ct.patient_id):
        return PatientMatch.UNCHECKED
    issuers = {cbct.patient_id_issuer, ct.patient_id_issuer} - {""}
    if cbct.patient_id == ct.patient_id and len(issuers) < 2:
        return PatientMatch.SAME_ID
    if same_patient:
        return PatientMatch.STATED_BY_USER
    what = "patient IDs" if cbct.patient_id != ct.patient_id else "issuers of their patient IDs"
    raise InputError(
        f"The CBCT and the planning CT are of different patients: the {what} differ.",
        Code.DIFFERENT_PATIENTS,
        "If they are one patient's, as anonymised scans can be, give --same-patient.",
    )


def _check_kinds(cbct: Kind | None, ct: Kind | None) -> None:
    """Two CTs pass, as a repeat CT may stand in for the day's CBCT."""
    if cbct is Kind.CT and ct is not Kind.CT:
        also = ", and the one given as the planning CT is a CBCT" if ct is Kind.CBCT else ""
        cause = f"By its DICOM header, the scan given as the CBCT is a fan-beam CT{also}. Are they swapped?"
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    if ct is Kind.CBCT:
        raise InputError("By its DICOM header, the scan given as the planning CT is a CBCT.", Code.WRONG_KIND_OF_SCAN)
