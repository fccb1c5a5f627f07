"""Writes a volume to a file or a DICOM folder, whole or not at all."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import SimpleITK as sitk
from isal import igzip

from clearcone.errors import InputError
from clearcone.files import atomic, check_is_new
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix


def check_output(path: Path) -> None:
    """Lets a caller refuse a bad name before the work, not after it."""
    if not path.suffix:
        check_is_new(path)
    elif image_suffix(path) not in SINGLE_FILE_SUFFIXES or path.is_dir():
        suffixes = ", ".join(SINGLE_FILE_SUFFIXES)
        raise InputError(f"Cannot write {path.name}: name a file that ends in {suffixes}, or a folder with no suffix.")


def write_volume(
    image: sitk.Image, path: Path | str, *, identity: Mapping[str, str] | None = None, derivation: str = ""
) -> None:
    """Write NIfTI, NRRD or MetaImage as the suffix says, or without one a DICOM series marked as synthetic CT.

    For DICOM, `identity` gives the patient, study and frame of reference, and `derivation` says how it was made.
    """
    path = Path(path)
    check_output(path)
    try:
        with atomic(path) as draft:
            if not path.suffix:
                from clearcone.formats.dicom.writing import write_series

                write_series(image, draft, identity or {}, derivation)
            elif image_suffix(path) == ".nii.gz":
                _write_compressed(image, draft)
            else:
                sitk.WriteImage(image, str(draft))
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot write {path}: {getattr(error, 'strerror', None) or 'the disk refused it'}."
        ) from error


def _write_compressed(image: sitk.Image, path: Path) -> None:
    """ITK's own compression takes several times as long as ISA-L's."""
    plain = path.with_suffix("")
    sitk.WriteImage(image, str(plain))
    with (
        plain.open("rb") as source,
        path.open("wb") as file,
        igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as packed,
    ):
        shutil.copyfileobj(source, packed, 2**20)
