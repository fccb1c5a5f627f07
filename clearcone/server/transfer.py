"""Volumes in and out of HTTP bodies. They touch the disk only in a private folder, while being converted."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fastapi import UploadFile

from clearcone.errors import InputError
from clearcone.formats.dicom.structure_set import is_structure_set, read_structure_set
from clearcone.formats.reading import read_scan
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix
from clearcone.formats.writing import write_volume
from clearcone.records.contours import StructureSet
from clearcone.records.scan import Scan
from clearcone.scratch import scratch_folder

_HEADER_BYTES = _COPIED_BYTES = 2**20
_HEADER_END = {".nrrd": re.compile(rb"\n\r?\n"), ".mha": re.compile(rb"\nElementDataFile *= *LOCAL\r?\n")}
_OTHER_FILE = re.compile(rb"data\s*file", re.IGNORECASE)


def read_upload(files: Sequence[UploadFile], series: str | None = None) -> Scan | StructureSet:
    """One image file or RTSTRUCT, or a DICOM series' files."""
    with on_disk(files) as path:
        return read_structure_set(path) if is_structure_set(path) else read_contained(path, series)


def save(file: UploadFile, path: Path) -> None:
    path.touch(0o600)
    with path.open("wb") as copy:
        shutil.copyfileobj(file.file, copy, _COPIED_BYTES)


@contextmanager
def on_disk(files: Sequence[UploadFile]) -> Iterator[Path]:
    """The one file, or the folder of several. Of the client's names only the suffix is used."""
    with scratch_folder() as folder:
        for number, file in enumerate(files):
            path = folder / f"upload-{number}{image_suffix(file.filename or '') or ''}"
            save(file, path)
        yield path if len(files) == 1 else folder


def read_contained(path: Path, series: str | None = None) -> Scan:
    """Read a file that a client supplied. NRRD and MetaImage headers could name any file on the server."""
    suffix = image_suffix(path)
    if suffix and (
        suffix not in SINGLE_FILE_SUFFIXES or (suffix in _HEADER_END and not _holds_its_voxels(path, suffix))
    ):
        raise InputError("The file must hold its own voxels: its header is damaged or points to another file.")
    return read_scan(path, series=series)


def _holds_its_voxels(path: Path, suffix: str) -> bool:
    with path.open("rb") as file:
        start = file.read(_HEADER_BYTES)
    end = _HEADER_END[suffix].search(start)
    return end is not None and not _OTHER_FILE.search(start, 0, end.start())


def encode(image: Scan, suffix: str) -> bytes:
    with scratch_folder() as folder:
        path = folder / f"sct{suffix}"
        write_volume(image, path)
        return path.read_bytes()
