"""Writes a synthetic CT as a DICOM CT series, built from nothing so that no stale attribute can get in."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage, generate_uid

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.objects import (
    MOST_DESCRIPTION_CHARACTERS,
    Attributes,
    Images,
    dated,
    decimals,
    item,
    plane_attributes,
    save,
    series_attributes,
)
from clearcone.formats.kinds import SYNTHETIC_MARK
from clearcone.records.geometry import as_volume, is_square_and_axial
from clearcone.records.header import ORIENTATION_BY_POSITION, Header, Kind
from clearcone.records.levels import HIGHEST_AIR_HU
from clearcone.records.scan import Derivation, Scan

_MOST_TEXT_CHARACTERS = 1024
_FIRST_SERIES_NUMBER = 10_000  # above those that scanners give
_USUAL_POSITION = "HFS"


def cautions(scan: Scan) -> list[str]:
    """What a planning system may stumble over in this scan's series."""
    problems = {
        "The series has no patient ID, which planning systems can refuse.": not scan.header.patient_id,
        "The scan states no patient position, so the series says head first, supine.": not scan.header.patient_position,
        "The grid is tilted or not square, which planning systems can refuse. `export` can resample it to a square "
        "grid.": not is_square_and_axial(scan.image),
    }
    return [text for text, applies in problems.items() if applies]


@dataclass(frozen=True)
class WrittenSeries(Images):
    grid: sitk.Image  # with its slices in the order of `uids`


def write_series(scan: Scan, folder: Path) -> WrittenSeries:
    _check_is_synthetic_ct(scan)
    return write_slices(scan, _series_attributes(scan.header, scan.derivation or Derivation("")), folder)


def write_slices(scan: Scan, attributes: Attributes, folder: Path) -> WrittenSeries:
    # Axes are swapped or flipped to suit the position; nothing is resampled.
    orientation = ORIENTATION_BY_POSITION[scan.header.patient_position or _USUAL_POSITION]
    image = sitk.DICOMOrient(as_volume(scan.image), orientation)
    shared = item(**attributes, **_image_attributes(image))
    normal = np.reshape(image.GetDirection(), (3, 3))[:, 2]
    uids = tuple(generate_uid() for _ in range(image.GetDepth()))
    folder.mkdir()
    for index, hu in enumerate(sitk.GetArrayViewFromImage(image)):
        position_mm = image.TransformIndexToPhysicalPoint((0, 0, index))
        shared.SOPInstanceUID, shared.InstanceNumber = uids[index], index + 1
        shared.ImagePositionPatient, shared.SliceLocation = decimals(position_mm), decimals([normal @ position_mm])
        shared.PixelData = hu.astype("<i2").tobytes()
        save(shared, folder / f"CT{index + 1:04}.dcm")
    place = {
        key: attributes[key] for key in ("StudyInstanceUID", "FrameOfReferenceUID", "StudyID", "StudyDate", "StudyTime")
    }
    header = replace(
        scan.header, identity={**scan.header.identity, **place}, series_uid=attributes["SeriesInstanceUID"]
    )
    return WrittenSeries(header, uids, image)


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


def _series_attributes(header: Header, derivation: Derivation) -> Attributes:
    moment = header.acquired or datetime.now().replace(microsecond=0)
    derivation_text = f"{SYNTHETIC_MARK}. {derivation.description}".strip()[:_MOST_TEXT_CHARACTERS]
    where_unknown = {"PatientPosition": _USUAL_POSITION, "SeriesDescription": _description(header, moment, derivation)}
    second_of_year = int((moment - datetime(moment.year, 1, 1)).total_seconds())
    return {
        **series_attributes(header, moment, derivation_text, where_unknown),
        **dated(moment, "Content", *["Acquisition"] * bool(header.acquired)),
        **_reference_to(header),
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        # Many linacs give every CBCT one number. This one follows the fractions' order.
        "SeriesNumber": _FIRST_SERIES_NUMBER + 2 * second_of_year + derivation.is_filled,
        "DerivationDescription": derivation_text,
        **dict.fromkeys(("AcquisitionNumber", "Laterality"), None),
    }


def _description(header: Header, moment: datetime, derivation: Derivation) -> str:
    """Planning systems cut it short, so what tells exports apart comes first."""
    when = f"{'' if header.acquired else 'made '}{moment:%Y-%m-%d %H:%M:%S}"
    text = f"{SYNTHETIC_MARK} {when} {'filled' if derivation.is_filled else 'unfilled'}"
    return (f"{text}, CBCT {header.series_number}" if header.series_number else text)[:MOST_DESCRIPTION_CHARACTERS]


def _reference_to(source: Header) -> dict[str, list[Dataset]]:
    if not (source.study_uid and source.series_uid):
        return {}
    series = Dataset()
    series.StudyInstanceUID, series.SeriesInstanceUID = source.study_uid, source.series_uid
    series.PurposeOfReferenceCodeSequence = []
    return {"RelatedSeriesSequence": [series]}


def _image_attributes(image: sitk.Image) -> Attributes:
    return {
        **plane_attributes(image),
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
