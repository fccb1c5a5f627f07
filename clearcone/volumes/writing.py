"""Writes a volume to one file, whole or not at all."""

import shutil
from pathlib import Path

import SimpleITK as sitk
from isal import igzip

from clearcone.errors import InputError
from clearcone.files import atomic
from clearcone.volumes.formats import SINGLE_FILE_SUFFIXES, image_suffix


def check_output(path: Path) -> None:
    """Lets a caller refuse a bad name before the work, not after it."""
    if image_suffix(path) not in SINGLE_FILE_SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write {path.name}: name a file that ends in {', '.join(SINGLE_FILE_SUFFIXES)}.")


def write_volume(image: sitk.Image, path: Path | str) -> None:
    """Write NIfTI, NRRD or MetaImage, as the suffix says."""
    path = Path(path)
    check_output(path)
    try:
        with atomic(path) as draft:
            if image_suffix(path) == ".nii.gz":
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
