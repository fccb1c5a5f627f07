"""A volume's files in Slicer's DICOM database, without their names and IDs ever reaching the server.

The server decides whether two scans belong together, and what an export says. It gets aliases in place of the IDs,
and the export gets the real ones here.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
import slicer
from numpy.typing import NDArray
from pydicom.tag import Tag

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.aliases import Aliases, with_facts
from ClearConeLib.scene.dicom_files import name_of, read_header, restore_aliases, text_of, with_attributes
from ClearConeLib.scene.grid import transformed
from ClearConeLib.scene.volumes import Node, Scan, voxels_of

_ABOUT_THE_SCANNER = (
    *("Modality", "ManufacturerModelName", "ImageType"),
    *("ScanOptions", "SpiralPitchFactor", "DistanceSourceToPatient"),
)
_FOR_AN_EXPORT = (
    *("PatientPosition", "SeriesNumber", "AcquisitionDateTime"),
    *(f"{event}{part}" for event in ("Acquisition", "Series", "Content") for part in ("Date", "Time")),
)
_ALIASED = ("PatientID", "IssuerOfPatientID", "StudyInstanceUID", "SeriesInstanceUID")
_OF_THE_FRAME = ("FrameOfReferenceUID", "PositionReferenceIndicator")
_SAME_PLACE_MM = 0.2  # some scanners round each position to a tenth


def open_database() -> Any:
    """None unless one is open. Asking a closed one fills the log with SQL errors."""
    database = getattr(slicer, "dicomDatabase", None)
    return database if database and database.isOpen else None


def header_of(node: Node) -> pydicom.Dataset | None:
    """None unless the volume was loaded from Slicer's DICOM database, and its files are still there."""
    path = _path_of(node)
    return _cached_header(path, path.stat().st_mtime_ns) if path else None


def missing_source(node: Node) -> str:
    """Why a volume that was loaded from DICOM cannot be exported for its patient, or nothing."""
    if not _instances(node) or _path_of(node):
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
    keywords = (*_ABOUT_THE_SCANNER, *_ALIASED, *(_FOR_AN_EXPORT if for_export else ()))
    texts = {keyword: text for keyword in keywords if (text := text_of(header, keyword))}
    return {keyword: aliases.of_uid(text) if keyword in _ALIASED else text for keyword, text in texts.items()}


class ExportedPatient:
    """Writes a CBCT's patient into the series that the server made of it. It touches the scene only when built."""

    def __init__(self, cbct: Scan) -> None:
        if problem := missing_source(cbct.node):
            raise ExplainedError(problem)
        self.source, self.aliases = _path_of(cbct.node), Aliases()
        self.keeps_frame = bool(self.source) and _lies_as_its_files(cbct)

    def write_into(self, content: bytes, keywords: Iterable[str]) -> bytes:
        """`keywords` are the attributes that the server leaves to the CBCT."""
        if not self.source:
            return content
        file, not_ours = (
            pydicom.dcmread(io.BytesIO(content)),
            (*_FOR_AN_EXPORT, *_OF_THE_FRAME * (not self.keeps_frame)),
        )
        restore_aliases(file, self.aliases)
        return with_attributes(file, self.source, (keyword for keyword in keywords if keyword not in not_ours))


@lru_cache(8)
def _cached_header(path: Path, written_ns: int) -> pydicom.Dataset:
    """From the file, as the database garbles most character sets."""
    return read_header(path)


def _instances(node: Node) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()


def _path_of(node: Node, number: int = 0) -> Path | None:
    instances, database = _instances(node), open_database()
    path = Path(database.fileForInstance(instances[number])) if instances and database else None
    return path if path and path.is_file() else None


def _lies_as_its_files(cbct: Scan) -> bool:
    """Compares the first voxel of every slice, and the slices' directions."""
    grid, instances = cbct.grid, _instances(cbct.node)
    positions = [_numbers(instance, "ImagePositionPatient") for instance in instances]
    directions = _numbers(instances[0], "ImageOrientationPatient")
    if len(positions) != grid.shape[0] or {len(one) for one in positions} != {3} or len(directions) != 6:
        return False
    stated_mm = np.array(positions)
    _check_is_evenly_stacked(cbct, stated_mm, np.cross(directions[:3], directions[3:]))
    own_mm = transformed(grid.ijk_to_lps, [(0, 0, number) for number in range(len(positions))])
    is_in_place = any(np.allclose(one, stated_mm, rtol=0, atol=_SAME_PLACE_MM) for one in (own_mm, own_mm[::-1]))
    return is_in_place and np.allclose(grid.lps_directions.T[:2].ravel(), directions, atol=1e-3)


def _check_is_evenly_stacked(cbct: Scan, stated_mm: NDArray[np.float64], normal: NDArray[np.float64]) -> None:
    """Slicer stacks uneven or sheared slices evenly, and mends that with a parent transform, which no export has.

    Once that transform is hardened, the worst slice no longer holds its file's pixels.
    """
    even_mm = np.linspace(
        stated_mm[0], stated_mm[0] + normal * (normal @ (stated_mm[-1] - stated_mm[0])), len(stated_mm)
    )
    errors_mm = np.linalg.norm(stated_mm - even_mm, axis=1)
    if errors_mm[worst := int(errors_mm.argmax())] <= _SAME_PLACE_MM:
        return
    path, voxels = _path_of(cbct.node, worst), voxels_of(cbct.node)
    stored = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0] if path else None
    if stored is None or any(np.array_equal(one[worst], stored) for one in (voxels, voxels[::-1])):
        raise ExplainedError(
            f"The CBCT's slices are unevenly spaced or sheared, so an export would be up to {errors_mm[worst]:.1f} mm "
            "off. In Data, harden the acquisition transform that Slicer gave the CBCT, and make the synthetic CT again."
        )


def _numbers(instance: str, keyword: str) -> list[float]:
    tag = Tag(keyword)
    text = open_database().instanceValue(instance, f"{tag.group:04X},{tag.element:04X}")
    return [float(number) for number in text.split("\\") if number]
