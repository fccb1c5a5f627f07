"""Finds the couch in axial slices, by its flat top."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clearcone.records.coarse_depth import coarse, coarse_depth_mm
from clearcone.records.masks import Mask

_NARROWEST_COUCH_MM, _LEAST_LEDGE_MM, _LEDGE_HEIGHT_MM = 110.0, 40.0, 3.0
_LEAST_COUCH_SLICE_SHARE, _SAME_COUCH_SHARE = 0.2, 0.7
_SLOPES = np.tan(np.radians(np.arange(-10, 10.1, 0.5)))


def couches_of(solids: Sequence[Mask], outlines: Sequence[Mask], pixel_mm: tuple[float, float]) -> list[Mask]:
    """A slice that hides the couch's top, or has little of the patient, takes that of the nearest that shows it."""
    depths_mm = [coarse_depth_mm(outline, pixel_mm) for outline in outlines]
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


def _couch(solid: Mask, outline: Mask, depth_mm: NDArray[np.float64], pixel_mm: tuple[float, float]) -> Mask:
    """A flat top that juts out beside the patient, and all under it. Any side of the patient may lie on it."""
    middle, couch = np.zeros_like(solid), np.zeros_like(solid)
    coarse(middle, pixel_mm).flat[depth_mm.argmax()] = True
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
