"""A volume's files in Slicer's DICOM database, without their names and IDs ever reaching the server.

The server decides whether two scans belong together, and what an export says. It gets aliases in place of the IDs,
and the export gets the real ones here.
"""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import pydicom
import slicer

from ClearConeLib.scene.aliases import Aliases, with_facts
from ClearConeLib.scene.dicom_files import name_of, read_header, text_of
from ClearConeLib.scene.volumes import Node

_ABOUT_THE_SCANNER = (
    *("Modality", "ManufacturerModelName", "ImageType"),
    *("ScanOptions", "SpiralPitchFactor", "DistanceSourceToPatient"),
)
FOR_AN_EXPORT = (
    *("PatientPosition", "SeriesNumber", "AcquisitionDateTime"),
    *(f"{event}{part}" for event in ("Acquisition", "Series", "Content") for part in ("Date", "Time")),
)
_ALIASED = ("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "SeriesInstanceUID")


def open_database() -> Any:
    """None unless one is open. Asking a closed one fills the log with SQL errors."""
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


def header_of(node: Node) -> pydicom.Dataset | None:
    """None unless the volume was loaded from Slicer's DICOM database, and its files are still there."""
    path = path_of(node)
    return _cached_header(path, path.stat().st_mtime_ns) if path else None


def missing_source(node: Node) -> str:
    """Why a volume that was loaded from DICOM cannot be exported for its patient, or nothing."""
    if not instances_of(node) or path_of(node):
        return ""
    if not open_database():
        return "No DICOM database is open. Open the one that holds the CBCT, to export for its patient."
    return "The CBCT's series is not in Slicer's DICOM database. Import it, to export for its patient."


def with_patient(report: bytes, node: Node) -> bytes:
    header = header_of(node) or pydicom.Dataset()
    facts = {"Patient": name_of(header), "Patient ID": text_of(header, "PatientID")}
    return with_facts(report.decode(), facts).encode()


def attributes_to_send(node: Node, aliases: Aliases, *, for_export: bool = False) -> dict[str, str]:
    header = header_of(node) or pydicom.Dataset()
    keywords = (*_ABOUT_THE_SCANNER, *_ALIASED, *(FOR_AN_EXPORT if for_export else ()))
    texts = {keyword: text for keyword in keywords if (text := text_of(header, keyword))}
    return {keyword: aliases.of_uid(text) if keyword in _ALIASED else text for keyword, text in texts.items()}


@lru_cache(8)
def _cached_header(path: Path, written_ns: int) -> pydicom.Dataset:
    """From the file, as the database garbles most character sets."""
    return read_header(path)


def instances_of(node: Node) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()


def path_of(node: Node, number: int = 0) -> Path | None:
    instances, database = instances_of(node), open_database()
    path = Path(database.fileForInstance(instances[number])) if instances and database else None
    return path if path and path.is_file() else None
