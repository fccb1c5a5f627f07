"""Finds the CT and MR series among any files."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import pydicom
from pydicom import uid

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.frames import damaged, frames_of
from clearcone.formats.dicom.header import read_header
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix
from clearcone.records.header import Kind

_SCAN_MODALITIES = ("CT", "MR")
_SCAN_CLASSES = (uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.MRImageStorage, uid.EnhancedMRImageStorage)
_CHOICE_BY_ROLE = {Kind.CBCT: ("the CBCT", "--series"), Kind.CT: ("the planning CT", "--ct-series")}


class Series:
    """One series' image files, without their pixels."""

    def __init__(self, files: list[pydicom.FileDataset]) -> None:
        self.files, self.header = files, read_header(files[0])

    @property
    def folder(self) -> Path:
        return Path(str(self.files[0].filename)).parent

    @property
    def image_uids(self) -> tuple[str, ...]:
        return tuple(file.get("SOPInstanceUID", "") for file in self.files)

    @property
    def phase_count(self) -> int:
        """How many different slices lie at each position. A 4D scan has one for each breathing phase."""
        slices = defaultdict(set)
        for frame in (frame for file in self.files for frame in frames_of(file)):
            if (position := frame.stated_position()) is not None:
                slices[position].add((frame.file.get("SOPInstanceUID"), frame.number))
        return min(map(len, slices.values())) if len(slices) > 1 else 1

    def __str__(self) -> str:
        header, phases = self.header, self.phase_count
        facts = [
            header.kind or "CT or CBCT",
            header.series_description and repr(header.series_description),
            header.acquired and f"{header.acquired:%Y-%m-%d %H:%M}",
            f"{len(self.files)} file{'s' * (len(self.files) > 1)}",
            phases > 1 and f"{phases} breathing phases",
            f"UID {header.series_uid}",
        ]
        return f"{header.series_number or '?'} ({', '.join(fact for fact in facts if fact)})"


def find_series(path: Path) -> list[Series]:
    """The series in a file or under a folder."""
    return series_among(dicom_files(path))


def series_among(files: Iterable[pydicom.FileDataset]) -> list[Series]:
    """Plans, contours, scouts and screenshots are passed over."""
    found: dict[str, list[pydicom.FileDataset]] = defaultdict(list)
    for file in files:
        if _is_scan(file):
            found[file.get("SeriesInstanceUID", "")].append(file)
    return [Series(files) for files in found.values()]


def dicom_files(path: Path) -> Iterator[pydicom.FileDataset]:
    """A file, or all under a folder, without their pixels. Stray files are passed over."""
    for name in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if name.is_file() and not image_suffix(name) and (file := _read_if_dicom(name)) is not None:
            yield file


def choose_series(path: Path, choice: str | None, role: Kind | None = None) -> Series:
    """`choice` is a series' number or UID. `role` says which scan is sought, should the user have to choose."""
    every = find_series(path)
    if not every:
        raise InputError(f"{path.name} holds no DICOM CT or MR, and is no {', '.join(SINGLE_FILE_SUFFIXES)} file.")
    for series in every:
        # Such a file may be the chosen series' first or last slice, whose loss nothing else would show.
        if not series.header.series_uid and (short := [one for one in series.files if "Rows" not in one]):
            raise damaged(short[0])
    chosen = [one for one in every if choice in (None, one.header.series_number, one.header.series_uid)]
    if len(chosen) != 1:
        sought, option = _CHOICE_BY_ROLE[role] if role else ("one", "--series")
        problem = "There are several series" if chosen else f"There is no series {choice!r}, but only"
        raise InputError(
            f"{problem}: {'; '.join(map(str, chosen or every))}.",
            Code.SEVERAL_SERIES,
            f"Choose {sought} with {option}, by its number or UID.",
        )
    return chosen[0]


def _read_if_dicom(name: Path) -> pydicom.FileDataset | None:
    with warnings.catch_warnings(action="ignore"):  # vendors break the standard in fields that are not used here
        try:
            file = pydicom.dcmread(name, stop_before_pixels=True, force=True)
            return file if _is_scan(file) or file.get("SOPInstanceUID") else None
        except PermissionError:
            raise
        except Exception:  # a stray file can break the parser in any way
            return None


def _is_scan(file: pydicom.FileDataset) -> bool:
    if "LOCALIZER" in file.get("ImageType", ""):
        return False
    kind = file.file_meta.get("MediaStorageSOPClassUID") or file.get("SOPClassUID")
    if file.get("Modality") not in _SCAN_MODALITIES:
        return kind in _SCAN_CLASSES and "Rows" not in file  # cut short before it says so
    is_placed = "ImagePositionPatient" in file or "PerFrameFunctionalGroupsSequence" in file
    return kind in _SCAN_CLASSES or (is_placed and "Rows" in file)
