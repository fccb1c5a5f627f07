"""A plan as a few places of the source. Beams and arcs that pass the same place share its rays."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clearcone.dosimetry.beam_model import BeamModel
from clearcone.dosimetry.delivery import Moments, at, crossings, mean_angles_degrees
from clearcone.dosimetry.fluence import Exposure
from clearcone.dosimetry.frames import collimator_axes
from clearcone.formats.beam_data import BeamEntry
from clearcone.records.plan import Beam, Floats, Plan

_STEP_DEGREES = 4.0
_SAME_DEGREES = 0.01


@dataclass(frozen=True)
class _Part:
    beam: Beam
    moments: Moments
    monitor_units: float  # of the whole beam, in the whole course
    axes: Floats


@dataclass(frozen=True)
class View:
    model: BeamModel
    bolus_roi_numbers: frozenset[int]
    isocentre_mm: Floats
    parts: list[_Part]

    @property
    def source_mm(self) -> Floats:
        toward = sum(part.axes[:, 2] * part.monitor_units * part.moments.shares.sum() for part in self.parts)
        return self.isocentre_mm + toward / np.linalg.norm(toward) * self.model.source_distance_mm

    def exposures(self) -> Iterator[tuple[Floats, Exposure]]:
        """Each with its collimator's axes, tilted by what little it takes to point at the shared source."""
        z = (self.source_mm - self.isocentre_mm) / self.model.source_distance_mm
        for part in self.parts:
            y = np.cross(z, part.axes[:, 0])
            y /= np.linalg.norm(y)
            axes = np.stack([np.cross(y, z), y, z], 1)
            yield axes, Exposure.of(part.beam, part.moments, self.model, part.monitor_units)


def views_of(plan: Plan, beam_data: Sequence[BeamEntry]) -> list[View]:
    views: dict[object, View] = {}
    models: dict[BeamModel, BeamModel] = {}  # equal ones are calibrated once
    for beam in plan.beams:
        model, boluses = BeamModel.of(beam, beam_data), frozenset(beam.bolus_roi_numbers)
        model, position, angles = models.setdefault(model, model), plan.position_for(beam), beam.angles_degrees
        moments = Moments.of(beam, np.concatenate([crossings(one, _STEP_DEGREES) for one in angles.T]))
        degrees = at(angles, moments.middles)
        # An angle counts as it is wherever it rests, and by its step wherever it turns.
        is_turning = at(angles, moments.starts) != at(angles, moments.ends)
        stepped = np.where(is_turning, (degrees // _STEP_DEGREES + 0.5) * _STEP_DEGREES, degrees)
        members = defaultdict(list)
        for index, key in enumerate(np.rint(stepped % 360 / _SAME_DEGREES).astype(int).tolist()):
            members[tuple(key)].append(index)
        for (gantry, _, *table), indices in members.items():
            axes = collimator_axes(mean_angles_degrees(beam, moments[indices]), position)
            part = _Part(beam, moments[indices], beam.meterset * plan.fractions_of(beam), axes)
            place = (model, boluses, position, *beam.isocentre_mm.round(2), gantry, *table)
            if part.monitor_units:
                views.setdefault(place, View(model, boluses, beam.isocentre_mm, [])).parts.append(part)
    return list(views.values())
