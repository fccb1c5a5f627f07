"""How the way to the target has changed, for each beam or arc sector."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.course.anatomy import Anatomy
from clearcone.course.results import BeamChange
from clearcone.dosimetry.depth import path_mm
from clearcone.dosimetry.sectors import Sector, sectors
from clearcone.records.plan import Bank, Beam, Plan

Points = NDArray[np.float64]

_OPEN_FIELD_MM = 400.0
_LEAST_RAYS = 10
_DISTAL_PERCENTILE = 67


@dataclass(frozen=True, eq=False)
class SectorRays:
    sector: Sector
    points_mm: Points

    def through(self, image: sitk.Image) -> NDArray[np.float64]:
        return np.concatenate([path_mm(image, source_mm, self.points_mm) for source_mm in self.sector.sources_mm])


def rays_of(plan: Plan, target_mm: Points) -> list[SectorRays]:
    """To the part of the target that each field covers, or else to its isocentre."""
    rays = []
    for sector in sectors(plan):
        covered_mm = target_mm[sector.covers(target_mm)]
        is_enough = len(covered_mm) >= min(_LEAST_RAYS, len(target_mm))
        rays.append(SectorRays(sector, covered_mm if is_enough else sector.beam.isocentre_mm[None]))
    return rays


def all_round(centre_mm: Points, patient_position: str) -> Plan:
    """What stands in for a plan: one open arc."""
    arc = Beam(
        number=1,
        name="Gantry",
        isocentre_mm=centre_mm,
        meterset=1,
        cumulative_weights=np.linspace(0, 1, 73),
        gantry_degrees=np.linspace(0, 360, 73),
        banks=tuple(Bank.jaws(axis, -_OPEN_FIELD_MM / 2, _OPEN_FIELD_MM / 2) for axis in range(2)),
    )
    return Plan(uid="", patient_position=patient_position, beams=(arc,))


def beam_changes(
    all_rays: list[SectorRays], planned: Anatomy, today: Anatomy, unseen: sitk.Image, *, is_ion: bool
) -> list[BeamChange]:
    """`unseen` is the share of each voxel that the CBCT did not show."""
    hidden_body = unseen * today.body
    changes = []
    for rays in all_rays:
        (planned_mm, planned_skin_mm), (today_mm, today_skin_mm) = (_depths_mm(rays, one) for one in (planned, today))
        shifts_mm = (planned_mm - today_mm)[planned_mm >= np.percentile(planned_mm, _DISTAL_PERCENTILE)]
        changes.append(
            BeamChange(
                name=rays.sector.name,
                weight=rays.sector.weight,
                planned_depth_mm=planned_mm.mean(),
                depth_change_mm=(today_mm - planned_mm).mean(),
                skin_change_mm=(today_skin_mm - planned_skin_mm).mean(),
                unseen_percent=100 * rays.through(hidden_body).sum() / max(today_skin_mm.sum(), 1),
                range_shift_mm=shifts_mm.mean() if is_ion else None,
                range_shift_p95_mm=np.percentile(np.abs(shifts_mm), 95) if is_ion else None,
            )
        )
    return changes


def _depths_mm(rays: SectorRays, anatomy: Anatomy) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Water-equivalent, and under the skin or the bolus."""
    boluses = (anatomy.boluses[number] for number in rays.sector.beam.bolus_roi_numbers if number in anatomy.boluses)
    bolus_mm = sum(map(rays.through, boluses))
    return rays.through(anatomy.density) + bolus_mm, rays.through(anatomy.body) + bolus_mm
