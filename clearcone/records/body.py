"""Tells the patient from the couch and from what holds the patient still."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.coarse_depth import COARSE_PIXEL_MM, coarse, coarse_depth_mm
from clearcone.records.couch import couches_of
from clearcone.records.masks import Mask, bounding_box, box_around, grown, shrunk, window_px
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_THINNEST_BODY_MM = 12.0  # a couch's shell or a mask is thinner
_SHELL_MM, _MOST_SHELL_SHARE, _MOST_NESTED_SHELLS = 6.5, 0.2, 4
_THINNEST_LIMB_MM = 30.0  # a rail or a marker block is thinner
_LEAST_LOOSE_SHARE = 0.1  # of the largest piece
_DOUBTFUL_HU = 120  # from the threshold, as far as noise reaches


def body_mask(hu: NDArray[Any], pixel_mm: tuple[float, float]) -> Mask:
    """The patient in axial slices, with lungs and gas. A bolus on the skin counts, and nothing else does."""
    body, box = np.zeros(hu.shape, bool), bounding_box(hu.max(0, initial=AIR_HU) > TISSUE_FROM_HU)
    if not hu[:, *box].size:
        return body
    solids, matters = zip(*(_solid_and_matter(section[box], pixel_mm) for section in hu), strict=True)
    outlines = [_with_cavities(matter, pixel_mm) for matter in matters]
    size = window_px(_THINNEST_BODY_MM / 2, pixel_mm)
    couches = couches_of(matters, outlines, pixel_mm)
    for section, solid, matter, outline, couch in zip(body, solids, matters, outlines, couches, strict=True):
        own = solid & ~couch
        filled = outline if np.array_equal(own, matter) else _with_cavities(own, pixel_mm)
        section[box] = grown(shrunk(np.pad(filled, 1), size), size)[1:-1, 1:-1]
    _clear_loose_things(body, pixel_mm)
    return body


def _solid_and_matter(hu: NDArray[Any], pixel_mm: tuple[float, float]) -> tuple[Mask, Mask]:
    """By the mean of each pixel and its eight neighbours.

    Noise breaks up a board that lies near the threshold. `matter` has it whole, so that its flat top can be found.
    """
    padded = np.pad(hu.astype(np.float32), 1, mode="edge")
    down = padded[:-2] + padded[1:-1] + padded[2:]
    excess_hu = (down[:, :-2] + down[:, 1:-1] + down[:, 2:]) / 9 - TISSUE_FROM_HU
    solid, size = excess_hu > 0, window_px(_THINNEST_BODY_MM / 3, pixel_mm)
    return solid, solid | grown(shrunk(np.abs(excess_hu) < _DOUBTFUL_HU, size), size)


def _with_cavities(solid: Mask, pixel_mm: tuple[float, float]) -> Mask:
    """Tissue walls a lung in. Only a thin shell closes a couch's hollow, or the gap under a mask or the back."""
    filled, box = np.zeros_like(solid), bounding_box(solid)  # most of a slice is air
    walls = np.pad(solid[box], 1)
    gaps, count = ndimage.label(~walls)
    is_outside = np.arange(count + 1) == gaps[0, 0]
    shore = ~walls & (grown(walls, (3, 1)) | grown(walls, (1, 3)))
    lengths = np.bincount(gaps[shore], minlength=count + 1)
    for _ in range(_MOST_NESTED_SHELLS if count > 1 else 0):
        near_outside = grown(is_outside.take(gaps), window_px(_SHELL_MM, pixel_mm))
        opened = np.bincount(gaps[shore & near_outside], minlength=count + 1) > _MOST_SHELL_SHARE * lengths
        if (opened == is_outside).all():
            break
        is_outside = opened
    filled[box] = ~is_outside.take(gaps[1:-1, 1:-1])
    return filled


def _clear_loose_things(body: Mask, pixel_mm: tuple[float, float]) -> None:
    """A piece apart from the rest is a limb only if it is as thick as one, and is large or runs out of the scan."""
    part = body[box_around(body)]
    pieces, count = ndimage.label(part)
    if count > 1:
        radii_mm = np.zeros(count + 1)
        for section in pieces:
            np.maximum.at(radii_mm, coarse(section, pixel_mm), coarse_depth_mm(section > 0, pixel_mm))
        volumes = np.bincount(pieces[part])
        is_joined = (volumes > _LEAST_LOOSE_SHARE * volumes.max()) | np.isin(range(count + 1), pieces[[0, -1]])
        is_thick = radii_mm >= min(_THINNEST_LIMB_MM + COARSE_PIXEL_MM, radii_mm.max()) / 2
        part &= (is_joined & is_thick).take(pieces)
