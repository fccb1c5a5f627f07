"""The dose engine and gamma, on a phantom under a modulated arc of 178 control points."""

from functools import partial

import numpy as np
import SimpleITK as sitk

from benchmarks.timing import Figures, median_ms
from clearcone.dosimetry.engine import DoseEngine
from clearcone.dosimetry.gamma import gamma
from clearcone.records.plan import Bank, Beam, Plan

VOXEL_MM, SIZE, CONTROL_POINTS = 2.5, (160, 120, 100), 178
HALF_FIELDS_MM = (50.0, 100.0)


def pelvis(lost_mm: float = 0.0) -> sitk.Image:
    z, y, x = np.meshgrid(*((np.arange(side) - (side - 1) / 2) * VOXEL_MM for side in SIZE[::-1]), indexing="ij")
    density = (np.hypot(x / (180 - lost_mm), y / (120 - lost_mm)) < 1) + 0.4 * (np.hypot(abs(x) - 95, y) < 25)
    image = sitk.GetImageFromArray(density.astype(np.float32))
    image.SetSpacing([VOXEL_MM] * 3)
    image.SetOrigin([float(one.min()) for one in (x, y, z)])
    return image


def arc(half_field_mm: float) -> Plan:
    boundaries_mm = np.concatenate([np.arange(-200, -100, 10.0), np.arange(-100, 100, 5), np.arange(100, 201, 10)])
    phases = np.arange(CONTROL_POINTS)[:, None] / 7 + np.arange(60) / 3
    middles_mm, halves_mm = 0.5 * half_field_mm * np.sin(phases), half_field_mm * (0.35 + 0.15 * np.cos(1.7 * phases))
    leaves = Bank(0, np.stack([middles_mm - halves_mm, middles_mm + halves_mm], 1), boundaries_mm)
    beam = Beam(
        number=1,
        isocentre_mm=np.zeros(3),
        meterset=600,
        cumulative_weights=np.linspace(0, 1, CONTROL_POINTS),
        gantry_degrees=np.linspace(181, 539, CONTROL_POINTS),
        collimator_degrees=np.array([30.0]),
        banks=(*(Bank.jaws(axis, -half_field_mm, half_field_mm) for axis in (0, 1)), leaves),
    )
    return Plan(uid="1", fraction_count=25, beams=(beam,))


def time_dose() -> Figures:
    planned, thinner = pelvis(), pelvis(10)
    for half_field_mm in HALF_FIELDS_MM:
        title, plan = f"{2 * half_field_mm:g} mm field", arc(half_field_mm)
        yield f"{title}: preparing", median_ms(partial(DoseEngine, plan, planned))
        engine = DoseEngine(plan, planned)
        first, second = engine(planned), engine(thinner)
        yield f"{title}: one more anatomy", median_ms(partial(engine, thinner))
        yield f"{title}: gamma", median_ms(partial(gamma, first, second))
