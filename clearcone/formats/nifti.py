"""A NIfTI file. ITK's own reader turns NaN and a cut file's missing end into water, and ignores a sheared sform."""

import gzip
import struct
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from isal import igzip, isal_zlib

from clearcone.errors import Code, InputError
from clearcone.records.geometry import check_shape
from clearcone.scratch import scratch_folder

_HEADER_BYTES, _EXTENSION_FLAG_BYTES = 348, 4
_SIZE_AT, _SPACING_AT, _LAYOUT_AT, _FORM_CODES_AT, _SFORM_AT = 42, 80, 108, 252, 280
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8", 1280: "u8"}
_RIGHT_ANGLE_COSINE = 1e-5


def read_nifti(path: Path) -> sitk.Image:
    try:
        with igzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            start = file.read(_HEADER_BYTES)
            order = "<" if int.from_bytes(start[:4], "little") == _HEADER_BYTES else ">"
            header = _read_geometry(_with_straight_sform(start, order, path.name))
            kind = _TYPES[int(header.GetMetaData("datatype"))]
            voxels = np.empty(header.GetSize()[::-1], kind)
            first_voxel_at, slope, intercept = struct.unpack_from(f"{order}3f", start, _LAYOUT_AT)
            file.seek(max(int(first_voxel_at), _HEADER_BYTES))
            if sum(file.readinto(section) for section in voxels) < voxels.nbytes:
                raise EOFError
            file.read(1)  # reaching the end is what verifies the checksum
    except (EOFError, struct.error, gzip.BadGzipFile, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{path.name} is damaged or cut short.", Code.DAMAGED_FILE) from error
    voxels = voxels.view(order + kind).astype(kind, copy=False)
    if slope and np.isfinite(slope) and (slope, intercept) != (1, 0):
        voxels = voxels.astype(np.float32) * slope + intercept
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin(header.GetOrigin())
    image.SetSpacing(header.GetSpacing())
    image.SetDirection(header.GetDirection())
    return image


def _read_geometry(header: bytes) -> sitk.ImageFileReader:
    """ITK still reads that, so that a file lies where SimpleITK and 3D Slicer put it."""
    with scratch_folder() as folder:
        (folder / "header.nii").write_bytes(header + bytes(_EXTENSION_FLAG_BYTES))
        reader = sitk.ImageFileReader()
        reader.SetImageIO("NiftiImageIO")
        reader.SetFileName(str(folder / "header.nii"))
        reader.ReadImageInformation()
    check_shape(reader.GetSize(), reader.GetNumberOfComponents())
    return reader


def _with_straight_sform(header: bytes, order: str, name: str) -> bytes:
    """An sform that is skewed by less than a voxel from end to end is made square, and alone places the scan."""
    sform = np.reshape(struct.unpack_from(f"{order}12f", header, _SFORM_AT), (3, 4))
    spacing_mm = np.linalg.norm(sform[:, :3], axis=0)
    is_nifti = struct.unpack_from(f"{order}i", header)[0] == _HEADER_BYTES
    has_sform = struct.unpack_from(f"{order}2h", header, _FORM_CODES_AT)[1] > 0
    if not (is_nifti and has_sform and np.isfinite(sform).all() and spacing_mm.min() > 0):
        return header
    directions = sform[:, :3] / spacing_mm
    if np.abs(directions.T @ directions - np.eye(3)).max() < _RIGHT_ANGLE_COSINE:
        return header
    left, _, right = np.linalg.svd(directions)
    change_mm = left @ right * spacing_mm - sform[:, :3]
    middle = (np.maximum(struct.unpack_from(f"{order}3h", header, _SIZE_AT), 1) - 1) / 2
    if (shear_mm := 2 * np.linalg.norm(np.abs(change_mm) @ middle)) > spacing_mm.min():
        raise InputError(
            f"The slices of {name} are sheared by {shear_mm:.1f} mm, as from a tilted gantry. Resample them."
        )
    sform += np.column_stack([change_mm, -change_mm @ middle])
    straight = bytearray(header)
    struct.pack_into(f"{order}3f", straight, _SPACING_AT, *spacing_mm)
    struct.pack_into(f"{order}2h", straight, _FORM_CODES_AT, 0, 1)
    struct.pack_into(f"{order}12f", straight, _SFORM_AT, *sform.ravel())
    return bytes(straight)
