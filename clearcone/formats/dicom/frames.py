"""One DICOM file's slices. A classic file has one, and a multi-frame file describes each on its own."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.uid import ImplicitVRLittleEndian

from clearcone.errors import InputError
from clearcone.units import AIR_HU
from clearcone.formats.dicom.series import damaged

_MACROS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept"), "PixelValueTransformationSequence"),
}


@dataclass(frozen=True)
class Frame:
    header: pydicom.FileDataset
    number: int

    def get(self, keyword: str) -> Any:
        """The frame's own value, or else the one that the file's frames share."""
        own = self.header.get("PerFrameFunctionalGroupsSequence", ())[self.number : self.number + 1]
        groups = (*own, *self.header.get("SharedFunctionalGroupsSequence", ()))
        places = (*(item for group in groups for item in group.get(_MACROS[keyword], ())), self.header)
        stated = (place[keyword] for place in places if keyword in place)
        return next((element.value for element in stated if not element.is_empty), None)

    def position_mm(self, normal: NDArray[np.float64]) -> NDArray[np.float64]:
        stated = np.array(self.get("ImagePositionPatient"), float).reshape(3)
        if not self.number or "PerFrameFunctionalGroupsSequence" in self.header:
            return stated
        return stated + self.number * float(self.get("SpacingBetweenSlices")) * normal  # it states the first alone

    def rescaled(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """With this frame's slope and intercept applied, and NaN for padding that is not air as it is."""
        try:
            slope, intercept = float(self.get("RescaleSlope") or 1), float(self.get("RescaleIntercept") or 0)
        except (TypeError, ValueError) as error:
            raise InputError("A DICOM slice's rescale slope or intercept is not a number.") from error
        values = stored.astype(np.float32) * slope + intercept
        if self.header.Modality == "CT" and (padding := self.header.get("PixelPaddingValue")) is not None:
            # Files disagree on whether these are signed, so they are read as the pixels are.
            limit = self.header.get("PixelPaddingRangeLimit", padding)
            low, high = np.sort(np.array([padding, limit]).astype(stored.dtype))
            if float(high) * slope + intercept > AIR_HU:
                values[(stored >= low) & (stored <= high)] = np.nan
        return values


def frames_of(header: pydicom.FileDataset) -> list[Frame]:
    return [Frame(header, number) for number in range(frame_count(header))]


def frame_count(header: pydicom.FileDataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def read_stored(header: pydicom.FileDataset) -> NDArray[Any]:
    """The file's frames, decompressed, as it stores them."""
    if header.get("BitsAllocated") == 8:
        raise InputError("The DICOM files have 8-bit pixels, which cannot hold a scan's range.")
    with warnings.catch_warnings(action="ignore"):
        try:
            file = pydicom.dcmread(str(header.filename), force=True)
            file.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)  # the default, without a preamble
            stored = file.pixel_array.reshape(frame_count(header), header.Rows, header.Columns)
            unused_bits = header.BitsAllocated - header.BitsStored
        except MemoryError:
            raise
        except Exception as error:  # each decoder fails in its own way
            raise damaged(header) from error
    return stored << unused_bits >> unused_bits  # they can hold an overlay, or lack the sign
