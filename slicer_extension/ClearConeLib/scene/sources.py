"""Where a course's files come from: a patient in Slicer's DICOM database, or a folder."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.dicom import open_database
from ClearConeLib.scene.dicom_files import name_of, patient_text, read_header, text_of

_OBJECTS = ("RTSTRUCT", "RTPLAN", "RTDOSE", "REG")
_CT_CLASS = "1.2.840.10008.5.1.4.1.1.2"  # with the enhanced kinds below it, and no screenshots, which show names


class Source(Protocol):
    def paths(self) -> Awaitable[list[Path]]: ...


@dataclass(frozen=True)
class Folder:
    path: Path

    async def paths(self) -> list[Path]:
        return await in_thread(lambda: sorted(path for path in self.path.rglob("*") if path.is_file()))


@dataclass(frozen=True)
class Patient:
    """With all studies, as a course's CBCTs often lie in other studies than its plan."""

    key: str  # the database's own
    patient_id: str  # another database, or this one after a deletion, gives the key to somebody else

    async def paths(self) -> list[Path]:
        database = open_database()
        if not database or database.fieldForPatient("PatientID", self.key) != self.patient_id:
            raise ExplainedError("This patient is no longer in Slicer's DICOM database.")
        return list(_paths_of(database, self.key))


def database_patients() -> dict[Patient, str]:
    """Each with a caption, in the order of those."""
    database, captions = open_database(), {}
    for key in database.patients() if database else ():
        patient = Patient(key, database.fieldForPatient("PatientID", key))
        name = _stored_name(database, key).partition("=")[0].replace("^", " ").strip()
        captions[patient] = patient_text(name, patient.patient_id)
    return dict(sorted(captions.items(), key=lambda one: one[1].casefold()))


def _paths_of(database: Any, key: str) -> Iterator[Path]:
    series = (one for study in database.studiesForPatient(key) for one in database.seriesForStudy(study))
    return (Path(name) for one in series for name in database.filesForSeries(one))


def _stored_name(database: Any, key: str) -> str:
    """The database garbles most character sets, so a name that is not plain comes from a file."""
    name = database.fieldForPatient("PatientsName", key)
    if "?" in name or not (name.isascii() and name.isprintable()):
        with suppress(OSError, StopIteration):
            return text_of(read_header(next(_paths_of(database, key))), "PatientName")
    return name


@dataclass(frozen=True)
class CourseFile:
    path: Path
    version: tuple[int, int]  # its size and time
    modality: str
    uid: str  # of a CT's series, or of any other object itself
    caption: str
    patient: tuple[str, str]  # the ID and the name

    @classmethod
    def read(cls, path: Path) -> CourseFile | None:
        """None for a file that a review has no use for."""
        try:
            header, status = read_header(path), path.stat()
            modality, kind = text_of(header, "Modality"), text_of(header, "SOPClassUID")
            is_ct = f"{kind}.".startswith(f"{_CT_CLASS}.") and text_of(header, "BurnedInAnnotation") != "YES"
        except OSError as error:
            raise ExplainedError(f"Cannot read {path}: {error.strerror or 'it is cut short'}.") from error
        except Exception:  # a stray file can break the parser in any way
            return None
        if not (is_ct or modality in _OBJECTS):
            return None
        about = ("SeriesNumber", "SeriesDescription", "SeriesDate") if is_ct else ("RTPlanLabel", "ApprovalStatus")
        return cls(
            path,
            (status.st_size, status.st_mtime_ns),
            modality,
            text_of(header, "SeriesInstanceUID" if is_ct else "SOPInstanceUID"),
            ", ".join(filter(None, (text_of(header, keyword) for keyword in about))),
            (text_of(header, "PatientID"), name_of(header)),
        )


def captions_by_uid(files: Iterable[CourseFile], modality: str) -> dict[str, str]:
    chosen = [file for file in files if file.modality == modality]
    names_patient = len({file.patient[0] for file in chosen}) > 1
    return {file.uid: f"{file.patient[1]}: {file.caption}" if names_patient else file.caption for file in chosen}
