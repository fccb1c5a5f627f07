"""Whose scan it is: the DICOM attributes that a derived series keeps. Nothing else is ever copied."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

from pydicom import config, datadict, valuerep

from clearcone.errors import InputError
from clearcone.formats.dicom.series import choose_series
from clearcone.formats.suffixes import image_suffix

KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription", "AccessionNumber"),
    *("ReferringPhysicianName", "FrameOfReferenceUID", "PositionReferenceIndicator", "KVP"),
)
_CHOICES = {
    "PatientSex": ("M", "F", "O"),
    "PatientPosition": ("HFS", "HFP", "FFS", "FFP", "HFDL", "HFDR", "FFDL", "FFDR"),
}
# They tie the series to its patient.
_ALWAYS_KEPT = ("PatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID")


def read_identity(path: Path, series: str | None = None) -> dict[str, str]:
    """Empty unless the scan is DICOM. Values that the standard forbids, such as impossible dates, are left out."""
    if not path.exists() or (path.is_file() and image_suffix(path)):
        return {}
    chosen = choose_series(path, series)
    values = {keyword: chosen.tag(keyword) for keyword in KEYWORDS}
    return {key: value for key, value in values.items() if value and (key in _ALWAYS_KEPT or _is_valid(key, value))}


def identity_for(path: Path, series: str | None, assignments: Iterable[str]) -> dict[str, str]:
    """A scan's identity, changed by words such as `PatientID=123`."""
    stated = dict(word.partition("=")[::2] for word in assignments)
    check_identity(stated)
    return read_identity(path, series) | stated


def check_identity(given: Mapping[str, str]) -> None:
    """For values that a user states."""
    for keyword, value in given.items():
        if keyword not in KEYWORDS:
            raise InputError(f"Cannot set the DICOM attribute {keyword!r}. Choose from: {', '.join(KEYWORDS)}.")
        if not isinstance(value, str) or not _is_valid(keyword, value):
            raise InputError(f"{value!r} is no valid {keyword}.")


def _is_valid(keyword: str, value: str) -> bool:
    kind = datadict.dictionary_VR(keyword)
    try:
        valuerep.validate_value(kind, value, config.RAISE)
        if kind == "DA":
            datetime.strptime(value, "%Y%m%d")
    except ValueError:
        return False
    return value in _CHOICES.get(keyword, [value]) and "\\" not in value and value.isprintable()
