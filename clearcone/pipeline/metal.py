"""Finds metal and fiducial markers, so that networks never see them and the result keeps their values."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clearcone.translators.filters import enclosed
from clearcone.volumes.masks import Mask, widened, window_px

_METAL_DENSITY = 3.5  # 2500 HU, above any bone
_MARKER_DENSITY = 1.9  # a marker in lung reaches this
_MARKER_CONTRAST = 1.2
_RING_MM, _RING_MIN_PX, _RING_POINTS = 5.0, 2.5, 16
_RING_RANK = 3  # a long seed crosses the ring twice; bone crosses it more often
_BLOOM_MM, _BLOOM_CONTRAST = 1.5, 0.5
_DENSEST_FILL = 1.6
_EDGE_MM, _SHORTEST_EDGE_RING_MM, _BRIGHTEST_EDGE_RING = 6.0, 20.0, 2.6


class Patch(NamedTuple):
    """Densities for a few pixels of one slice."""

    places: Tensor  # counted along the rows
    density: Tensor

    @classmethod
    def cut(cls, section: Tensor, mask: Mask) -> "Patch":
        places = torch.from_numpy(np.flatnonzero(mask)).to(section.device)
        return cls(places, section.take(places))

    def paste(self, section: Tensor) -> None:
        section.put_(self.places, self.density)


class Metal(NamedTuple):
    """One slice's metal as it was measured, and the tissue that the networks see in its place."""

    measured: Patch
    hidden: Patch


def find_metal(slices: Tensor, pixel_mm: tuple[float, float]) -> list[Metal | None]:
    """Whole batches are searched on their device. Only slices that hold metal come back to the processor."""
    numbers, rows, columns = (slices > _MARKER_DENSITY).nonzero().T
    values = slices[numbers, rows, columns]
    contrast = values - _surroundings(slices, numbers, rows, columns, pixel_mm)
    cores = torch.stack([numbers, rows, columns])[:, (values > _METAL_DENSITY) | (contrast > _MARKER_CONTRAST)]
    numbers_here, *places = cores.cpu().numpy()
    found: list[Metal | None] = [None] * len(slices)
    for number in np.unique(numbers_here):
        metal = np.zeros(slices.shape[1:], bool)
        metal[*(along[numbers_here == number] for along in places)] = True
        found[number] = _hide(slices[number], metal, pixel_mm)
    return found


def _hide(section: Tensor, metal: Mask, pixel_mm: tuple[float, float]) -> Metal:
    measured = section.cpu().numpy()
    density = measured.copy()
    ring = _edge_ring(density, metal, pixel_mm)
    density[ring] = density[ring].clip(max=_BRIGHTEST_EDGE_RING)  # still bright: it tells the networks of the cut
    metal &= ~ring
    _paint_over(density, metal, max(1, round(_BLOOM_MM / min(pixel_mm))))
    hidden = torch.from_numpy(density).to(section.device)
    return Metal(Patch.cut(section, metal), Patch.cut(hidden, density != measured))


def _edge_ring(density: NDArray[np.float32], metal: Mask, pixel_mm: tuple[float, float]) -> Mask:
    """Where the field cuts the body, its very edge can be as bright as metal. That is an artefact, not to be kept.

    It is long and thin, unlike a marker on the skin or an implant that the field cuts.
    """

    def is_long(mask: Mask) -> bool:
        return bool(mask.any() and np.hypot(*np.ptp(np.argwhere(mask), axis=0) * pixel_mm) > _SHORTEST_EDGE_RING_MM)

    ring = np.zeros_like(metal)
    if not is_long(metal):
        return ring
    from scipy import ndimage

    size = window_px(_EDGE_MM, pixel_mm)
    deep = ndimage.minimum_filter(enclosed(torch.from_numpy(density > 0)).numpy(), size, mode="constant")
    arcs, _ = ndimage.label((density > _MARKER_DENSITY) & ~deep, np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(arcs), 1):
        around = widened(box, 1)
        arc = arcs[around] == number
        if is_long(arc & metal[around]) and not (ndimage.maximum_filter(arc, 3) & metal[around] & deep[around]).any():
            ring[around] |= arc
    return ring


def _surroundings(
    slices: Tensor, numbers: Tensor, rows: Tensor, columns: Tensor, pixel_mm: tuple[float, float]
) -> Tensor:
    """Nearly the highest density on a ring around each point. A marker stands above it; a plate of bone does not."""
    angle = np.arange(_RING_POINTS) * math.tau / _RING_POINTS
    reach_px = np.maximum(_RING_MM / np.array(pixel_mm), _RING_MIN_PX)
    down, across = rows.new_tensor(np.rint(reach_px[:, None] * np.stack([np.sin(angle), np.cos(angle)])))
    height, width = slices.shape[1:]
    rows, columns = (rows[:, None] + down).clamp(0, height - 1), (columns[:, None] + across).clamp(0, width - 1)
    return slices[numbers[:, None], rows, columns].topk(_RING_RANK).values[:, -1]


def _paint_over(density: NDArray[np.float32], metal: Mask, bloom_px: int) -> None:
    """Fill each piece from the tissue beyond its bloom, and add that bloom to `metal`."""
    from scipy import ndimage  # slow to import, and most scans hold no metal

    pieces, _ = ndimage.label(metal, np.ones((3, 3)))
    margin = bloom_px + 2
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        around = widened(box, margin)
        piece, patch = pieces[around] == number, density[around]
        near = ndimage.maximum_filter(piece, 2 * bloom_px + 1)
        beyond = patch[ndimage.maximum_filter(piece, 2 * margin + 1) & ~near]
        fill = min(float(np.median(beyond)), _DENSEST_FILL) if beyond.size else 1.0
        piece |= near & (patch > fill + _BLOOM_CONTRAST)
        patch[piece] = fill
        metal[around] |= piece
