"""From where a plan's beams come, and what their fields cover."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.dosimetry.apertures import reach_mm, transmitted
from clearcone.dosimetry.delivery import Moments, at, crossings, mean_angles_degrees
from clearcone.dosimetry.frames import collimator_axes
from clearcone.records.header import ORIENTATION_BY_POSITION
from clearcone.records.plan import Beam, Floats, Plan

_SECTOR_DEGREES, _SOURCE_DEGREES = 30.0, 10.0
_PIXEL_MM = 2.5
_OPEN_SHARE = 0.05  # of the highest fluence
_SPOT_REACH_MM = 6.0


@dataclass(frozen=True, eq=False)
class _Outline:
    source_mm: Floats
    axes: Floats
    is_open: NDArray[np.bool_] | None  # by Y and X, around the axis. None if the plan does not say

    def covers(self, points_mm: Floats, source_distance_mm: float) -> NDArray[np.bool_]:
        if self.is_open is None:
            return np.ones(len(points_mm), bool)
        x, y, z = ((points_mm - self.source_mm) @ self.axes).T
        pixels = np.floor(np.stack([y, x]) * source_distance_mm / np.maximum(-z, 1) / _PIXEL_MM + len(self.is_open) / 2)
        return np.pad(self.is_open, 1)[tuple(pixels.clip(-1, len(self.is_open)).astype(int) + 1)]


@dataclass(frozen=True, eq=False)
class Sector:
    """A static beam, or about 30 degrees of an arc."""

    name: str
    beam: Beam
    weight: float  # its share of the course's meterset
    _outlines: list[_Outline] = field(repr=False)

    @property
    def sources_mm(self) -> Floats:
        return np.array([outline.source_mm for outline in self._outlines])

    def covers(self, points_mm: Floats) -> NDArray[np.bool_]:
        """Whether each point lies in the open field at some time. A beam that states no field covers all."""
        return np.any([one.covers(points_mm, self.beam.source_distance_mm) for one in self._outlines], axis=0)


def sectors(plan: Plan) -> list[Sector]:
    """A beam without an isocentre or a known patient position has none."""
    beams = [
        beam
        for beam in plan.beams
        if np.isfinite(beam.isocentre_mm).all() and plan.position_for(beam) in ORIENTATION_BY_POSITION
    ]
    units = np.array([beam.meterset * plan.fractions_of(beam) for beam in beams])
    units = units if units.any() else np.ones(len(beams))
    return [
        sector
        for beam, own in zip(beams, units, strict=True)
        for sector in _sectors_of(beam, float(own / units.sum()), plan.position_for(beam))
    ]


def _sectors_of(beam: Beam, weight: float, position: str) -> Iterator[Sector]:
    first, span = float(beam.gantry_degrees.min()), min(float(np.ptp(beam.gantry_degrees)), 360)
    count = max(1, round(span / _SECTOR_DEGREES))
    sources = max(1, round(span / count / _SOURCE_DEGREES))
    step = span / count / sources or 1.0
    moments = Moments.of(beam, crossings(beam.gantry_degrees - first, step))
    places = np.minimum((at(beam.gantry_degrees, moments.middles) - first) % 360 // step, count * sources - 1)
    for number in dict.fromkeys(places // sources):  # in the order of delivery
        own = places // sources == number
        outlines = [_outline(beam, moments[places == place], position) for place in np.unique(places[own])]
        low, high = first + span / count * np.array([number, number + 1])
        name = f"{beam.title}, {low % 360:.0f}° to {high % 360:.0f}°" if count > 1 else beam.title
        yield Sector(name, beam, weight * float(moments.shares[own].sum()), outlines)


def _outline(beam: Beam, moments: Moments, position: str) -> _Outline:
    angles = mean_angles_degrees(beam, moments)
    half = int(reach_mm(beam) / _PIXEL_MM)
    edges_mm, is_open = torch.arange(-half, half + 1) * _PIXEL_MM, None
    if beam.spots_mm is not None:
        angles[1] = 0  # spots are given in the gantry's coordinates
        has_spot = np.histogramdd(beam.spots_mm[:, ::-1], bins=[edges_mm.numpy()] * 2)[0] > 0
        is_open = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~has_spot) * _PIXEL_MM <= _SPOT_REACH_MM)
    elif beam.banks or beam.blocks:
        fluence = transmitted(beam, moments, (edges_mm, edges_mm))
        is_open = (fluence > _OPEN_SHARE * fluence.max()).numpy()
    axes = collimator_axes(angles, position)
    return _Outline(beam.isocentre_mm + axes[:, 2] * beam.source_distance_mm, axes, is_open)
