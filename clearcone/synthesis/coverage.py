"""What a CBCT did not see, or saw badly: beyond its field, the rim where it cuts the body, and its end slices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize

from clearcone.records.body import body_mask
from clearcone.records.masks import Mask, bounding_box, widened
from clearcone.synthesis.end_slices import sound_slices
from clearcone.synthesis.stack import Hu, Stack
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_RIM_MM = 10.0
_RIM_DARKNESS_HU = 150  # tissue can be this much darker there
_EDGE_PX = (1.0, 2.5)
_MEASURED_AIR_SHARE = 0.3
_SKIN_MM = 4.0
_CUT_SHARE = 0.03  # of the field's edge
_CUT_SHARES_WITHOUT_AIR = (0.2, 0.5)  # the circle is then drawn around the body itself: within the grid, and not
_ANGLES = np.radians(np.arange(0, 360, 3))
_SAMPLED_SLICES = 12
_DEEPEST_FADE_MM, _PLATEAU_MM = 45, 15
_FADE_SHARES = (0.15, 0.55)  # of the plateau's density, at which a fade begins and ends
_SHORTEST_FADE_MM, _SKIN_SLOPE_PER_MM = 5, 0.11


@dataclass(frozen=True)
class Coverage:
    sound_slices: Mask
    field: Mask  # in one slice: all of it, if neither measured air nor a cut shows where it ends
    rim: Mask  # in one slice
    cut_share: float = 0.0  # of the field's edge that runs through the body
    deepest_rim_mm: float = 0.0

    @classmethod
    def of(cls, cbct: Stack) -> "Coverage":
        measured = cbct.hu.max(0) > AIR_HU
        everywhere = np.ones(measured.shape, bool)
        if not measured.any():
            return cls(np.zeros(len(cbct.hu), bool), everywhere, ~everywhere)
        box = widened(bounding_box(measured), 1)
        corner, part = np.array([side.start for side in box]), Stack(cbct.hu[:, *box], cbct.pixel_mm, cbct.slice_mm)
        centre, radius_mm = _smallest_circle(measured, cbct.pixel_mm)
        axes = (centre, (np.array(measured.shape) - 1) / 2)
        sound = sound_slices(part, [part.distance_mm(*axis - corner) for axis in axes])
        numbers = np.flatnonzero(sound)
        if not numbers.size:
            return cls(sound, everywhere, ~everywhere)
        sample = part.hu[np.unique(numbers[np.linspace(0, len(numbers) - 1, _SAMPLED_SLICES).astype(int)])]
        rows, columns = np.indices(measured.shape) - centre[:, None, None]
        angles = np.arctan2(rows * cbct.pixel_mm[0], columns * cbct.pixel_mm[1])
        fade_mm = np.interp(angles, _ANGLES, _fade_mm(part, sample, centre - corner, radius_mm), period=2 * np.pi)
        body = np.zeros((len(sample), *measured.shape), bool)
        body[:, *box] = body_mask(sample + _RIM_DARKNESS_HU, cbct.pixel_mm)
        mostly, anywhere = (
            _near(body.sum(0) > slices, cbct.pixel_mm) | (fade_mm > 0) for slices in ((len(sample) - 1) // 2, 0)
        )
        circle_mm, border_mm = radius_mm - cbct.distance_mm(*centre), _border_distance_mm(cbct)
        depth_mm = np.minimum(circle_mm, border_mm)
        sees_air = _share_of_edge(~anywhere & measured, depth_mm, cbct) > _MEASURED_AIR_SHARE
        if not sees_air:
            fits = (circle_mm[border_mm < max(cbct.pixel_mm)] < _SKIN_MM).all()
            if _share_of_edge(mostly, depth_mm, cbct) < _CUT_SHARES_WITHOUT_AIR[0 if fits else 1]:
                depth_mm, fade_mm = border_mm, np.zeros_like(fade_mm)  # that circle is only the body's own
                anywhere = body.any(0)
        if (share := _share_of_edge(anywhere, depth_mm, cbct)) < _CUT_SHARE:
            return cls(sound, depth_mm > 0, ~everywhere)
        rim_mm = fade_mm + _RIM_MM
        return cls(sound, depth_mm > 0, (depth_mm > 0) & (depth_mm < rim_mm), share, float(rim_mm.max()))

    @property
    def seen(self) -> Mask:
        return self.sound_slices[:, None, None] & self.field

    @property
    def well_seen(self) -> Mask:
        return self.sound_slices[:, None, None] & (self.field & ~self.rim)


def _smallest_circle(measured: Mask, pixel_mm: tuple[float, float]) -> tuple[NDArray[np.float64], float]:
    """The field is taken to be the smallest circle around all that was measured. Its centre is in pixels."""
    outline_mm = np.argwhere(measured & ~ndimage.binary_erosion(measured)) * pixel_mm

    def reach_mm(centre_mm: Hu) -> float:
        return float(np.hypot(*(outline_mm - centre_mm).T).max())

    circle = optimize.minimize(reach_mm, (outline_mm.min(0) + outline_mm.max(0)) / 2, method="Nelder-Mead")
    return circle.x / pixel_mm, float(circle.fun)


def _border_distance_mm(cbct: Stack) -> NDArray[np.float64]:
    """A grid that was cropped can cut the body too."""
    down, across = (
        (np.minimum(np.arange(side), np.arange(side)[::-1]) + 0.5) * mm
        for side, mm in zip(cbct.hu.shape[1:], cbct.pixel_mm, strict=True)
    )
    return np.minimum.outer(down, across)


def _share_of_edge(mask: Mask, depth_mm: NDArray[np.float64], cbct: Stack) -> float:
    edge = (depth_mm > _EDGE_PX[0] * max(cbct.pixel_mm)) & (depth_mm < _EDGE_PX[1] * max(cbct.pixel_mm))
    return float((edge & mask).sum() / max(edge.sum(), 1))


def _near(body: Mask, pixel_mm: tuple[float, float]) -> Mask:
    return ndimage.distance_transform_edt(~body, pixel_mm) < _SKIN_MM if body.any() else body


def _fade_mm(cbct: Stack, sample: Hu, centre: NDArray[np.float64], radius_mm: float) -> NDArray[np.float64]:
    """At each of `_ANGLES`, how deep the dark crescent reaches that a cut field can have. It is 0 where there is none.

    There the body fades into air over centimetres, in slice after slice. Skin is a step.
    """
    along_mm = radius_mm - np.arange(_DEEPEST_FADE_MM + _PLATEAU_MM)
    rays = np.array([np.sin(_ANGLES), np.cos(_ANGLES)])[..., None] * along_mm / np.reshape(cbct.pixel_mm, (2, 1, 1))
    rays += centre[:, None, None]
    depths = np.arange(len(along_mm))
    ends_mm = []
    for section in cbct.smoothed(sample - AIR_HU, 1.0):
        slope = np.hypot(*np.gradient(section, *cbct.pixel_mm))
        density, slope = (ndimage.map_coordinates(image, rays, order=1) for image in (section, slope))
        plateau = np.median(density[:, _DEEPEST_FADE_MM:], axis=1, keepdims=True)
        start, end = ((density > share * plateau).argmax(1) for share in _FADE_SHARES)
        is_skin = ((slope > _SKIN_SLOPE_PER_MM * plateau) & (depths > _SKIN_MM) & (depths <= end[:, None])).any(1)
        fades = (end - start >= _SHORTEST_FADE_MM) & (end < _DEEPEST_FADE_MM) & ~is_skin
        ends_mm.append(end * (fades & (plateau[:, 0] + _RIM_DARKNESS_HU > TISSUE_FROM_HU - AIR_HU)))
    usual_mm = ndimage.median_filter(np.percentile(ends_mm, 60, axis=0), 3, mode="wrap")
    return ndimage.uniform_filter1d(ndimage.maximum_filter1d(usual_mm, 7, mode="wrap"), 5, mode="wrap").round(1)
