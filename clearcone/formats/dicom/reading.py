"""Stacks a series' slices into a volume, and refuses those that make none."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.formats.dicom.frames import Frame, damaged, frame_count, frames_of, read_stored
from clearcone.formats.dicom.series import Series
from clearcone.formats.dicom.spacing import Spacing
from clearcone.records.geometry import check_shape
from clearcone.records.header import Kind
from clearcone.records.scan import Scan

_SAME_GRID_TOLERANCE = 1e-3


def read_series(series: Series) -> Scan:
    files = series.files
    if short := [file for file in files if not file.get("Rows") or not file.get("Columns")]:
        raise damaged(short[0])
    size = (files[0].Columns, files[0].Rows, sum(map(frame_count, files)))
    check_shape(size, files[0].get("SamplesPerPixel", 1))
    frames = [frame for file in files for frame in frames_of(file)]
    direction, pixel_mm, positions_mm = _geometry(frames)
    if (phases := series.phase_count) > 1:
        raise InputError(
            f"The series has {phases} slices at each position, as the breathing phases of a 4D scan do. "
            "Export one phase, or their average, as a series of its own."
        )
    order = np.argsort(positions_mm @ direction[2])
    origin_mm, heights_mm = positions_mm[order[0]], positions_mm[order] @ direction[2]
    if (sideways_mm := np.linalg.norm(np.cross(positions_mm - origin_mm, direction[2]), axis=1).max()) > pixel_mm.min():
        raise InputError(
            f"The DICOM slices are sheared by {sideways_mm:.1f} mm, as from a tilted gantry. Resample them."
        )
    spacing = Spacing.of(heights_mm) if len(frames) > 1 else Spacing(heights_mm, heights_mm)
    even_mm = spacing.even_heights_mm
    if spacing.unevenness and series.header.kind is Kind.CBCT:
        raise InputError(spacing.unevenness)
    check_shape((*size[:2], len(even_mm)))
    slice_mm = np.diff(even_mm).mean() if len(even_mm) > 1 else float(frames[0].get("SliceThickness") or 1)
    voxels = np.empty(size[::-1], np.float32)
    stored = (section for file in files for section in read_stored(file))
    for frame, section, place in zip(frames, stored, np.argsort(order), strict=True):
        voxels[place] = frame.rescaled(section)
    if np.isnan(voxels.max()):  # padding becomes the lowest value, which is air with or without an offset
        voxels[np.isnan(voxels)] = np.nanmin(voxels, initial=np.inf)
    image = sitk.GetImageFromArray(spacing.evened(voxels))
    image.SetOrigin(origin_mm + (even_mm[0] - heights_mm[0]) * direction[2])
    image.SetSpacing((*pixel_mm[::-1], slice_mm))
    image.SetDirection(direction.T.ravel())
    widest_gap_mm = float(np.diff(heights_mm).max()) if spacing.unevenness else 0.0
    return Scan(image, replace(series.header, uneven_spacing=spacing.unevenness, widest_gap_mm=widest_gap_mm))


def _geometry(frames: list[Frame]) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """The axes across, down and through the slices; the distance of rows and of columns; and each slice's corner."""
    try:
        grids = np.array(
            [
                [*one.get("ImageOrientationPatient"), *one.get("PixelSpacing"), one.file.Rows, one.file.Columns]
                for one in frames
            ],
            float,
        )
        across, down, pixel_mm = grids[0, :3], grids[0, 3:6], grids[0, 6:8]
        normal = np.cross(across, down)
        positions_mm = np.array([frame.position_mm(normal) for frame in frames])
        if not (np.isfinite(positions_mm).all() and pixel_mm.min() > 0 and np.linalg.norm(normal) > 0.99):
            raise ValueError
    except (TypeError, ValueError) as error:
        raise InputError("Some DICOM slices state no usable position, orientation or pixel spacing.") from error
    if np.ptp(grids, axis=0).max() > _SAME_GRID_TOLERANCE:
        raise InputError("The DICOM slices differ in size, pixel spacing or orientation.")
    return np.stack([across, down, normal]), pixel_mm, positions_mm
