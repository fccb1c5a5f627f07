"""Whose an export is: the attributes that it keeps from its source, and those that a user may state."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pydicom import charset, config, datadict, valuerep

from clearcone.errors import Code, InputError
from clearcone.records.header import ORIENTATION_BY_POSITION, Header

_OF_THE_PATIENTS_STUDY = ("IssuerOfPatientID", "StudyInstanceUID", "StudyID", "AccessionNumber")
KEPT_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition", *_OF_THE_PATIENTS_STUDY),
    *("StudyDate", "StudyTime", "StudyDescription", "ReferringPhysicianName"),
    *("FrameOfReferenceUID", "PositionReferenceIndicator", "KVP"),
)
# Never copied, or a planning system would choose the CBCT's density table.
_EQUIPMENT_KEYWORDS = ("Manufacturer", "ManufacturerModelName", "StationName", "DeviceSerialNumber", "InstitutionName")
_STATED_KEYWORDS = (*KEPT_KEYWORDS, *_EQUIPMENT_KEYWORDS, "SeriesDescription")
_CHOICES = {"PatientSex": ("M", "F", "O"), "PatientPosition": tuple(ORIENTATION_BY_POSITION)}
_FORMS = {"DA": "YYYYMMDD", "TM": "HHMMSS", "DS": "a number", "UI": "a UID", "SH": "plain text of up to 16 characters"}
_UTF_8 = "ISO_IR 192"


def check_stated(stated: Mapping[str, str]) -> None:
    for keyword, value in stated.items():
        if keyword not in _STATED_KEYWORDS:
            cause = f"Cannot set the DICOM attribute {keyword!r}. Choose from: {', '.join(_STATED_KEYWORDS)}."
            raise InputError(cause, Code.BAD_SETTING)
        if not isinstance(value, str) or not is_valid(keyword, value):
            form = _FORMS.get(datadict.dictionary_VR(keyword), "plain text of up to 64 characters")
            form = " or ".join(_CHOICES.get(keyword, [form]))
            raise InputError(f"{value!r} is no valid {keyword}, which is {form}.", Code.BAD_SETTING)


def is_valid(keyword: str, value: str) -> bool:
    kind = datadict.dictionary_VR(keyword)
    try:
        valuerep.validate_value(kind, value, config.RAISE)
        if kind == "DA":
            datetime.strptime(value, "%Y%m%d")
    except ValueError:
        return False
    return value in _CHOICES.get(keyword, [value]) and "\\" not in value and value.isprintable()


def restated(header: Header, stated: Mapping[str, str]) -> Header:
    """With a user's values. A study has one patient, so another patient ID leaves the source's study behind."""
    check_stated(stated)
    stated = {keyword: value.strip() for keyword, value in stated.items()}  # spaces around it mean nothing in DICOM
    dropped = set(stated)
    if header.patient_id and stated.get("PatientID", header.patient_id) != header.patient_id:
        if header.study_uid and stated.get("StudyInstanceUID") == header.study_uid:
            raise InputError("Another PatientID needs a new study. Leave StudyInstanceUID out.", Code.BAD_SETTING)
        dropped.update(_OF_THE_PATIENTS_STUDY)
    identity = {keyword: value for keyword, value in header.identity.items() if keyword not in dropped}
    return replace(
        header,
        identity=identity | stated,
        encoded_identity={key: value for key, value in header.encoded_identity.items() if key in identity},
        series_uid=header.series_uid if "StudyInstanceUID" in identity else "",  # it can only be found in its study
    )


def encoded(header: Header, new_text: str) -> dict[str, object]:
    """The identity's attributes as they are to be written beside `new_text`, with their character set.

    The source's bytes pass through as they are, unless new text needs UTF-8.
    """
    kept = header.encoded_identity
    new_text += "".join(value for keyword, value in header.identity.items() if keyword not in kept)
    if new_text.isascii() or _can_spell(header.character_set, new_text):
        declared = {"SpecificCharacterSet": list(header.character_set)} if header.character_set else {}
        return {**header.identity, **kept, **declared}
    if header.character_set:
        return {**header.identity, "SpecificCharacterSet": _UTF_8}
    for keyword, value in kept.items():
        if value.decode(errors="ignore").encode() != value:
            raise InputError(
                f"The scan's {keyword} is in a character set that its files do not declare, so it cannot be written "
                "beside new text that needs UTF-8.",
                advice=f"State it with --tag {keyword}=..., or keep to ASCII.",
            )
    return {**header.identity, **kept, "SpecificCharacterSet": _UTF_8}


def _can_spell(character_set: tuple[str, ...], text: str) -> bool:
    """Only for a set without code extensions, whose switching rules differ between readers."""
    with suppress(UnicodeError, KeyError):
        return (
            len(character_set) == 1
            and "2022" not in character_set[0]
            and bool(text.encode(charset.python_encoding[character_set[0]]))
        )
    return False
