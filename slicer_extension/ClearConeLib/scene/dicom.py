"""A volume's DICOM header, without its names and IDs ever reaching the server.

The server decides whether two scans belong together, and what an export says. It gets aliases in place of the IDs,
and the export gets the real ones here.
"""

from __future__ import annotations

import html
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pydicom
import slicer
from pydicom.tag import Tag

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.scene.volumes import Node, Scan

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
_SAME_PLACE_MM = 0.1


def header_of(node: Node) -> pydicom.Dataset | None:
    """None unless the volume was loaded from Slicer's DICOM database, and its files are still there."""
    instances = _instances(node)
    path = Path(slicer.dicomDatabase.fileForInstance(instances[0])) if instances else None
    return _read_header(path, path.stat().st_mtime_ns) if path and path.is_file() else None


def with_patient(report: bytes, node: Node) -> bytes:
    """The server knows the patient by an alias, so the report's head gets the real name and ID here."""
    header, page = header_of(node) or pydicom.Dataset(), report.decode()
    for fact, keyword in (("Patient", "PatientName"), ("Patient ID", "PatientID")):
        start = page.index(opening := f"<dt>{fact}<dd>") + len(opening)
        value = html.escape(_text(header, keyword).replace("^", " ").strip() or "Not stated")
        page = page[:start] + value + page[page.index("</div>", start) :]
    return page.encode()


@dataclass
class Aliases:
    """Stand-ins for one request's IDs. Equal IDs get equal ones."""

    _by_id: dict[str, str] = field(default_factory=dict)

    def attributes_to_send(self, node: Node, *, for_export: bool = False) -> dict[str, str]:
        header = header_of(node) or pydicom.Dataset()
        keywords = (*_ABOUT_THE_SCANNER, *_ALIASED, *(_FOR_AN_EXPORT if for_export else ()))
        texts = {keyword: text for keyword in keywords if (text := _text(header, keyword))}
        for keyword in set(_ALIASED) & set(texts):
            texts[keyword] = self._by_id.setdefault(texts[keyword], f"2.25.{len(self._by_id) + 1}")
        return texts

    def real_uid(self, alias: str) -> str:
        return next((real for real, own in self._by_id.items() if own == alias), alias)


class ExportedPatient:
    """Writes a CBCT's patient into the series that the server made of it. It touches the scene only when built."""

    def __init__(self, cbct: Scan, aliases: Aliases) -> None:
        self.source, self._aliases, instances = header_of(cbct.node), aliases, _instances(cbct.node)
        if instances and not self.source:
            raise ExplainedError(
                "The CBCT's series is not in Slicer's DICOM database. Import it, to export for its patient."
            )
        self.keeps_frame = bool(instances) and _is_unmoved(cbct, instances)

    def write_into(self, content: bytes, keywords: Iterable[str]) -> bytes:
        """`keywords` are the attributes that the server leaves to the CBCT."""
        if not (source := self.source):
            return content
        file, written = pydicom.dcmread(io.BytesIO(content)), io.BytesIO()
        for series in file.get("RelatedSeriesSequence", ()):
            for keyword in ("StudyInstanceUID", "SeriesInstanceUID"):
                series[keyword].value = self._aliases.real_uid(series[keyword].value)
        not_ours = (*_FOR_AN_EXPORT, *(() if self.keeps_frame else _OF_THE_FRAME))
        # The server declares a character set only where its own text needs one.
        for keyword in (*keywords, *(() if "SpecificCharacterSet" in file else ["SpecificCharacterSet"])):
            if keyword not in not_ours and source.get(keyword):
                file.add(source[keyword])
        file.save_as(written)
        return written.getvalue()


@lru_cache(8)
def _read_header(path: Path, written_ns: int) -> pydicom.Dataset:
    """From the file, as the database garbles most character sets."""
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def _text(header: pydicom.Dataset, keyword: str) -> str:
    element = header[keyword] if keyword in header else None  # noqa: SIM401
    if element is None or not element.VM:
        return ""
    return "\\".join(map(str, element.value if element.VM > 1 else [element.value])).strip()


def _instances(node: Node) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()


def _is_unmoved(cbct: Scan, instances: list[str]) -> bool:
    """Compares the first voxel of both end slices, and the slices' directions."""
    grid = cbct.grid
    ends = [_numbers(instance, "ImagePositionPatient") for instance in (instances[0], instances[-1])]
    directions = _numbers(instances[0], "ImageOrientationPatient")
    if [len(numbers) for numbers in (*ends, directions)] != [3, 3, 6]:
        return False
    ends_mm = transformed(SWAP_LPS_RAS, ends)
    own_mm = transformed(grid.ijk_to_ras, [(0, 0, 0), (0, 0, grid.shape[0] - 1)])
    are_ends_kept = any(np.allclose(one, ends_mm, rtol=0, atol=_SAME_PLACE_MM) for one in (own_mm, own_mm[::-1]))
    return are_ends_kept and np.allclose(grid.lps_directions.T[:2].ravel(), directions, atol=1e-3)


def _numbers(instance: str, keyword: str) -> list[float]:
    tag = Tag(keyword)
    text = slicer.dicomDatabase.instanceValue(instance, f"{tag.group:04X},{tag.element:04X}")
    return [float(number) for number in text.split("\\") if number]
