"""Finds every scan under a folder, without reading its voxels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from clearcone.errors import InputError
from clearcone.formats.dicom.reading import read_series
from clearcone.formats.dicom.series import Series, find_series
from clearcone.formats.kinds import kind_by_names
from clearcone.formats.reading import read_scan
from clearcone.formats.suffixes import image_suffix
from clearcone.records.header import Header, Kind
from clearcone.records.scan import Scan


@dataclass(frozen=True)
class FoundScan:
    root: Path
    path: Path  # below `root`: an image file, or a DICOM series' folder
    series: Series | None = None

    @property
    def stem(self) -> str:
        """The name in lower case, without an image suffix."""
        return self.path.name.lower().removesuffix(image_suffix(self.path) or "")

    @property
    def name(self) -> str:
        return str(self.path) if self.path.parts else self.root.resolve().name

    @property
    def header(self) -> Header:
        return self.series.header if self.series else Header()

    @property
    def kind(self) -> Kind | None:
        """By its DICOM header, or else by its names."""
        return self.header.kind or kind_by_names(self.path.parts or [self.root.name])

    def read(self) -> Scan:
        return read_series(self.series) if self.series else read_scan(self.root / self.path)


def find_scans(root: Path) -> list[FoundScan]:
    """Image files and DICOM series at any depth. Hidden files and folders are passed over."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    files = (path for path in sorted(root.rglob("*")) if image_suffix(path) and path.is_file())
    found = [FoundScan(root, path.relative_to(root)) for path in files]
    found += [FoundScan(root, series.folder.relative_to(root), series) for series in find_series(root)]
    return [scan for scan in found if not any(part.startswith(".") for part in scan.path.parts)]


def ct_before(cbct: FoundScan, own: Sequence[FoundScan]) -> FoundScan | None:
    """Of the patient's own CTs, the last one before the CBCT, or else the first after it."""

    def remoteness(ct: FoundScan) -> tuple[bool, timedelta]:
        age = (cbct.header.acquired or datetime.max) - (ct.header.acquired or datetime.min)
        return age < timedelta(), abs(age)

    return min(own, key=remoteness, default=None)
