"""One object that a sender wants stored, and the causes for which it can be refused."""

import io
from collections.abc import Set
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Self

import numpy as np
import pydicom
from pydicom import Dataset, FileDataset, Sequence, uid
from pydicom.datadict import keyword_for_tag
from pydicom.dataelem import RawDataElement

from clearcone.formats.dicom.frames import frame_count
from clearcone.node.approval import APPROVAL_KEYWORDS, APPROVED_CLASSES

_UNDEFINED_LENGTH = 0xFFFFFFFF
# An archive or a codec writes these anew for each copy of an object.
_OF_THE_COPY = frozenset({
    "InstanceCreationDate", "InstanceCreationTime", "InstanceCreatorUID", "SpecificCharacterSet",
    "DerivationDescription", "DerivationCodeSequence", "PixelData", "DataSetTrailingPadding",
})  # fmt: skip


class Cause(Enum):
    """A C-STORE's status, and a comment of up to 64 characters."""

    NO_ROOM = 0xA700, "The node cannot write to its disk. It may be full."
    MISLABELLED = 0xA900, "The object's class or UID is not that of the request."
    DAMAGED = 0xC000, "The object is damaged or cut short."
    NOT_IDENTIFIED = 0xC001, "The object has no patient ID, or no series UID."
    OTHER_CONTENT = 0xC002, "This UID is known here, with other content."
    OTHER_PATIENT = 0xC002, "This UID is known here, under another patient ID."


class Refused(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause
        self.status, self.comment = cause.value


@dataclass(frozen=True)
class Incoming:
    content: bytes  # of its file
    file: FileDataset
    uid: str
    series_uid: str
    patient_id: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        try:
            file = pydicom.dcmread(io.BytesIO(content))
            is_cut_short, meta = not is_whole(file), file.file_meta
            stated = (meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID)
            is_as_stated = stated == (file.SOPClassUID, file.SOPInstanceUID)
            series_uid, patient_id = (str(file.get(key) or "").strip() for key in ("SeriesInstanceUID", "PatientID"))
        except Exception as error:  # a damaged object can break the parser in any way
            raise Refused(Cause.DAMAGED) from error
        if is_cut_short:
            raise Refused(Cause.DAMAGED)
        if not is_as_stated:
            raise Refused(Cause.MISLABELLED)
        if not (series_uid and patient_id):
            raise Refused(Cause.NOT_IDENTIFIED)
        return cls(content, file, str(file.SOPInstanceUID), series_uid, patient_id)

    @property
    def has_approval(self) -> bool:
        return self.file.SOPClassUID in APPROVED_CLASSES

    def equals(self, path: Path) -> bool:
        """In what it says beside its approval, as a second copy can come in another transfer syntax."""
        if (known := path.read_bytes()) == self.content:
            return True
        try:
            one, other = (pydicom.dcmread(io.BytesIO(content)) for content in (known, self.content))
            if not _say_the_same(one, other, APPROVAL_KEYWORDS if self.has_approval else frozenset()):
                return False
            return one.get("PixelData") == other.get("PixelData") or np.array_equal(one.pixel_array, other.pixel_array)
        except Exception as error:
            raise Refused(Cause.DAMAGED) from error


def is_whole(file: FileDataset) -> bool:
    """pydicom reads an object that ends too early without complaint."""
    last = file.get_item(max(file.keys()))
    if isinstance(last, RawDataElement) and last.length not in (_UNDEFINED_LENGTH, len(last.value or b"")):
        return False
    if not ("Rows" in file or file.SOPClassUID == uid.CTImageStorage):
        return True
    if not (pixels := file.get_item("PixelData")) or file.file_meta.TransferSyntaxUID.is_compressed:
        return bool(pixels)
    return len(pixels.value) * 8 >= file.Rows * file.Columns * file.BitsAllocated * frame_count(file)


def _say_the_same(one: Dataset, other: Dataset, beside: Set[str] = frozenset()) -> bool:
    """Without private attributes, which have no keyword, and whose type is lost in an implicit syntax."""
    for keyword in set(map(keyword_for_tag, {*one.keys(), *other.keys()})) - {"", *_OF_THE_COPY, *beside}:
        raw = [element.value for file in (one, other) if (element := file.get_item(keyword)) is not None]
        if len(raw) == 2 and isinstance(raw[0], bytes) and raw[0] == raw[1]:
            continue  # decoding a structure set's contours would take many seconds
        first, second = _value(one, keyword), _value(other, keyword)
        if isinstance(first, Sequence) and isinstance(second, Sequence):
            if len(first) != len(second) or not all(map(_say_the_same, first, second)):
                return False
        elif first != second:
            return False
    return True


def _value(file: Dataset, keyword: str) -> object:
    return file[keyword].value if keyword in file and not file[keyword].is_empty else None
