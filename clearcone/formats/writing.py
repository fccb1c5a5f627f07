"""Writes a volume to a file or a DICOM folder, whole or not at all."""

import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk
from isal import igzip

from clearcone.errors import InputError
from clearcone.files import atomic, check_is_new, utf8_name
from clearcone.formats.site import Site
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix
from clearcone.records.header import Header
from clearcone.records.scan import Scan


def check_output(path: Path) -> None:
    """Lets a caller refuse a bad name before the work, not after it."""
    if not path.suffix:
        check_is_new(path)
    elif image_suffix(path) not in SINGLE_FILE_SUFFIXES or path.is_dir():
        suffixes = ", ".join(SINGLE_FILE_SUFFIXES)
        raise InputError(f"Cannot write {path.name}: name a file that ends in {suffixes}, or a folder with no dot.")


def write_volume(
    image: Scan | sitk.Image,
    path: Path | str,
    identity: Mapping[str, str] | None = None,
    *,
    site: Site | Path | str | None = None,
) -> None:
    """Write NIfTI, NRRD or MetaImage as the suffix says, or without one a DICOM series marked as synthetic CT.

    A `Scan` gives the series its patient, study and frame of reference. `site` gives its equipment, and
    `identity` states DICOM attributes by keyword.
    """
    path, scan = Path(path), Scan.of(image)
    check_output(path)
    if scan is not image:  # who writes a plain image expects no name in it
        scan = replace(scan, header=Header(modality=scan.header.modality, kind=scan.header.kind))
    try:
        with atomic(path) as draft:
            if not path.suffix:
                _write_dicom(scan, draft, Site.of(site).equipment.attributes | dict(identity or {}))
            elif image_suffix(path) == ".nii.gz":
                _write_compressed(scan.image, draft)
            else:
                _write_plain(scan.image, draft)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot write {path}: {getattr(error, 'strerror', None) or 'the disk refused it'}."
        ) from error


def _write_dicom(scan: Scan, folder: Path, identity: Mapping[str, str]) -> None:
    from clearcone.formats.dicom.identity import restated
    from clearcone.formats.dicom.writing import cautions, write_series

    scan = replace(scan, header=restated(scan.header, identity))
    write_series(scan, folder)
    for caution in cautions(scan):
        warnings.warn(caution, stacklevel=3)


def _write_plain(image: sitk.Image, path: Path) -> None:
    with utf8_name(path) as name:
        sitk.WriteImage(image, name)


def _write_compressed(image: sitk.Image, path: Path) -> None:
    """ITK's own compression takes several times as long as ISA-L's."""
    plain = path.with_suffix("")
    _write_plain(image, plain)
    with (
        plain.open("rb") as source,
        path.open("wb") as file,
        igzip.IGzipFile("", "wb", fileobj=file, mtime=0) as packed,
    ):
        shutil.copyfileobj(source, packed, 2**20)
