"""Finds the CT and MR series among any files."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom import uid

from clearcone.errors import InputError
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix

_SCAN_MODALITIES = ("CT", "MR")
_SCAN_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.MRImageStorage, uid.EnhancedMRImageStorage)


@dataclass(frozen=True)
class Series:
    """The headers of one series' image files."""

    headers: list[pydicom.FileDataset]

    @property
    def folder(self) -> Path:
        return Path(str(self.headers[0].filename)).parent

    def tag(self, keyword: str) -> str:
        with warnings.catch_warnings(action="ignore"):  # they would quote an impossible birth date
            return str(self.headers[0].get(keyword) or "")

    def __str__(self) -> str:
        return f"{self.tag('SeriesNumber') or '?'} ({len(self.headers)} files, UID {self.tag('SeriesInstanceUID')})"


def find_series(path: Path) -> list[Series]:
    """The series in a file or under a folder. Plans, contours, scouts, screenshots and stray files are passed over."""
    found: dict[str, list[pydicom.FileDataset]] = defaultdict(list)
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not image_suffix(file) and (header := _scan_header(file)) is not None:
            found[header.get("SeriesInstanceUID", "")].append(header)
    return [Series(headers) for headers in found.values()]


def choose_series(path: Path, choice: str | None) -> Series:
    """`choice` is a series' number or UID."""
    every = find_series(path)
    if not every:
        raise InputError(f"{path.name} holds no DICOM CT or MR, and is no {', '.join(SINGLE_FILE_SUFFIXES)} file.")
    for series in every:
        # Such a file may be the chosen series' first or last slice, whose loss nothing else would show.
        if not series.tag("SeriesInstanceUID") and (short := [one for one in series.headers if "Rows" not in one]):
            raise damaged(short[0])
    chosen = [one for one in every if choice in (None, one.tag("SeriesNumber"), one.tag("SeriesInstanceUID"))]
    if len(chosen) != 1:
        raise InputError(
            "Give a folder with one series, or choose one with --series (for a planning CT, --ct-series): "
            f"{'; '.join(map(str, every))}."
        )
    return chosen[0]


def damaged(header: pydicom.FileDataset) -> InputError:
    return InputError(f"A DICOM file is damaged or cut short: {Path(str(header.filename)).name}.")


def _scan_header(file: Path) -> pydicom.FileDataset | None:
    with warnings.catch_warnings(action="ignore"):  # vendors break the standard in fields that are not used here
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            return header if _is_scan(header) else None
        except PermissionError:
            raise
        except Exception:  # a stray file can break the parser in any way
            return None


def _is_scan(header: pydicom.FileDataset) -> bool:
    if "LOCALIZER" in header.get("ImageType", ""):
        return False
    kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
    if header.get("Modality") not in _SCAN_MODALITIES:
        return kind in _SCAN_CLASSES and "Rows" not in header  # cut short before it says so
    is_placed = "ImagePositionPatient" in header or "PerFrameFunctionalGroupsSequence" in header
    return kind in _SCAN_CLASSES or (is_placed and "Rows" in header)
