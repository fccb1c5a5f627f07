"""Writes a synthetic CT as a DICOM CT series, built from nothing so that no stale attribute can get in."""

import warnings
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset, validate_file_meta
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from clearcone import __version__
from clearcone.errors import Code, InputError
from clearcone.formats.dicom.identity import KEPT_KEYWORDS, ORIENTATION_BY_POSITION, encoded
from clearcone.formats.kinds import SYNTHETIC_MARK
from clearcone.records.geometry import as_volume, is_square_and_axial
from clearcone.records.header import Header, Kind
from clearcone.records.levels import HIGHEST_AIR_HU
from clearcone.records.scan import Derivation, Scan

_PREAMBLE = bytes(128)
_MOST_TEXT_CHARACTERS, _MOST_DESCRIPTION_CHARACTERS = 1024, 64
_FIRST_SERIES_NUMBER = 10_000  # above those that scanners give
_USUAL_POSITION = "HFS"


def cautions(scan: Scan) -> list[str]:
    """What a planning system may stumble over in this scan's series."""
    problems = {
        "The series has no patient ID, which planning systems can refuse.": not scan.header.patient_id,
        "The scan states no patient position, so the series says head first, supine.": not scan.header.patient_position,
        "The grid is tilted or not square, which planning systems can refuse.": not is_square_and_axial(scan.image),
    }
    return [text for text, applies in problems.items() if applies]


def write_series(scan: Scan, folder: Path) -> None:
    _check_is_synthetic_ct(scan)
    # Axes are swapped or flipped to suit the position; nothing is resampled.
    orientation = ORIENTATION_BY_POSITION[scan.header.patient_position or _USUAL_POSITION]
    image = sitk.DICOMOrient(as_volume(scan.image), orientation)
    shared = Dataset()
    with warnings.catch_warnings(action="ignore"):  # an ID or UID stays as the source has it, valid or not
        shared.update(_series_attributes(scan.header, scan.derivation or Derivation("")) | _image_attributes(image))
    normal = np.reshape(image.GetDirection(), (3, 3))[:, 2]
    folder.mkdir()
    for index, hu in enumerate(sitk.GetArrayViewFromImage(image)):
        meta = FileMetaDataset()
        meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = CTImageStorage, generate_uid()
        meta.TransferSyntaxUID = ExplicitVRLittleEndian
        validate_file_meta(meta)  # fills in the version and the implementation
        meta.FileMetaInformationGroupLength = 0  # pydicom sets it when it is there
        path = folder / f"CT{index + 1:04}.dcm"
        file = FileDataset(path, shared, _PREAMBLE, meta, is_implicit_VR=False, is_little_endian=True)
        position_mm = image.TransformIndexToPhysicalPoint((0, 0, index))
        file.SOPInstanceUID, file.InstanceNumber = meta.MediaStorageSOPInstanceUID, index + 1
        file.ImagePositionPatient, file.SliceLocation = _decimals(position_mm), _decimals([normal @ position_mm])
        file.PixelData = hu.astype("<i2").tobytes()
        file.save_as(path)


def _check_is_synthetic_ct(scan: Scan) -> None:
    header, lowest = scan.header, sitk.GetArrayViewFromImage(scan.image).min()
    if header.kind is Kind.MR or lowest > HIGHEST_AIR_HU:
        cause = "Only CT can be written as DICOM, and this image is MR or not in HU. Name an image file."
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    if header.modality and header.kind is not Kind.SYNTHETIC_CT:
        cause = "The series would be marked as synthetic CT, and this scan has not been translated."
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    if scan.image.GetPixelID() != sitk.sitkInt16:
        raise InputError("Only int16 HU can be written as DICOM.")


def _series_attributes(header: Header, derivation: Derivation) -> dict[Any, Any]:
    now = datetime.now().replace(microsecond=0)
    moment = header.acquired or now
    derivation_text = f"{SYNTHETIC_MARK}. {derivation.description}".strip()[:_MOST_TEXT_CHARACTERS]
    where_unknown = {
        **dict.fromkeys(set(KEPT_KEYWORDS) - {"IssuerOfPatientID"}, ""),
        **_dated(moment, "Study"),
        "StudyID": "1",
        "StudyInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "PatientPosition": _USUAL_POSITION,
        "Manufacturer": "ClearCone",
        "SeriesDescription": _description(header, moment, derivation),
    }
    second_of_year = int((moment - datetime(moment.year, 1, 1)).total_seconds())
    return {
        **where_unknown,
        **{keyword: value for keyword, value in encoded(header, derivation_text).items() if value},
        **_dated(moment, "Series", "Content", *["Acquisition"] * bool(header.acquired)),
        **_dated(now, "InstanceCreation"),
        **_reference_to(header),
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "SeriesInstanceUID": generate_uid(),
        # Many linacs give every CBCT one number. This one follows the fractions' order.
        "SeriesNumber": _FIRST_SERIES_NUMBER + 2 * second_of_year + derivation.is_filled,
        "DerivationDescription": derivation_text,
        "SoftwareVersions": f"ClearCone {__version__}",
        **dict.fromkeys(("AcquisitionNumber", "Laterality"), None),
    }


def _description(header: Header, moment: datetime, derivation: Derivation) -> str:
    """Planning systems cut it short, so what tells exports apart comes first."""
    when = f"{'' if header.acquired else 'made '}{moment:%Y-%m-%d %H:%M:%S}"
    text = f"{SYNTHETIC_MARK} {when} {'filled' if derivation.is_filled else 'unfilled'}"
    return (f"{text}, CBCT {header.series_number}" if header.series_number else text)[:_MOST_DESCRIPTION_CHARACTERS]


def _dated(moment: datetime, *events: str) -> dict[str, str]:
    time = f"{moment:%H%M%S.%f}".rstrip("0").rstrip(".")
    return {f"{event}{part}": text for event in events for part, text in (("Date", f"{moment:%Y%m%d}"), ("Time", time))}


def _reference_to(source: Header) -> dict[str, list[Dataset]]:
    if not (source.study_uid and source.series_uid):
        return {}
    series = Dataset()
    series.StudyInstanceUID, series.SeriesInstanceUID = source.study_uid, source.series_uid
    series.PurposeOfReferenceCodeSequence = []
    return {"RelatedSeriesSequence": [series]}


def _image_attributes(image: sitk.Image) -> dict[Any, Any]:
    column_mm, row_mm, slice_mm = image.GetSpacing()
    return {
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
    """Decimal strings of 16 characters at most, and with no negative zero."""
    return [format_number_as_ds(float(number) + 0.0) for number in numbers]
