"""Times the dose engine and gamma on a phantom with a modulated arc of 178 control points.

python -m benchmarks.dose [--device cuda]
"""

import argparse
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import SimpleITK as sitk

from clearcone.dosimetry.engine import DoseEngine
from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.records.plan import Bank, Beam, Plan

Value = TypeVar("Value")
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


def timed(name: str, work: Callable[[], Value]) -> Value:
    began, used = time.perf_counter(), time.process_time()
    value = work()
    print(f"| {name} | {time.perf_counter() - began:.2f} | {time.process_time() - used:.2f} |", flush=True)
    return value


def measure(half_field_mm: float, device: str) -> None:
    planned, thinner, title = pelvis(), pelvis(10), f"{2 * half_field_mm:g} mm field"
    engine = timed(f"{title}: preparing", lambda: DoseEngine(arc(half_field_mm), planned, device=device))
    first = timed(f"{title}: the first anatomy", lambda: engine(planned))
    second = timed(f"{title}: another", lambda: engine(thinner))
    gammas = timed(f"{title}: gamma", lambda: gamma(first, second))
    print(
        f"| of {np.isfinite(sitk.GetArrayViewFromImage(gammas)).sum():,} voxels, {pass_percent(gammas):.0f}% pass | | |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.dose", description=__doc__)
    parser.add_argument("--device", default="auto")
    print("| | Seconds | Processor seconds |\n|---|--:|--:|")
    for half_mm in HALF_FIELDS_MM:
        measure(half_mm, parser.parse_args().device)
