"""Writes a synthetic CT as a DICOM CT series, built from nothing so that no stale attribute can get in."""

import warnings
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset, validate_file_meta
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from clearcone import __version__
from clearcone.errors import InputError
from clearcone.formats.dicom.identity import KEYWORDS
from clearcone.records.geometry import as_volume

_PREAMBLE = bytes(128)
_MOST_TEXT_CHARACTERS = 1024


def write_series(image: sitk.Image, folder: Path, identity: Mapping[str, str], derivation: str) -> None:
    if image.GetPixelID() != sitk.sitkInt16:
        raise InputError("Only int16 HU can be written as DICOM.")
    if "PatientPosition" not in identity:
        warnings.warn("The scan states no patient position, so the series says head first, supine.", stacklevel=3)
    image = _axial(as_volume(image), keep_flips="PatientPosition" in identity)
    shared = _series_attributes(image, identity, derivation)
    normal = np.reshape(image.GetDirection(), (3, 3))[:, 2]
    folder.mkdir()
    for index, hu in enumerate(sitk.GetArrayViewFromImage(image)):
        meta = FileMetaDataset()
        meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = CTImageStorage, generate_uid()
        meta.TransferSyntaxUID = ExplicitVRLittleEndian
        validate_file_meta(meta)  # fills in the version and the implementation
        meta.FileMetaInformationGroupLength = 0  # pydicom sets it when it is there
        path = folder / f"CT{index + 1:04}.dcm"
        file = FileDataset(path, Dataset(), _PREAMBLE, meta, is_implicit_VR=False, is_little_endian=True)
        position_mm = image.TransformIndexToPhysicalPoint((0, 0, index))
        with warnings.catch_warnings(action="ignore"):  # an ID or UID stays as the source has it, valid or not
            file.update(shared)
        file.SOPInstanceUID, file.InstanceNumber = meta.MediaStorageSOPInstanceUID, index + 1
        file.ImagePositionPatient, file.SliceLocation = _decimals(position_mm), _decimals([normal @ position_mm])
        file.PixelData = hu.astype("<i2").tobytes()
        file.save_as(path)


def _axial(image: sitk.Image, *, keep_flips: bool) -> sitk.Image:
    """Slices across the body, in a right-handed grid. Axes are swapped or flipped; nothing is resampled."""
    direction = np.reshape(image.GetDirection(), (3, 3))
    is_axial = np.abs(direction[:, 2]).argmax() == 2 and np.linalg.det(direction) > 0
    return image if keep_flips and is_axial else sitk.DICOMOrient(image, "LPS")


def _series_attributes(image: sitk.Image, identity: Mapping[str, str], derivation: str) -> dict[Any, Any]:
    date, time = datetime.now().strftime("%Y%m%d %H%M%S").split()
    column_mm, row_mm, slice_mm = image.GetSpacing()
    unknown = {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid(), "PatientPosition": "HFS"}
    return {
        "SpecificCharacterSet": "ISO_IR 192",
        **dict.fromkeys(KEYWORDS, ""),
        **unknown,
        **identity,
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "SeriesInstanceUID": generate_uid(),
        "SeriesNumber": 9001,
        "SeriesDescription": "Synthetic CT from CBCT (ClearCone)",
        "DerivationDescription": f"Synthetic CT. {derivation}".strip()[:_MOST_TEXT_CHARACTERS],
        "Manufacturer": "ClearCone",
        "SoftwareVersions": __version__,
        **dict.fromkeys(("SeriesDate", "ContentDate"), date),
        **dict.fromkeys(("SeriesTime", "ContentTime"), time),
        **dict.fromkeys(("AcquisitionNumber", "Laterality"), None),
        "ImageOrientationPatient": _decimals(np.reshape(image.GetDirection(), (3, 3)).T[:2].ravel()),
        "PixelSpacing": _decimals([row_mm, column_mm]),
        "SliceThickness": _decimals([slice_mm]),
        "Rows": image.GetHeight(),
        "Columns": image.GetWidth(),
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": "0",
        "RescaleSlope": "1",
        "RescaleType": "HU",
        "WindowCenter": "40",
        "WindowWidth": "400",
    }


def _decimals(numbers: Iterable[float]) -> list[str]:
    """Decimal strings of 16 characters at most."""
    return [format_number_as_ds(float(number)) for number in numbers]
