"""What a CBCT did not see, or saw badly: beyond its field, the rim where it cuts the body, and its end slices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize

from clearcone.records.masks import Mask
from clearcone.synthesis.stack import Hu, Stack
from clearcone.units import AIR_HU

RIM_MM = 10.0
_TISSUE_FROM_HU = -650  # a CBCT's rim can be very dark
_EDGE_PX = (1.0, 2.5)
_MEASURED_AIR_SHARE = 0.3
_SKIN_MM = 4.0  # thinner matter at the edge is the ring that reconstruction leaves there
_CUT_SHARE, _CUT_SHARE_WITHOUT_AIR = 0.03, 0.2  # of the field's circle: without air, it is drawn around the body itself
_END_MM, _LEAST_EXPOSURE = 15.0, 0.9


@dataclass(frozen=True)
class Coverage:
    sound_slices: Mask
    field: Mask  # in one slice: all of it, if neither measured air nor a cut shows where it ends
    rim: Mask  # in one slice
    cut_share: float  # of the field's circle that runs through the body

    @classmethod
    def of(cls, cbct: Stack) -> "Coverage":
        sound = _sound_slices(cbct)
        highest = cbct.hu.max(0)
        everywhere = np.ones(highest.shape, bool)
        if not sound.any():
            return cls(sound, everywhere, ~everywhere, 0.0)
        depth_mm = _depth_in_field_mm(cbct, highest > AIR_HU)
        edge = (depth_mm > _EDGE_PX[0] * max(cbct.pixel_mm)) & (depth_mm < _EDGE_PX[1] * max(cbct.pixel_mm))
        inner = cbct.eroded(cbct.smoothed(np.median(cbct.hu[sound][::3], axis=0), 2.0) > _TISSUE_FROM_HU, _SKIN_MM)
        tissue = ndimage.distance_transform_edt(~inner, cbct.pixel_mm) < 2 * _SKIN_MM if inner.any() else inner
        share = float((edge & tissue).sum() / max(edge.sum(), 1))
        sees_air = (edge & ~tissue & (highest > AIR_HU)).sum() > _MEASURED_AIR_SHARE * edge.sum()
        if share < (_CUT_SHARE if sees_air else _CUT_SHARE_WITHOUT_AIR):
            return cls(sound, depth_mm > 0 if sees_air else everywhere, ~everywhere, 0.0)
        return cls(sound, depth_mm > 0, (depth_mm > 0) & (depth_mm < RIM_MM), share)

    @property
    def seen(self) -> Mask:
        return self.sound_slices[:, None, None] & self.field

    @property
    def well_seen(self) -> Mask:
        return self.sound_slices[:, None, None] & (self.field & ~self.rim)


def _depth_in_field_mm(cbct: Stack, measured: Mask) -> NDArray[np.float64]:
    """The field is taken to be the smallest circle around all that was measured."""
    outline_mm = np.argwhere(measured & ~ndimage.binary_erosion(measured)) * cbct.pixel_mm

    def reach_mm(centre_mm: Hu) -> float:
        return float(np.hypot(*(outline_mm - centre_mm).T).max())

    circle = optimize.minimize(reach_mm, (outline_mm.min(0) + outline_mm.max(0)) / 2, method="Nelder-Mead")
    return circle.fun - cbct.distance_mm(*circle.x / cbct.pixel_mm)


def _sound_slices(cbct: Stack) -> Mask:
    """The cone reaches its last slices from some angles only, so they hold less than those further in."""
    mass = (cbct.hu - AIR_HU).sum((1, 2))
    sound = mass > 0
    occupied = np.flatnonzero(sound)
    reach = int(_END_MM / cbct.slice_mm)
    if reach and len(occupied) > 3 * reach:
        for inward in (occupied, occupied[::-1]):
            weak = np.flatnonzero(mass[inward[:reach]] < _LEAST_EXPOSURE * mass[inward[reach]])
            sound[inward[: weak.max(initial=-1) + 1]] = False
    return sound
