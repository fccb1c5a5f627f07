"""One object that a sender wants stored, and the causes for which it can be refused."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Self

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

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


class Refused(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause
        self.status, self.comment = cause.value


@dataclass(frozen=True)
class Incoming:
    content: bytes  # of its file
    uid: str
    series_uid: str
    patient_id: str

    @classmethod
    def of(cls, content: bytes) -> Self:
        try:
            file = pydicom.dcmread(io.BytesIO(content))
            is_whole, meta = _is_whole(file), file.file_meta
            stated = (meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID)
            is_as_stated = stated == (file.SOPClassUID, file.SOPInstanceUID)
            series_uid, patient_id = (str(file.get(key) or "").strip() for key in ("SeriesInstanceUID", "PatientID"))
        except Exception as error:  # a damaged object can break the parser in any way
            raise Refused(Cause.DAMAGED) from error
        if not is_whole:
            raise Refused(Cause.DAMAGED)
        if not is_as_stated:
            raise Refused(Cause.MISLABELLED)
        if not (series_uid and patient_id):
            raise Refused(Cause.NOT_IDENTIFIED)
        return cls(content, str(file.SOPInstanceUID), series_uid, patient_id)

    def equals(self, path: Path) -> bool:
        """In what it says, as a second copy can come in another transfer syntax."""
        if (known := path.read_bytes()) == self.content:
            return True
        try:
            one, other = (pydicom.dcmread(io.BytesIO(content)) for content in (known, self.content))
            if dict(_statements(one)) != dict(_statements(other)):
                return False
            return one.get("PixelData") == other.get("PixelData") or np.array_equal(one.pixel_array, other.pixel_array)
        except Exception as error:
            raise Refused(Cause.DAMAGED) from error


def _is_whole(file: Dataset) -> bool:
    """pydicom reads an object that ends too early without complaint."""
    last = file.get_item(max(file.keys()))
    if isinstance(last, RawDataElement) and last.length not in (_UNDEFINED_LENGTH, len(last.value or b"")):
        return False
    return "PixelData" in file or not ("Rows" in file or file.SOPClassUID == uid.CTImageStorage)


def _statements(file: Dataset) -> Iterator[tuple[str, object]]:
    """Without private attributes, which have no keyword, and whose type is lost in an implicit syntax."""
    for element in file:
        if element.keyword and element.keyword not in _OF_THE_COPY and not element.is_empty:
            value = [dict(_statements(item)) for item in element.value] if element.VR == "SQ" else element.value
            yield element.keyword, value
