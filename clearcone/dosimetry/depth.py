"""From where a plan's beams come, and how much of an image lies on their way to a point."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.dosimetry.apertures import reach_mm, transmitted
from clearcone.dosimetry.delivery import Moments, at, crossings
from clearcone.dosimetry.frames import collimator_axes
from clearcone.formats.dicom.identity import ORIENTATION_BY_POSITION
from clearcone.records.plan import Beam, Floats, Plan

_SECTOR_DEGREES, _SOURCE_DEGREES = 30.0, 10.0
_PIXEL_MM, _LEAST_REACH_MM, _MOST_REACH_MM = 2.5, 200.0, 300.0
_OPEN_SHARE = 0.05  # of the highest fluence
_SPOT_REACH_MM = 6.0
_SAMPLES_AT_ONCE = 2**20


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
    gantry_degrees: float  # from 0 to 360, in its middle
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
        yield Sector(name, beam, weight * float(moments.shares[own].sum()), float((low + high) / 2 % 360), outlines)


def _outline(beam: Beam, moments: Moments, position: str) -> _Outline:
    angles = at(beam.angles_degrees, moments.middles)
    angles = angles[0] + np.average((angles - angles[0] + 180) % 360 - 180, 0, moments.shares)
    half = int(np.clip(reach_mm(beam), _LEAST_REACH_MM, _MOST_REACH_MM) / _PIXEL_MM)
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


def path_mm(image: sitk.Image, source_mm: Floats, points_mm: Floats) -> Floats:
    """The image's integral along the line from the source to each point. Beyond the image, and NaN, count as 0."""
    points_mm = np.reshape(points_mm, (-1, 3))
    to_index = np.linalg.inv(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[::-1]
    values = sitk.GetArrayViewFromImage(image)
    start, ways = to_index @ np.subtract(source_mm, image.GetOrigin()), (points_mm - source_mm) @ to_index.T
    walls = (np.array([[-0.5] * 3, np.array(values.shape) - 0.5]) - start)[:, None] / np.where(ways, ways, 1e-12)
    enters, leaves = walls.min(0).max(1).clip(0, 1), walls.max(0).min(1).clip(0, 1)
    inside = (leaves - enters).clip(min=0)
    count = int(np.ceil(1.5 * (np.abs(ways) * inside[:, None]).max(initial=1)))
    means, step = np.zeros(len(ways)), max(1, _SAMPLES_AT_ONCE // count)
    for some in (slice(first, first + step) for first in range(0, len(ways), step)):
        along = enters[some, None] + inside[some, None] * (np.arange(count) + 0.5) / count
        indices = start[:, None, None] + ways[some].T[..., None] * along
        means[some] = np.nansum(ndimage.map_coordinates(values, indices, float, order=1, mode="nearest"), 1) / count
    return means * inside * np.linalg.norm(points_mm - source_mm, axis=1)
