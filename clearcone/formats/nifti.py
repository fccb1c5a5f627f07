"""A NIfTI file's voxels. ITK's own reader silently turns NaN, and the missing end of a cut file, into water."""

import gzip
import struct
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from isal import igzip, isal_zlib

from clearcone.errors import Code, InputError

_HEADER_BYTES, _LAYOUT_AT = 348, 108
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}


def read_nifti(path: Path, header: sitk.ImageFileReader) -> sitk.Image:
    """`header` has read the geometry."""
    kind = _TYPES[int(header.GetMetaData("datatype"))]
    voxels = np.empty(header.GetSize()[::-1], kind)
    try:
        with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = file.read(_HEADER_BYTES)
            order = "<" if int.from_bytes(start[:4], "little") == _HEADER_BYTES else ">"
            first_voxel_at, slope, intercept = struct.unpack_from(f"{order}3f", start, _LAYOUT_AT)
            file.seek(max(int(first_voxel_at), _HEADER_BYTES))
            if sum(file.readinto(section) for section in voxels) < voxels.nbytes:
                raise EOFError
            file.read(1)  # reaching the end is what verifies the checksum
    except (EOFError, gzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path.name} is damaged or cut short.", Code.DAMAGED_FILE) from error
    voxels = voxels.view(order + kind).astype(kind, copy=False)
    if slope and np.isfinite(slope) and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.float32) * slope + intercept
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin(header.GetOrigin())
    image.SetSpacing(header.GetSpacing())
    image.SetDirection(header.GetDirection())
    return image
