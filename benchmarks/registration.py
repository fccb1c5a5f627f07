"""Registers a CT to copies of itself that were moved, bent and cut in known ways, and prints the error.

python benchmarks/registration.py CT
"""

import sys
import time

import numpy as np
import SimpleITK as sitk

import clearcone
from clearcone.records.geometry import AxialView
from clearcone.records.registration import Method
from clearcone.registration.register import register
from clearcone.registration.resampling import in_hu
from clearcone.synthesis.stack import Stack
from clearcone.units import AIR_HU

OFFSET_MM = np.array([300.0, -200.0, 300.0])
FIELDS_MM, LENGTH_MM, NOISE_HU = (450, 260), 160, 30
NODE_SPACING_MM, NODE_DEVIATION_MM = 70, 6


def known_transform(ct: sitk.Image, random: np.random.Generator) -> sitk.Transform:
    extent_mm = np.multiply(ct.GetSize(), ct.GetSpacing())
    bend = sitk.BSplineTransformInitializer(ct, np.ceil(extent_mm / NODE_SPACING_MM).astype(int).tolist())
    bend.SetParameters(random.normal(0, NODE_DEVIATION_MM, bend.GetNumberOfParameters()).tolist())
    centre = ct.TransformContinuousIndexToPhysicalPoint([side / 2 for side in ct.GetSize()])
    rigid = sitk.Euler3DTransform(centre, *np.radians(random.uniform(-3, 3, 3)), random.uniform(-12, 12, 3))
    return sitk.CompositeTransform([rigid, bend])


def measure(ct: sitk.Image, field_mm: float, random: np.random.Generator) -> str:
    truth, middle, reach = known_transform(ct, random), ct.GetDepth() // 2, int(LENGTH_MM / 2 / ct.GetSpacing()[2])
    bent = sitk.Resample(ct, ct[:, :, max(middle - reach, 0) : middle + reach], truth, defaultPixelValue=AIR_HU)
    stack = Stack.of(bent)
    seen = np.broadcast_to(stack.distance_mm(*np.argwhere(stack.body)[:, 1:].mean(0)) < field_mm / 2, stack.hu.shape)
    view = AxialView(bent)
    today = view.to_image(np.where(seen, stack.hu + random.normal(0, NOISE_HU, seen.shape), AIR_HU).astype(np.int16))
    planning = in_hu(ct)
    planning.SetOrigin(ct.GetOrigin() + OFFSET_MM)
    began = time.perf_counter()
    found = register(today, view.to_image(seen.astype(np.uint8)), planning, Method.DEFORMABLE).transform
    seconds = time.perf_counter() - began
    points = [view.position_mm(index) for index in random.choice(np.argwhere(stack.body & seen), 5000)]
    errors_mm = [np.linalg.norm(found.TransformPoint(at) - OFFSET_MM - truth.TransformPoint(at)) for at in points]
    return f"mean {np.mean(errors_mm):.2f} mm, 95th percentile {np.percentile(errors_mm, 95):.2f} mm, {seconds:.0f} s"


if __name__ == "__main__":
    for seed, field in enumerate(FIELDS_MM):
        print(f"{field} mm field: {measure(clearcone.read_volume(sys.argv[1]), field, np.random.default_rng(seed))}")
