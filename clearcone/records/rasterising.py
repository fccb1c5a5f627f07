"""Between outlines and voxels. A voxel holds the share of it that a structure fills, so volumes stay exact."""

from collections import defaultdict

import numpy as np
import SimpleITK as sitk
from contourpy import contour_generator
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.records.contours import Outline, Roi, StructureSet
from clearcone.records.geometry import AxialView, check_shape, corners_mm
from clearcone.records.scan import Scan
from clearcone.records.structures import MOST_STRUCTURES, Structure, Structures

_LINES_PER_ROW = 4
_SAME_PLANE_SLICES = 0.1
_WIDEST_GAP_SLICES = 1.5  # planes further apart have nothing between them
_MARGIN_VOXELS = 1  # they are empty, so that interpolation ends at 0
_STRAIGHT_PX2 = 1e-3


def shares_of(roi: Roi, scan: Scan, pixel_mm: float | None = None) -> sitk.Image:
    """In the scan's slices, and in its pixels unless `pixel_mm` is given, cut to the structure's own box."""
    image, slice_axis = scan.image, AxialView(scan.image).slice_axis
    axes = [*(axis for axis in range(3) if axis != slice_axis), slice_axis]
    spacing_mm = np.array(image.GetSpacing())[axes]
    spacing_mm[:2] = pixel_mm or spacing_mm[:2]
    direction = np.reshape(image.GetDirection(), (3, 3))[:, axes]
    outlines = [(outline - image.GetOrigin()) @ direction / spacing_mm for outline in roi.outlines]
    if any(np.ptp(outline[:, 2]) > 2 * _SAME_PLANE_SLICES for outline in outlines):
        raise InputError(f"The outlines of {roi.name!r} do not lie in the planning CT's slices.")
    corners = np.concatenate(outlines)
    widest_gap = max(_WIDEST_GAP_SLICES, scan.header.widest_gap_mm / spacing_mm[2] + _SAME_PLANE_SLICES)
    margins = np.array([_MARGIN_VOXELS, _MARGIN_VOXELS, _MARGIN_VOXELS + int(widest_gap)])
    first = np.rint(corners.min(0)) - margins
    size = (np.rint(corners.max(0)) + margins - first + 1).astype(int).tolist()
    check_shape(size)
    planes = _by_plane([outline - first for outline in outlines])
    filled = np.array([_filled(plane, size[1], size[0]) for plane in planes.values()])
    overlaps = _slab_overlaps(np.array(list(planes)), size[2], widest_gap)
    shares = sitk.GetImageFromArray(np.tensordot(overlaps.astype(np.float32), filled, 1))
    shares.SetOrigin(image.GetOrigin() + direction @ (first * spacing_mm))
    shares.SetSpacing(spacing_mm)
    shares.SetDirection(direction.ravel())
    return shares


def label_maps(structures: StructureSet, scan: Scan) -> Structures:
    """On the scan's grid. A voxel belongs to a structure that fills half of it."""
    layers, members = list[NDArray[np.uint8]](), []
    if not (drawn := [roi for roi in structures.rois if roi.outlines]):
        raise InputError("The structure set has no closed outlines.")
    if len(drawn) >= MOST_STRUCTURES:
        raise InputError(f"The structure set has {MOST_STRUCTURES} structures or more. Export fewer.")
    for value, roi in enumerate(drawn, 1):
        mask = sitk.Resample(shares_of(roi, scan) >= 0.5, scan.image, sitk.Transform(), sitk.sitkNearestNeighbor)
        places = np.flatnonzero(sitk.GetArrayViewFromImage(mask))
        number = next((number for number, layer in enumerate(layers) if not layer.flat[places].any()), len(layers))
        if number == len(layers):
            layers.append(np.zeros(scan.image.GetSize()[::-1], np.uint8))
        layers[number].flat[places] = value
        members.append(Structure(roi.name, number, value))
    images = tuple(map(sitk.GetImageFromArray, layers))
    for image in images:
        image.CopyInformation(scan.image)
    return Structures(images, tuple(members))


def volume_cc(shares: sitk.Image) -> float:
    return float(sitk.GetArrayViewFromImage(shares).sum(dtype=np.float64) * np.prod(shares.GetSpacing()) / 1000)


def outlines_of(shares: sitk.Image) -> tuple[Outline, ...]:
    """Where the share is a half, in each of the image's planes."""
    to_mm = (np.reshape(shares.GetDirection(), (3, 3)) * shares.GetSpacing()).T
    outlines = []
    for number, section in enumerate(sitk.GetArrayViewFromImage(shares)):
        if section.max() > 0.5:
            for line in contour_generator(z=np.pad(section, 1), line_type="Separate").lines(0.5):
                if len(corners := _corners_only(np.asarray(line)[:-1] - 1)) > 2:
                    outlines.append(np.insert(corners, 2, number, axis=1) @ to_mm + shares.GetOrigin())
    return tuple(outlines)


def in_slices_of(grid: sitk.Image, shares: sitk.Image) -> sitk.Image:
    """A structure in the slices of `grid`. It keeps its own size of pixel."""
    spacing_mm = np.array([*shares.GetSpacing()[:2], grid.GetSpacing()[2]])
    direction = np.reshape(grid.GetDirection(), (3, 3))
    corners = ((corners_mm(shares) - grid.GetOrigin()) @ direction / spacing_mm).round(3)
    first = np.array([*corners.min(0)[:2], np.floor(corners[:, 2].min())])
    size = (np.ceil(corners.max(0) - first) + 1).astype(int).tolist()
    origin_mm = grid.GetOrigin() + direction @ (first * spacing_mm)
    return sitk.Resample(shares, size, sitk.Transform(), sitk.sitkLinear, origin_mm, spacing_mm, grid.GetDirection())


def _corners_only(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    before, after = ring - np.roll(ring, 1, 0), np.roll(ring, -1, 0) - ring
    return ring[np.abs(before[:, 0] * after[:, 1] - before[:, 1] * after[:, 0]) > _STRAIGHT_PX2]


def _by_plane(outlines: list[Outline]) -> dict[float, list[Outline]]:
    """An outline that is stored twice would cancel itself, so it counts once."""
    planes: dict[float, list[Outline]] = defaultdict(list)
    height = -np.inf
    for outline in sorted({one.tobytes(): one for one in outlines}.values(), key=lambda one: one[0, 2]):
        if outline[0, 2] - height > _SAME_PLANE_SLICES:
            height = outline[0, 2]
        planes[height].append(outline)
    return planes


def _filled(outlines: list[Outline], rows: int, columns: int) -> NDArray[np.float32]:
    """By the even-odd rule: exactly along a few lines through each row."""
    start, end = (np.concatenate([np.roll(one, shift, 0) for one in outlines]) + 0.5 for shift in (0, -1))
    low, high = np.sort(np.ceil(np.array([start[:, 1], end[:, 1]]) * _LINES_PER_ROW - 0.5).astype(int), 0)
    counts = high - low
    edges = np.repeat(np.arange(len(counts)), counts)
    lines = np.arange(len(edges)) - (counts.cumsum() - high)[edges]
    along = ((lines + 0.5) / _LINES_PER_ROW - start[edges, 1]) / (end - start)[edges, 1]
    crossings = start[edges, 0] + along * (end - start)[edges, 0]
    order = np.lexsort((crossings, lines))
    whole, part = np.divmod(crossings[order], 1)
    places = lines[order] // _LINES_PER_ROW * columns + whole.astype(int)
    signs = 1 - 2 * (np.arange(len(order)) % 2)  # each line enters as often as it leaves
    steps = np.bincount(np.r_[places, places + 1], np.r_[signs * (1 - part), signs * part], rows * columns)
    return (steps.reshape(rows, columns).cumsum(1) / _LINES_PER_ROW).round(6).astype(np.float32)


def _slab_overlaps(heights: NDArray[np.float64], slices: int, widest_gap: float) -> NDArray[np.float64]:
    """The share of each slice that each plane stands for. A plane reaches halfway to the next."""
    gaps = np.diff(heights, prepend=-np.inf, append=np.inf)
    below, above = (np.where(side > widest_gap, np.nan, side) for side in (gaps[:-1], gaps[1:]))
    below, above = (
        np.nan_to_num(np.where(np.isnan(own), other, own), nan=1) for own, other in ((below, above), (above, below))
    )
    middles = np.arange(slices)[:, None]
    return (np.minimum(heights + above / 2, middles + 0.5) - np.maximum(heights - below / 2, middles - 0.5)).clip(min=0)
