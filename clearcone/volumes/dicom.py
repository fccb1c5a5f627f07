"""Finds DICOM series among any files, and stacks one into a volume."""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.units import AIR_HU
from clearcone.volumes.formats import MODALITY_KEY, SINGLE_FILE_SUFFIXES, check_shape, image_suffix

_SCAN_MODALITIES = ("CT", "MR")
_POSITION_TOLERANCE_SLICES = 0.1
_SAME_POSITION_MM = 0.01
_SAME_GRID_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Series:
    """The headers of one series' image files."""

    headers: list[pydicom.FileDataset]

    @property
    def folder(self) -> Path:
        return Path(str(self.headers[0].filename)).parent

    def tag(self, keyword: str) -> str:
        return str(self.headers[0].get(keyword) or "")

    def __str__(self) -> str:
        return f"{self.tag('SeriesNumber') or '?'} ({len(self.headers)} files, UID {self.tag('SeriesInstanceUID')})"


def find_series(path: Path) -> list[Series]:
    """The CT and MR series in a file or under a folder. Plans, contours, scouts and stray files are passed over."""
    found: dict[str, list[pydicom.FileDataset]] = defaultdict(list)
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not image_suffix(file) and (header := _scan_header(file)):
            found[header.get("SeriesInstanceUID", "")].append(header)
    return [Series(headers) for headers in found.values()]


def choose_series(path: Path, choice: str | None) -> Series:
    every = find_series(path)
    if not every:
        raise InputError(f"{path.name} holds no DICOM CT or MR, and is no {', '.join(SINGLE_FILE_SUFFIXES)} file.")
    chosen = [one for one in every if choice in (None, one.tag("SeriesNumber"), one.tag("SeriesInstanceUID"))]
    if len(chosen) != 1:
        raise InputError(
            f"Give a folder with one series, or choose a CBCT's with --series: {'; '.join(map(str, every))}."
        )
    return chosen[0]


def read_series(series: Series) -> sitk.Image:
    if short := [header for header in series.headers if not header.get("Rows") or not header.get("Columns")]:
        raise _damaged(short[0])
    first = series.headers[0]
    depth = len(series.headers) * int(first.get("NumberOfFrames") or 1)
    check_shape((first.Columns, first.Rows, depth), first.get("SamplesPerPixel", 1))
    image = _read_file(first) if len(series.headers) == 1 else _stack(series.headers)
    voxels = sitk.GetArrayViewFromImage(image)
    if np.isnan(voxels.max()):  # padding becomes the lowest value, which is air with or without an offset
        image = sitk.Mask(image, image == image, float(np.nanmin(voxels, initial=np.inf)))
    image.SetMetaData(MODALITY_KEY, series.tag("Modality"))
    return image


def _scan_header(file: Path) -> pydicom.FileDataset | None:
    with warnings.catch_warnings(action="ignore"):  # vendors break the standard in fields that are not used here
        try:
            header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
            is_scan = header.get("Modality") in _SCAN_MODALITIES and "LOCALIZER" not in header.get("ImageType", "")
            is_scan = is_scan and ("Rows" in header or "Image Storage" in header.SOPClassUID.name)
        except Exception:  # a stray file can break the parser in any way
            return None
    return header if is_scan else None


def _read_file(header: pydicom.FileDataset) -> sitk.Image:
    """One file with its own slope and intercept applied, and NaN for its padding."""
    try:
        image = sitk.ReadImage(str(header.filename), sitk.sitkFloat32, imageIO="GDCMImageIO")
    except RuntimeError as error:
        raise _damaged(header) from error
    if header.Modality != "CT" or header.get("PixelPaddingValue") is None:
        return image
    stored = (header.PixelPaddingValue, header.get("PixelPaddingRangeLimit", header.PixelPaddingValue))
    slope, intercept = float(header.get("RescaleSlope") or 1), float(header.get("RescaleIntercept") or 0)
    low, high = sorted(value * slope + intercept for value in stored)
    if high <= AIR_HU:
        return image  # it is air as it is
    return sitk.Mask(image, (image < low - slope / 2) | (image > high + slope / 2), np.nan)


def _damaged(header: pydicom.FileDataset) -> InputError:
    return InputError(f"A DICOM file is damaged or cut short: {Path(str(header.filename)).name}.")


def _stack(headers: list[pydicom.FileDataset]) -> sitk.Image:
    try:
        grids = np.array([[*h.ImageOrientationPatient, *h.PixelSpacing, h.Rows, h.Columns] for h in headers], float)
        positions_mm = np.array([header.ImagePositionPatient for header in headers], float)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError("Some DICOM slices state no position, orientation or pixel spacing.") from error
    if any(int(header.get("NumberOfFrames") or 1) > 1 for header in headers):
        raise InputError("The series has several multi-frame files. Give one of them.")
    if np.ptp(grids, axis=0).max() > _SAME_GRID_TOLERANCE:
        raise InputError("The DICOM slices differ in size, pixel spacing or orientation.")
    across, down, (row_mm, column_mm) = grids[0, :3], grids[0, 3:6], grids[0, 6:8]
    normal = np.cross(across, down)
    order = np.argsort(positions_mm @ normal)
    slice_mm = _slice_spacing_mm(positions_mm[order], normal, min(row_mm, column_mm))
    voxels = np.empty((len(headers), headers[0].Rows, headers[0].Columns), np.float32)
    for section, index in zip(voxels, order, strict=True):
        section[:] = sitk.GetArrayFromImage(_read_file(headers[index])).reshape(section.shape)
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin(positions_mm[order[0]])
    image.SetSpacing((column_mm, row_mm, slice_mm))
    image.SetDirection(np.stack([across, down, normal], 1).ravel())
    return image


def _slice_spacing_mm(positions_mm: NDArray[np.float64], normal: NDArray[np.float64], pixel_mm: float) -> float:
    heights_mm = positions_mm @ normal
    gaps_mm = np.diff(heights_mm)
    if gaps_mm.min() < _SAME_POSITION_MM:
        raise InputError(f"Two DICOM slices lie at {heights_mm[gaps_mm.argmin()]:g} mm: one is doubled.")
    usual_mm = np.percentile(gaps_mm, 50, method="lower")
    worst = np.abs(gaps_mm - usual_mm).argmax()
    if abs(gaps_mm[worst] - usual_mm) > _POSITION_TOLERANCE_SLICES * usual_mm:
        raise InputError(
            f"DICOM slices are missing or unevenly spaced between {heights_mm[worst]:g} and "
            f"{heights_mm[worst + 1]:g} mm: elsewhere they are {usual_mm:g} mm apart."
        )
    sideways_mm = np.linalg.norm(np.cross(positions_mm - positions_mm[0], normal), axis=1).max()
    if sideways_mm > pixel_mm:
        raise InputError(
            f"The DICOM slices are sheared by {sideways_mm:.1f} mm, as from a tilted gantry. Resample them."
        )
    return float(gaps_mm.mean())
