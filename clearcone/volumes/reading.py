"""Reads a scan from NIfTI, NRRD, MetaImage or DICOM."""

import gzip
import math
import zlib
from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import InputError
from clearcone.volumes.formats import IMAGE_IO_BY_SUFFIX, check_shape, image_suffix

_GZIP_LENGTH_BYTES = 4


def read_volume(path: Path | str, *, series: str | None = None) -> sitk.Image:
    """Read an image file, a DICOM file, or a folder that holds a DICOM series at any depth.

    `series` chooses among several DICOM series, by number or UID.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = image_suffix(path)
    if path.is_dir() or suffix is None:
        from clearcone.volumes.dicom import choose_series, read_series  # pydicom is slow to import

        return read_series(choose_series(path, series))
    reader = sitk.ImageFileReader()
    reader.SetImageIO(IMAGE_IO_BY_SUFFIX[suffix])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_shape(reader.GetSize(), reader.GetNumberOfComponents())
        if suffix.startswith(".nii"):
            _check_nifti_is_whole(path, reader)
        image: sitk.Image = reader.Execute()
    except RuntimeError as error:
        raise InputError(f"{path.name} is damaged, cut short, or not a {suffix} file.") from error
    return image


def _check_nifti_is_whole(path: Path, header: sitk.ImageFileReader) -> None:
    """ITK reads a NIfTI file that was cut short without complaint, and the missing part as water."""
    voxel_bytes = math.prod(header.GetSize()) * int(header.GetMetaData("bitpix")) // 8
    needed = int(float(header.GetMetaData("vox_offset"))) + voxel_bytes
    if image_suffix(path) == ".nii":
        whole = path.stat().st_size >= needed
    else:
        with path.open("rb") as file:  # a gzip file ends with its content's length, which saves unpacking it twice
            file.seek(-_GZIP_LENGTH_BYTES, 2)
            whole = int.from_bytes(file.read(), "little") == needed % 2**32 or _unpacked_bytes(path) >= needed
    if not whole:
        raise InputError(f"{path.name} is cut short: it holds fewer voxels than its header states.")


def _unpacked_bytes(path: Path) -> int:
    try:
        with gzip.open(path) as file:
            return file.seek(0, 2)
    except (OSError, EOFError, zlib.error):
        return 0
