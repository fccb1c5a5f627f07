"""What a planning system's export holds, sorted by kind. Names of files and folders mean nothing."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pydicom import FileDataset, uid

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.objects import referenced_uids
from clearcone.formats.dicom.series import Series, dicom_files, series_among
from clearcone.records.header import Header, Kind

REVIEW_MARK = "ClearCone review"  # how the descriptions of a review's own objects begin


@dataclass(frozen=True, eq=False)
class DicomObject:
    """A file that is no scan."""

    file: FileDataset
    header: Header

    @property
    def path(self) -> Path:
        return Path(str(self.file.filename))

    @property
    def uid(self) -> str:
        return self.file.get("SOPInstanceUID", "")

    def refers_to(self, sequence: str) -> list[str]:
        return referenced_uids(self.file, sequence)

    def date_and_time(self, event: str) -> list[str]:
        """As DICOM writes them, which sorts by time. `event` begins their keywords, as in ContentDate."""
        return [self.file.get(f"{event}{part}") or "" for part in ("Date", "Time")]


@dataclass(frozen=True)
class ExportFolder:
    scans: list[Series]
    objects: list[DicomObject]

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}.", Code.NOT_FOUND)
        if not (export := cls.of(dicom_files(folder))).scans:
            raise InputError(f"{folder} holds no DICOM CT. Export the planning CT and the CBCTs with the plan.")
        return export

    @classmethod
    def of(cls, found: Iterable[FileDataset]) -> Self:
        """What an earlier review wrote is passed over, as it can come back with the next export."""
        files = list({_identity(file): file for file in found}.values())
        scans = [one for one in series_among(files) if one.header.kind not in (Kind.MR, Kind.SYNTHETIC_CT)]
        objects = (DicomObject(file, read_header(file)) for file in files if _modality(file).startswith(("RT", "REG")))
        return cls(scans, [one for one in objects if not one.header.series_description.startswith(REVIEW_MARK)])

    def of_modality(self, modality: str) -> list[DicomObject]:
        return [one for one in self.objects if _modality(one.file) == modality]

    def without_patients(self, patient_ids: Iterable[str]) -> Self:
        others = set(patient_ids)
        return replace(
            self,
            scans=[one for one in self.scans if one.header.patient_id not in others],
            objects=[one for one in self.objects if one.header.patient_id not in others],
        )


def _identity(file: FileDataset) -> tuple[str, ...]:
    """Each day's export can bring the planning data again, and they count once."""
    return tuple(str(file.get(keyword)) for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "ImagePositionPatient"))


def _modality(file: FileDataset) -> str:
    """A deformable registration is no set-up of the patient's."""
    return "" if file.get("SOPClassUID") == uid.DeformableSpatialRegistrationStorage else str(file.get("Modality", ""))
