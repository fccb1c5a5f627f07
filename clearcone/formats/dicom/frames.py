"""One DICOM file's slices. A classic file has one, and a multi-frame file describes each on its own."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.uid import ImplicitVRLittleEndian

from clearcone.errors import Code, InputError
from clearcone.units import AIR_HU

_MACROS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    **dict.fromkeys(("PixelSpacing", "SliceThickness", "SpacingBetweenSlices"), "PixelMeasuresSequence"),
    **dict.fromkeys(("RescaleSlope", "RescaleIntercept"), "PixelValueTransformationSequence"),
}


@dataclass(frozen=True)
class Frame:
    file: pydicom.FileDataset
    number: int

    def get(self, keyword: str) -> Any:
        """The frame's own value, or else the one that the file's frames share."""
        own = self.file.get("PerFrameFunctionalGroupsSequence", ())[self.number : self.number + 1]
        groups = (*own, *self.file.get("SharedFunctionalGroupsSequence", ()))
        places = (*(item for group in groups for item in group.get(_MACROS[keyword], ())), self.file)
        stated = (place[keyword] for place in places if keyword in place)
        return next((element.value for element in stated if not element.is_empty), None)

    def stated_position(self) -> tuple[float, ...] | None:
        """None if it is unusable, or only that of the file's first frame."""
        with suppress(TypeError, ValueError):
            if self._states_its_position:
                return tuple(round(float(mm), 1) for mm in self.get("ImagePositionPatient"))
        return None

    @property
    def _states_its_position(self) -> bool:
        return not self.number or "PerFrameFunctionalGroupsSequence" in self.file

    def position_mm(self, normal: NDArray[np.float64]) -> NDArray[np.float64]:
        stated = np.array(self.get("ImagePositionPatient"), float).reshape(3)
        if self._states_its_position:
            return stated
        return stated + self.number * float(self.get("SpacingBetweenSlices")) * normal  # it states the first alone

    def rescaled(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """With this frame's slope and intercept applied, and NaN for padding that is not air as it is."""
        try:
            slope, intercept = float(self.get("RescaleSlope") or 1), float(self.get("RescaleIntercept") or 0)
        except (TypeError, ValueError) as error:
            raise InputError("A DICOM slice's rescale slope or intercept is not a number.") from error
        values = stored.astype(np.float32) * slope + intercept
        if self.file.Modality == "CT" and (padding := self.file.get("PixelPaddingValue")) is not None:
            # Files disagree on whether these are signed, so they are read as the pixels are.
            limit = self.file.get("PixelPaddingRangeLimit", padding)
            low, high = np.sort(np.array([padding, limit]).astype(stored.dtype))
            if float(high) * slope + intercept > AIR_HU:
                values[(stored >= low) & (stored <= high)] = np.nan
        return values


def frames_of(file: pydicom.FileDataset) -> list[Frame]:
    return [Frame(file, number) for number in range(frame_count(file))]


def frame_count(file: pydicom.FileDataset) -> int:
    return int(file.get("NumberOfFrames") or 1)


def read_stored(file: pydicom.FileDataset) -> NDArray[Any]:
    """The file's frames, decompressed, as it stores them."""
    if file.get("BitsAllocated") == 8:
        raise InputError("The DICOM files have 8-bit pixels, which cannot hold a scan's range.")
    with warnings.catch_warnings(action="ignore"):
        try:
            whole = pydicom.dcmread(str(file.filename), force=True)
            whole.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)  # the default, without a preamble
            stored = whole.pixel_array.reshape(frame_count(file), file.Rows, file.Columns)
            unused_bits = file.BitsAllocated - file.BitsStored
        except MemoryError:
            raise
        except Exception as error:  # each decoder fails in its own way
            raise damaged(file) from error
    return stored << unused_bits >> unused_bits  # they can hold an overlay, or lack the sign


def damaged(file: pydicom.FileDataset) -> InputError:
    return InputError(f"A DICOM file is damaged or cut short: {Path(str(file.filename)).name}.", Code.DAMAGED_FILE)
