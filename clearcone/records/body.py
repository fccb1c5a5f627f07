"""Tells the patient from the couch and from what holds the patient still."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask, bounding_box, box_around, grown, shrunk, window_px
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_THINNEST_BODY_MM = 12.0  # a couch's shell or a mask is thinner
_SHELL_MM, _MOST_SHELL_SHARE, _MOST_NESTED_SHELLS = 6.5, 0.2, 4
_THINNEST_LIMB_MM = 30.0  # a rail or a marker block is thinner
_NARROWEST_COUCH_MM, _LEAST_LEDGE_MM, _LEDGE_HEIGHT_MM = 110.0, 40.0, 3.0
_LEAST_COUCH_SLICE_SHARE, _SAME_COUCH_SHARE = 0.2, 0.7
_LEAST_LOOSE_SHARE = 0.1  # of the largest piece
_SLOPES = np.tan(np.radians(np.arange(-10, 10.1, 0.5)))
_DEPTH_PIXEL_MM = 4.0


def body_mask(hu: NDArray[Any], pixel_mm: tuple[float, float]) -> Mask:
    """The patient in axial slices, with lungs and gas. A bolus on the skin counts, and nothing else does."""
    body, box = np.zeros(hu.shape, bool), bounding_box(hu.max(0, initial=AIR_HU) > TISSUE_FROM_HU)
    if not hu[:, *box].size:
        return body
    solids = [_solid(section[box]) for section in hu]
    outlines = [_with_cavities(solid, pixel_mm) for solid in solids]
    size = window_px(_THINNEST_BODY_MM / 2, pixel_mm)
    for section, solid, outline, couch in zip(
        body, solids, outlines, _couches(solids, outlines, pixel_mm), strict=True
    ):
        filled = _with_cavities(solid & ~couch, pixel_mm) if couch.any() else outline
        section[box] = grown(shrunk(np.pad(filled, 1), size), size)[1:-1, 1:-1]
    _clear_loose_things(body, pixel_mm)
    return body


def _solid(hu: NDArray[Any]) -> Mask:
    """By the mean of each pixel and its eight neighbours."""
    padded = np.pad(hu.astype(np.float32), 1, mode="edge")
    down = padded[:-2] + padded[1:-1] + padded[2:]
    return down[:, :-2] + down[:, 1:-1] + down[:, 2:] > 9 * TISSUE_FROM_HU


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


def _couch(solid: Mask, outline: Mask, depth_mm: NDArray[np.float64], pixel_mm: tuple[float, float]) -> Mask:
    """A flat top that juts out beside the patient, and all under it. Any side of the patient may lie on it."""
    middle, couch = np.zeros_like(solid), np.zeros_like(solid)
    _coarse(middle, pixel_mm).flat[depth_mm.argmax()] = True
    for turns in range(4):
        matter, filled, centre, found = (np.rot90(mask, turns) for mask in (solid, outline, middle, couch))
        below = slice(int(centre.any(1).argmax()), None)
        found[below] |= _under_flat_top(matter[below], filled[below], *pixel_mm[:: -1 if turns % 2 else 1])
    return couch


def _under_flat_top(solid: Mask, outline: Mask, row_mm: float, column_mm: float) -> Mask:
    """What lies under the highest straight surface that is wide, unbroken, and partly bare."""
    rows, columns = np.divmod(np.flatnonzero(solid[1:] & ~outline[:-1]), solid.shape[1])
    if len(rows) * column_mm < _LEAST_LEDGE_MM or solid.shape[1] * column_mm < _NARROWEST_COUCH_MM:
        return np.zeros_like(solid)
    # A Hough transform of the bare surface, as a couch can be rolled.
    drops = np.rint(_SLOPES[:, None] * np.arange(solid.shape[1]) * column_mm / row_mm).astype(int)
    drops -= drops.max()
    height = len(solid) - drops.min() + 1
    lines = rows + 1 - drops[:, columns] + height * np.arange(len(drops))[:, None]
    votes = np.bincount(lines.ravel(), minlength=height * len(drops)).reshape(-1, height)
    best = (votes**2).sum(1).argmax()
    rise, across = max(round(_LEDGE_HEIGHT_MM / row_mm), 1), np.arange(solid.shape[1])
    for start in np.flatnonzero((votes[best, :-1] + votes[best, 1:]) * column_mm >= _LEAST_LEDGE_MM):
        line = start + drops[best]
        on_line, over = ((line + shift).clip(0, len(solid) - 1) for shift in (1, -rise))
        top = _longest_run((solid[on_line, across] | solid[line.clip(0, len(solid) - 1), across]) & (line >= rise))
        is_bare = ~outline[over, across]
        covered = np.flatnonzero(~is_bare[top])
        width_px = top.stop - top.start
        ledge_px = width_px - (np.ptp(covered) + 1 if covered.size else 0)
        if width_px * column_mm >= _NARROWEST_COUCH_MM and ledge_px * column_mm >= _LEAST_LEDGE_MM:
            is_bare[top] = True  # beside the couch, an arm may hang lower
            return (np.arange(len(solid))[:, None] >= line) & is_bare
    return np.zeros_like(solid)


def _longest_run(line: Mask) -> slice:
    starts, stops = np.flatnonzero(np.diff(line, prepend=False, append=False)).reshape(-1, 2).T
    if not len(starts):
        return slice(0, 0)
    longest = (stops - starts).argmax()
    return slice(starts[longest], stops[longest])


def _coarse(section: NDArray[Any], pixel_mm: tuple[float, float]) -> NDArray[Any]:
    return section[:: _step(pixel_mm), :: _step(pixel_mm)]


def _step(pixel_mm: tuple[float, float]) -> int:
    return max(int(_DEPTH_PIXEL_MM / max(pixel_mm)), 1)


def _coarse_depth_mm(mask: Mask, pixel_mm: tuple[float, float]) -> NDArray[np.float64]:
    """How deep within a slice's mask every few pixels lie."""
    padded = np.pad(_coarse(mask, pixel_mm), 1)
    return ndimage.distance_transform_edt(padded, np.multiply(pixel_mm, _step(pixel_mm)))[1:-1, 1:-1]


def _couches(solids: list[Mask], outlines: list[Mask], pixel_mm: tuple[float, float]) -> list[Mask]:
    """A slice that hides the couch's top, or has little of the patient, takes that of the nearest that shows it."""
    depths_mm = [_coarse_depth_mm(outline, pixel_mm) for outline in outlines]
    couches = [_couch(*one, pixel_mm) for one in zip(solids, outlines, depths_mm, strict=True)]
    radii_mm = np.max(depths_mm, axis=(1, 2))
    shown = np.flatnonzero(np.any(couches, axis=(1, 2)) & (radii_mm > radii_mm.max() / 2))
    if len(shown) < _LEAST_COUCH_SLICE_SHARE * len(couches):
        return couches
    carried = []
    for number, solid in enumerate(solids):
        nearest = shown[np.abs(shown - number).argmin()]
        here, there = solid[couches[nearest]], solids[nearest][couches[nearest]]
        is_there = (here & there).sum() > _SAME_COUCH_SHARE * (here | there).sum()
        carried.append(couches[number] | (couches[nearest] & is_there))
    return carried


def _clear_loose_things(body: Mask, pixel_mm: tuple[float, float]) -> None:
    """A piece apart from the rest is a limb only if it is as thick as one, and is large or runs out of the scan."""
    part = body[box_around(body)]
    pieces, count = ndimage.label(part)
    if count > 1:
        radii_mm = np.zeros(count + 1)
        for section in pieces:
            np.maximum.at(radii_mm, _coarse(section, pixel_mm), _coarse_depth_mm(section > 0, pixel_mm))
        volumes = np.bincount(pieces[part])
        is_joined = (volumes > _LEAST_LOOSE_SHARE * volumes.max()) | np.isin(range(count + 1), pieces[[0, -1]])
        is_thick = radii_mm >= min(_THINNEST_LIMB_MM + _DEPTH_PIXEL_MM, radii_mm.max()) / 2
        part &= (is_joined & is_thick).take(pieces)
