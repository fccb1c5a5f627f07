"""The image files that are read and written, and how large a scan may be."""

import math
from collections.abc import Sequence
from pathlib import Path

from clearcone.errors import InputError

IMAGE_IO_BY_SUFFIX = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".nhdr": "NrrdImageIO",
    ".mhd": "MetaImageIO",
}
SINGLE_FILE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
MODALITY_KEY = "0008|0060"  # in a SimpleITK image that was read from DICOM
MAX_SIDE_PX = 4096
MAX_VOXELS = 1024**3


def image_suffix(path: Path | str) -> str | None:
    return next((suffix for suffix in IMAGE_IO_BY_SUFFIX if str(path).lower().endswith(suffix)), None)


def check_shape(size: Sequence[int], components: int = 1) -> None:
    """Refuse what is no single scan. Readers call this on the header, before memory is taken."""
    if components > 1:
        raise InputError(f"The image has {components} values a voxel. Give a scan, not a colour or vector image.")
    if len(size) > 3:
        raise InputError(f"The image has {len(size)} dimensions. Give one phase of a 4D scan at a time.")
    if max(size) > MAX_SIDE_PX or math.prod(size) > MAX_VOXELS:
        raise InputError(
            f"The image has {' x '.join(map(str, size))} voxels. "
            f"The limit is {MAX_SIDE_PX} a side and {MAX_VOXELS:,} in all."
        )
