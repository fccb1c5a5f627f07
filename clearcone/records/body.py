"""Tells the patient from the couch and from what holds the patient still."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask, bounding_box, box_around, window_px
from clearcone.units import TISSUE_FROM_HU

_THINNEST_BODY_MM = 12.0  # a couch's shell or a mask is thinner
_SHELL_MM, _MOST_SHELL_SHARE, _MOST_NESTED_SHELLS = 6.5, 0.2, 4
_THINNEST_LIMB_MM = 30.0  # a rail or a marker block is thinner
_NARROWEST_COUCH_MM, _LEAST_LEDGE_MM, _LEDGE_HEIGHT_MM = 140.0, 40.0, 3.0
_LEAST_COUCH_SLICE_SHARE, _LEAST_LOOSE_SHARE = 0.2, 0.1
_DEPTH_PIXEL_MM = 4.0


def body_mask(hu: NDArray[Any], pixel_mm: tuple[float, float]) -> Mask:
    """The patient in axial slices, with lungs and gas. A bolus on the skin counts, and nothing else does."""
    body, couch_count = np.zeros(hu.shape, bool), np.zeros(hu.shape[1:], int)
    for number, section in enumerate(hu):
        box = bounding_box(section > TISSUE_FROM_HU)  # most of a slice is air
        if section[box].size:
            solid = ndimage.uniform_filter(section[box].astype(np.float32), 3) > TISSUE_FROM_HU
            filled = _with_cavities(solid, pixel_mm)
            if (couch := _couch(solid, filled, pixel_mm)).any():
                filled = _with_cavities(solid & ~couch, pixel_mm)
                couch_count[box] += couch
            size = window_px(_THINNEST_BODY_MM / 2, pixel_mm)
            body[number][box] = ndimage.maximum_filter(ndimage.minimum_filter(filled, size, mode="constant"), size)
    _clear_empty_couch(body, couch_count > _LEAST_COUCH_SLICE_SHARE * len(hu))
    _clear_loose_things(body, pixel_mm)
    return body


def _with_cavities(solid: Mask, pixel_mm: tuple[float, float]) -> Mask:
    """Tissue walls a lung in. Only a thin shell closes a couch's hollow, or the gap under a mask or the back."""
    gaps, count = ndimage.label(np.pad(~solid, 1, constant_values=True))
    is_outside = np.arange(count + 1) == gaps[0, 0]
    shore = (gaps != np.roll(gaps, 1, 0)) | (gaps != np.roll(gaps, -1, 0))
    shore = (gaps > 0) & (shore | (gaps != np.roll(gaps, 1, 1)) | (gaps != np.roll(gaps, -1, 1)))
    lengths = np.bincount(gaps[shore], minlength=count + 1)
    for _ in range(_MOST_NESTED_SHELLS if count > 1 else 0):
        near_outside = ndimage.maximum_filter(is_outside[gaps], window_px(_SHELL_MM, pixel_mm))
        opened = np.bincount(gaps[shore & near_outside], minlength=count + 1) > _MOST_SHELL_SHARE * lengths
        if (opened == is_outside).all():
            break
        is_outside = opened
    return ~is_outside[gaps[1:-1, 1:-1]]


def _couch(solid: Mask, outline: Mask, pixel_mm: tuple[float, float]) -> Mask:
    """A flat top that juts out beside the patient, and all under it. Any side of the patient may lie on it."""
    couch = np.zeros_like(solid)
    depth_mm, step = _coarse_depth_mm(outline, pixel_mm)
    middle = np.zeros_like(solid)
    middle[::step, ::step].flat[depth_mm.argmax()] = True
    for turns in range(4):
        matter, filled, centre, found = (np.rot90(mask, turns) for mask in (solid, outline, middle, couch))
        row_mm, column_mm = pixel_mm[:: -1 if turns % 2 else 1]
        rise = max(round(_LEDGE_HEIGHT_MM / row_mm), 1)
        ledges = matter[rise:] & ~filled[:-rise]
        rows = np.flatnonzero(ledges.sum(1) * column_mm >= _LEAST_LEDGE_MM) + rise
        for row in rows[rows > centre.any(1).argmax() + rise]:
            top = _longest_run(matter[row])
            covered = np.flatnonzero(filled[row - rise, top])
            width_px = top.stop - top.start
            ledge_px = width_px - (np.ptp(covered) + 1 if covered.size else 0)
            if width_px * column_mm >= _NARROWEST_COUCH_MM and ledge_px * column_mm >= _LEAST_LEDGE_MM:
                found[row:, top] = True
                break
    return couch


def _longest_run(line: Mask) -> slice:
    starts, stops = np.flatnonzero(np.diff(line, prepend=False, append=False)).reshape(-1, 2).T
    longest = (stops - starts).argmax()
    return slice(starts[longest], stops[longest])


def _coarse_depth_mm(mask: Mask, pixel_mm: tuple[float, float]) -> tuple[NDArray[np.float64], int]:
    """How deep within a slice's mask every few pixels lie, and that step."""
    step = max(int(_DEPTH_PIXEL_MM / max(pixel_mm)), 1)
    depth_mm = ndimage.distance_transform_edt(np.pad(mask[::step, ::step], 1), np.multiply(pixel_mm, step))
    return depth_mm[1:-1, 1:-1], step


def _clear_empty_couch(body: Mask, couch: Mask) -> None:
    """In a slice with no patient on it, a solid couch is known by where it lies in the others."""
    for section in body:
        if (section & couch).any():
            pieces, count = ndimage.label(section)
            areas, couch_areas = (np.bincount(part, minlength=count + 1) for part in (pieces.ravel(), pieces[couch]))
            section &= (couch_areas < 0.8 * areas)[pieces]


def _clear_loose_things(body: Mask, pixel_mm: tuple[float, float]) -> None:
    """A piece apart from the rest is a limb only if it is as thick as one, and is large or runs out of the scan."""
    part = body[box_around(body)]
    pieces, count = ndimage.label(part)
    if count > 1:
        radii_mm = np.zeros(count + 1)
        for section in pieces:
            depth_mm, step = _coarse_depth_mm(section > 0, pixel_mm)
            np.maximum.at(radii_mm, section[::step, ::step].ravel(), depth_mm.ravel())
        volumes = np.bincount(pieces[part])
        is_joined = (volumes > _LEAST_LOOSE_SHARE * volumes.max()) | np.isin(range(count + 1), pieces[[0, -1]])
        is_thick = radii_mm >= min(_THINNEST_LIMB_MM + _DEPTH_PIXEL_MM, radii_mm.max()) / 2
        part &= (is_joined & is_thick)[pieces]
