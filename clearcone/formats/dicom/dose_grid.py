"""The voxels of RT Dose files, and their sum."""

from collections.abc import Iterable
from functools import reduce
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.interpolate import make_interp_spline

from clearcone.errors import InputError
from clearcone.formats.dicom.frames import frame_count, read_stored
from clearcone.formats.dicom.objects import opened
from clearcone.records.geometry import check_shape, corners_mm, has_same_grid

_EVEN_MM, _SAME_VOXEL = 0.02, 1e-3


def read_dose_grid(path: Path) -> sitk.Image:
    """In float32 Gy, on evenly spaced planes."""
    with opened(path, "dose", stop_before_pixels=True) as file:
        check_shape((file.Columns, file.Rows, frame_count(file)))
        if frame_count(file) < 2:
            raise InputError(f"{path.name} holds the dose in one plane. Export the whole volume's.")
        gray = read_stored(file).astype(np.float32) * np.float32(file.DoseGridScaling)
        across, down = np.array(file.ImageOrientationPatient, float).reshape(2, 3)
        normal = np.cross(across, down)
        # Offsets start at 0, or else at the first plane's own z (PS3.3 C.8.8.3.2).
        offsets_mm = np.array(file.GridFrameOffsetVector, float).reshape(len(gray))
        origin_mm = np.array(file.ImagePositionPatient, float)
        if offsets_mm[0] and abs(offsets_mm[0] - origin_mm[2]) < _EVEN_MM:
            offsets_mm = (offsets_mm - offsets_mm[0]) / normal[2]
        order = np.argsort(offsets_mm)
        offsets_mm, gray = offsets_mm[order], gray[order]
        even_mm = np.linspace(offsets_mm[0], offsets_mm[-1], len(gray))
        if np.abs(even_mm - offsets_mm).max() > _EVEN_MM:
            count = round(np.ptp(offsets_mm) / max(np.diff(offsets_mm).min(), 1)) + 1
            even_mm = np.linspace(offsets_mm[0], offsets_mm[-1], count)
            gray = make_interp_spline(offsets_mm, gray, k=1)(even_mm).astype(np.float32)
        image = sitk.GetImageFromArray(gray)
        image.SetOrigin(origin_mm + even_mm[0] * normal)
        image.SetSpacing((*map(float, file.PixelSpacing[::-1]), even_mm[1] - even_mm[0]))
        image.SetDirection(np.stack([across, down, normal], 1).ravel())
        return image


def summed(images: Iterable[sitk.Image]) -> sitk.Image:
    """On the first one's grid, which grows to hold the others."""
    return reduce(_added, images)


def _added(total: sitk.Image, part: sitk.Image) -> sitk.Image:
    if not has_same_grid(total, part):
        indices = np.array([total.TransformPhysicalPointToContinuousIndex(one) for one in corners_mm(part).tolist()])
        beyond = (-indices.min(0), indices.max(0) + 1 - total.GetSize())
        total = sitk.ConstantPad(total, *(np.ceil(one - _SAME_VOXEL).clip(0).astype(int).tolist() for one in beyond))
    return total + sitk.Resample(part, total)
