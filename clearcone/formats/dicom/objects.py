"""What all DICOM objects share: opening one, its patient, study and series, and saving it."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileDataset, FileMetaDataset, validate_file_meta
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from clearcone import __version__
from clearcone.errors import Code, InputError
from clearcone.formats.dicom.identity import KEPT_KEYWORDS, encoded
from clearcone.records.header import Header

Attributes = dict[str, Any]
MOST_DESCRIPTION_CHARACTERS = 64
_PREAMBLE = bytes(128)
_OF_IMAGES = ("PatientPosition", "KVP")


@dataclass(frozen=True)
class Images:
    """A CT series, as another object refers to it."""

    header: Header
    uids: tuple[str, ...]

    @property
    def references(self) -> list[Dataset]:
        return [reference(CTImageStorage, uid) for uid in self.uids]


@contextmanager
def opened(path: Path | str, what: str, *, stop_before_pixels: bool = False) -> Iterator[FileDataset]:
    """A file, with or without a preamble. pydicom parses on use, so faults inside the block are the file's too."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"There is no file {path}.", Code.NOT_FOUND)
    with warnings.catch_warnings(action="ignore"):  # vendors break the standard in fields that are not used here
        try:
            yield pydicom.dcmread(path, force=True, stop_before_pixels=stop_before_pixels)
        except (InputError, MemoryError, PermissionError):
            raise
        except Exception as error:  # a damaged file can break the parser in any way
            raise InputError(f"{path.name} is damaged, cut short, or no DICOM {what}.", Code.DAMAGED_FILE) from error


def item(**attributes: Any) -> Dataset:
    """An item of a sequence."""
    dataset = Dataset()
    with warnings.catch_warnings(action="ignore"):  # an ID or UID stays as the source has it, valid or not
        for keyword, value in attributes.items():
            setattr(dataset, keyword, value)
    return dataset


def reference(sop_class_uid: str, uid: str, **attributes: Any) -> Dataset:
    return item(ReferencedSOPClassUID=sop_class_uid, ReferencedSOPInstanceUID=uid, **attributes)


def referenced_uids(file: Dataset, sequence: str) -> list[str]:
    return [one.get("ReferencedSOPInstanceUID", "") for one in file.get(sequence) or []]


def series_attributes(header: Header, moment: datetime, new_text: str, where_unknown: Attributes) -> Attributes:
    """A new series in the header's study. `new_text` is all text to be written beside the identity."""
    return {
        **dict.fromkeys(set(KEPT_KEYWORDS) - {"IssuerOfPatientID"}, ""),
        **dated(moment, "Study"),
        "StudyID": "1",
        "StudyInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "Manufacturer": "ClearCone",
        **where_unknown,
        **{keyword: value for keyword, value in encoded(header, new_text).items() if value},
        **dated(moment, "Series"),
        **dated(datetime.now().replace(microsecond=0), "InstanceCreation"),
        "SeriesInstanceUID": generate_uid(),
        "SoftwareVersions": f"ClearCone {__version__}",
    }


def object_attributes(
    header: Header, sop_class_uid: str, modality: str, description: str, new_text: str = ""
) -> Attributes:
    """An object that is no scan, alone in a new series, with a new `SOPInstanceUID`."""
    shared = series_attributes(header, datetime.now().replace(microsecond=0), description + new_text, {})
    return {
        **{keyword: value for keyword, value in shared.items() if keyword not in _OF_IMAGES},
        "SOPClassUID": sop_class_uid,
        "SOPInstanceUID": generate_uid(),
        "Modality": modality,
        "SeriesDescription": description[:MOST_DESCRIPTION_CHARACTERS],
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "OperatorsName": "",
    }


def save(attributes: Mapping[str, Any] | Dataset, path: Path | str) -> None:
    dataset = attributes if isinstance(attributes, Dataset) else item(**attributes)
    meta = FileMetaDataset()
    with warnings.catch_warnings(action="ignore"):
        meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = dataset.SOPClassUID, dataset.SOPInstanceUID
    meta.TransferSyntaxUID = ExplicitVRLittleEndian
    validate_file_meta(meta)  # fills in the version and the implementation
    meta.FileMetaInformationGroupLength = 0  # pydicom sets it when it is there
    FileDataset(path, dataset, _PREAMBLE, meta, is_implicit_VR=False, is_little_endian=True).save_as(path)


def dated(moment: datetime, *events: str) -> dict[str, str]:
    time = f"{moment:%H%M%S.%f}".rstrip("0").rstrip(".")
    return {f"{event}{part}": text for event in events for part, text in (("Date", f"{moment:%Y%m%d}"), ("Time", time))}


def decimals(numbers: Iterable[float]) -> list[str]:
    """Decimal strings of 16 characters at most, and with no negative zero."""
    return [format_number_as_ds(float(number) + 0.0) for number in numbers]


def plane_attributes(image: sitk.Image) -> Attributes:
    """The size, spacing and orientation of a volume's slices, in grey values."""
    (column_mm, row_mm, slice_mm), direction = image.GetSpacing(), image.GetDirection()
    return {
        "ImageOrientationPatient": decimals([*direction[0::3], *direction[1::3]]),
        "PixelSpacing": decimals([row_mm, column_mm]),
        "SliceThickness": decimals([slice_mm]),
        "Rows": image.GetHeight(),
        "Columns": image.GetWidth(),
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
    }
