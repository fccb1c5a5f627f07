"""Finds metal and fiducial markers, so that networks never see them and the result keeps their values."""

import math
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from clearcone.records.masks import Mask, grown, widened
from clearcone.translators.filters import enclosed

_METAL_ATTENUATION = 3.5  # 2500 HU, above any bone
_MARKER_ATTENUATION = 1.9  # a marker in lung reaches this
_MARKER_CONTRAST = 1.2
_RING_MM, _RING_MIN_PX, _RING_POINTS = 5.0, 2.5, 16
_RING_RANK = 3  # a long seed crosses the ring twice; bone crosses it more often
_BLOOM_MM, _BLOOM_CONTRAST = 1.5, 0.5
_DENSEST_FILL = 1.6
_EDGE_MM, _SHORTEST_EDGE_RING_MM, _BRIGHTEST_EDGE_RING = 6.0, 20.0, 2.6


class Patch(NamedTuple):
    """Attenuations for a few pixels of one slice."""

    places: Tensor  # counted along the rows
    attenuation: Tensor

    @classmethod
    def cut(cls, attenuation: NDArray[np.float32], mask: Mask, device: torch.device) -> "Patch":
        places = np.flatnonzero(mask)
        return cls(*(torch.from_numpy(part).to(device) for part in (places, attenuation.take(places))))

    def paste(self, section: Tensor) -> None:
        section.put_(self.places, self.attenuation)


class Metal(NamedTuple):
    """One slice's metal as it was measured, and the tissue that the networks see in its place."""

    measured: Patch
    hidden: Patch


def find_metal(slices: Tensor, pixel_mm: tuple[float, float]) -> list[Metal | None]:
    """Whole batches are searched on their device. Only slices that hold metal come back to the processor."""
    points = (slices > _MARKER_ATTENUATION).nonzero()
    angle = np.arange(_RING_POINTS) * math.tau / _RING_POINTS
    ring_px = np.maximum(_RING_MM / np.array(pixel_mm), _RING_MIN_PX) * np.stack([np.sin(angle), np.cos(angle)], 1)
    # Nearly the highest attenuation on a ring around each point. A marker stands above it; a plate of bone does not.
    surroundings = _read_around(slices, points, ring_px).topk(_RING_RANK).values[:, -1]
    values = slices[*points.T]
    is_core = (values > _METAL_ATTENUATION) | (values - surroundings > _MARKER_CONTRAST)
    found: list[Metal | None] = [None] * len(slices)
    if not is_core.any():
        return found
    corners_px = _EDGE_MM / np.array(pixel_mm) * [(-1, -1), (-1, 1), (1, -1), (1, 1)]
    field = F.pad(enclosed(slices > 0), [1] * 4)  # so that it ends at the border too
    is_deep = _read_around(field, points + points.new_tensor([0, 1, 1]), corners_px).all(1)
    bright = _Points(*(part.cpu().numpy() for part in (points[:, 1:], is_core, is_deep)))
    numbers = points[:, 0].cpu().numpy()
    for number in np.unique(numbers[bright.is_core]):
        found[number] = _hide(slices[number], bright.only(numbers == number), pixel_mm)
    return found


class _Points(NamedTuple):
    """Bright pixels. There are few, so a list is far quicker to work on than a mask."""

    places: NDArray[np.int64]  # row and column
    is_core: Mask  # of metal
    is_deep: Mask  # away from the field's edge

    def only(self, chosen: Mask) -> "_Points":
        return _Points(self.places[chosen], self.is_core[chosen], self.is_deep[chosen])


def _read_around(slices: Tensor, points: Tensor, offsets_px: NDArray[np.float64]) -> Tensor:
    """The values at some offsets from each point. Beyond the border, the border's."""
    down, across = points.new_tensor(np.rint(offsets_px).T)
    numbers, rows, columns = points.T[..., None]
    height, width = slices.shape[1:]
    return slices[numbers, (rows + down).clamp(0, height - 1), (columns + across).clamp(0, width - 1)]


def _hide(section: Tensor, bright: _Points, pixel_mm: tuple[float, float]) -> Metal:
    measured = section.cpu().numpy()
    attenuation, metal = measured.copy(), np.zeros(measured.shape, bool)
    on_ring = _edge_ring(bright, pixel_mm)
    ring = tuple(bright.places[on_ring].T)
    attenuation[ring] = attenuation[ring].clip(
        max=_BRIGHTEST_EDGE_RING
    )  # still bright: it tells the networks of the cut
    cores = bright.places[bright.is_core & ~on_ring]
    for piece in _pieces(cores):
        _paint_over(attenuation, metal, cores[piece], max(1, round(_BLOOM_MM / min(pixel_mm))))
    hidden = Patch.cut(attenuation, attenuation != measured, section.device)
    return Metal(Patch.cut(measured, metal, section.device), hidden)


def _edge_ring(bright: _Points, pixel_mm: tuple[float, float]) -> Mask:
    """Where the field cuts the body, its very edge can be as bright as metal. That is an artefact, not to be kept.

    It is long and thin, unlike a marker on the skin or an implant that the field cuts, which reaches further in.
    """

    def is_long(cores: NDArray[np.int64]) -> bool:
        return bool(len(cores) and np.hypot(*np.ptp(cores, axis=0) * pixel_mm) > _SHORTEST_EDGE_RING_MM)

    on_ring = np.zeros_like(bright.is_core)
    if not is_long(bright.places[bright.is_core & ~bright.is_deep]):
        return on_ring
    candidates = np.flatnonzero(~bright.is_deep | bright.is_core)
    for piece in _pieces(bright.places[candidates]):
        arc = candidates[piece]
        on_ring[arc] = not bright.is_deep[arc].any() and is_long(bright.places[arc][bright.is_core[arc]])
    return on_ring


def _pieces(places: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    """For each group of pixels that touch, their indices in `places`."""
    if not len(places):
        return []
    # Closing up the empty rows and columns to one keeps what touches, and leaves a far smaller image.
    rows, columns = (_closed_up(along) for along in places.T)
    mask = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    mask[rows, columns] = 1
    labelling = sitk.ConnectedComponentImageFilter()  # importing scipy for this would take longer than all the rest
    labelling.FullyConnectedOn()
    labelling.SetNumberOfWorkUnits(1)
    labels = sitk.GetArrayFromImage(labelling.Execute(sitk.GetImageFromArray(mask)))[rows, columns]
    return np.split(np.argsort(labels), np.bincount(labels).cumsum()[1:-1])


def _closed_up(positions: NDArray[np.int64]) -> NDArray[np.int64]:
    distinct, which = np.unique(positions, return_inverse=True)
    return np.diff(distinct, prepend=distinct[0]).clip(max=2).cumsum()[which]


def _paint_over(attenuation: NDArray[np.float32], metal: Mask, core: NDArray[np.int64], bloom_px: int) -> None:
    """Fill one piece from the tissue beyond its bloom, and mark both in `metal`."""
    margin = bloom_px + 2
    around = widened(map(slice, core.min(0), core.max(0) + 1), margin)
    patch = attenuation[around]
    piece = np.zeros(patch.shape, bool)
    piece[*(core - [side.start for side in around]).T] = True
    bloom, near = (grown(piece, [2 * reach_px + 1] * 2) for reach_px in (bloom_px, margin))
    beyond = patch[near & ~bloom]
    fill = min(float(np.median(beyond)), _DENSEST_FILL) if beyond.size else 1.0
    piece |= bloom & (patch > fill + _BLOOM_CONTRAST)
    patch[piece] = fill
    metal[around] |= piece
