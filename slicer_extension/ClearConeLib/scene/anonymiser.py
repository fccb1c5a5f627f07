"""DICOM files on their way to the server, and back. None of this touches the scene, so it may run in a thread.

Only what is listed here is sent: numbers, dates, coded terms, pixels and a few texts. So a name in a comment or in a
private attribute stays behind, although nobody foresaw it.
"""

from __future__ import annotations

import io
import re
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import pydicom
from pydicom import datadict

from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.dicom_files import (
    as_bytes,
    name_of,
    read_header,
    restore_aliases,
    set_unchecked,
    text_of,
    vr_of,
    with_attributes,
)

_PLAIN_VRS = frozenset("AT CS DA DS DT FD FL IS SL SS SV TM UL US UV".split())  # noqa: SIM905
_BINARY = ("PixelData", "FileMetaInformationVersion")
_ALIASED = ("PatientID", "IssuerOfPatientID", "RTPlanLabel", "RTPlanName", "StructureSetLabel", "BeamName")
_UNDERSTOOD = (  # by the server, so they go as they are, less any name or ID in them
    *("ROIName", "Manufacturer", "ManufacturerModelName", "FluenceModeID", "PositionReferenceIndicator"),
    *("CodeValue", "CodingSchemeDesignator", "RescaleType", "ContentLabel"),
)
_DESCRIPTIONS = ("SeriesDescription", "DerivationDescription")
_TELLING_WORDS = re.compile(r"^ClearCone review|^Synthetic CT|cbct|cone.?beam|(?<![a-z])(?:p|4d)?ct(?![a-z])", re.I)
_UID = re.compile(r"\d+(\.\d+)+")
_STANDARD_UID_ROOT = "1.2.840.10008."
_PATIENT_GROUP = 0x0010
_SHORTEST_NAME = 3  # letters; an initial would match half of all structures
_FIRST_ALIAS_BIRTH = date(1800, 1, 1)
_PATIENT_KEYWORDS = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyID", "AccessionNumber", "StudyDescription", "ReferringPhysicianName"),
)


class Anonymiser:
    def __init__(self) -> None:
        self.aliases = Aliases()
        self._births: dict[str, str] = {}
        self._sources: dict[tuple[str, str], Path] = {}  # a file for each patient's study

    def anonymised(self, path: Path) -> bytes:
        file = pydicom.dcmread(path, force=True)
        self._sources.setdefault(_study_of(file), path)
        name, birth, own_words = name_of(file), text_of(file, "PatientBirthDate"), _own_words(file)
        for part in (file.file_meta, file):
            self._clean(part, own_words)
        file.PatientName = self.aliases.of_text(name)
        if birth:  # the server compares birth dates too
            day = _FIRST_ALIAS_BIRTH + timedelta(len(self._births))
            file.PatientBirthDate = self._births.setdefault(birth, day.isoformat().replace("-", ""))
        file.preamble = file.preamble and bytes(len(file.preamble))
        return as_bytes(file)

    def restored(self, content: bytes) -> bytes:
        """A file that the server has made for one of the studies that it got."""
        file = pydicom.dcmread(io.BytesIO(content))
        restore_aliases(file, self.aliases)
        source = self._sources.get(_study_of(file))
        return with_attributes(file, source, _PATIENT_KEYWORDS) if source else as_bytes(file)

    def birth_date(self, patient_id: str) -> str:
        paths = (path for (own_id, _), path in self._sources.items() if own_id == patient_id)
        return next(filter(None, (text_of(read_header(path), "PatientBirthDate") for path in paths)), "")

    def _clean(self, part: pydicom.Dataset, own_words: re.Pattern[str]) -> None:
        """What is kept is not parsed, as a structure set holds millions of numbers."""
        for tag in list(part.keys()):
            keyword, vr = datadict.keyword_for_tag(tag), vr_of(part, tag)
            if tag.is_private_creator:  # it names the machine's maker
                continue
            if keyword in _ALIASED:
                set_unchecked(part, tag, vr, self.aliases.of_text(text_of(part, keyword)))
            elif tag.is_private or tag.group == _PATIENT_GROUP or keyword == "IconImageSequence":
                del part[tag]
            elif vr == "SQ":
                for item in part[tag].value:
                    self._clean(item, own_words)
            elif vr == "UI":
                if not keyword.endswith("ClassUID"):
                    set_unchecked(part, tag, vr, [self._uid(uid) for uid in _uids(part, tag)])
            elif keyword in _UNDERSTOOD:
                set_unchecked(
                    part, tag, vr, own_words.sub(lambda word: self.aliases.of_text(word[0]), text_of(part, keyword))
                )
            elif keyword in _DESCRIPTIONS:
                set_unchecked(part, tag, vr, " ".join(_TELLING_WORDS.findall(text_of(part, keyword))))
            elif keyword == "ContentDescription" and _UID.fullmatch(uid := text_of(part, keyword)):
                set_unchecked(part, tag, vr, self._uid(uid))  # Varian's way to name a match's plan
            elif keyword not in _BINARY and vr.split()[0] not in _PLAIN_VRS:
                del part[tag]

    def _uid(self, uid: str) -> str:
        return uid if uid.startswith(_STANDARD_UID_ROOT) else self.aliases.of_uid(uid)


def _study_of(file: pydicom.Dataset) -> tuple[str, str]:
    return text_of(file, "PatientID"), text_of(file, "StudyInstanceUID")


def _own_words(file: pydicom.Dataset) -> re.Pattern[str]:
    """Finds the patient's ID and names, as in a structure that is called after them."""
    words = [*re.findall(r"[^\W\d_]+", text_of(file, "PatientName")), text_of(file, "PatientID")]
    words = sorted((word for word in words if len(word) >= _SHORTEST_NAME or not word.isascii()), key=len, reverse=True)
    patterns = (
        rf"(?<!\d){word}(?!\d)" if word.isdigit() else rf"(?<![a-z]){re.escape(word)}(?![a-z])" for word in words
    )
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _uids(part: pydicom.Dataset, tag: Any) -> list[str]:
    """Unchecked: pydicom would quote a malformed one in Slicer's log."""
    stored = part.get_item(tag).value or ""
    stored = stored.decode("latin-1").strip("\0 ") if isinstance(stored, bytes) else stored
    return stored.split("\\") if isinstance(stored, str) else list(stored)
