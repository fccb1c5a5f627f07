"""From a synthetic CT and a planning CT to a checked transform between them."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.errors import Code, InputError
from clearcone.progress import Progress, part_of, silent
from clearcone.records.geometry import corners_mm
from clearcone.records.registration import Method, Registration
from clearcone.registration.checks import checked
from clearcone.registration.confinement import confined
from clearcone.registration.elastix import deformation
from clearcone.registration.process import start_ahead
from clearcone.registration.resampling import coarsened, on_grid_of
from clearcone.registration.rigid import COARSE_MM, fit_rigid
from clearcone.registration.search import likely_shifts_mm
from clearcone.registration.target import THIN_SLAB_MM, VOXEL_MM, WINDOW_HU, Target, length_mm
from clearcone.units import AIR_HU

_THINNEST_SCAN_MM = 15.0


def register(
    sct: sitk.Image, seen: sitk.Image, ct: sitk.Image, method: Method | Registration, progress: Progress = silent
) -> Registration:
    """`seen` marks where the CBCT can be trusted, and `ct` comes from `in_hu`. A given registration is only checked."""
    if method is Method.NONE:
        return Registration(sitk.Euler3DTransform(), method)
    _check_length(min(np.ptp(corners_mm(image), axis=0).min() for image in (sct, ct)))
    if method is Method.DEFORMABLE:
        start_ahead()
    target = Target.of(sct, seen)
    _check_length(length_mm(target.body, VOXEL_MM) + VOXEL_MM)  # blank slices make no scan longer
    if isinstance(method, Registration):
        return checked(method, target, ct)
    coarse_ct = coarsened(ct, COARSE_MM, np.nan)
    progress(0.1)
    fit = fit_rigid(target, ct, coarse_ct, likely_shifts_mm(target, coarse_ct))
    found = Registration(
        fit.transform,
        method,
        uncertainty_mm=round(fit.uncertainty_mm, 1),
        held_still=fit.held_still,
        rigid_part=fit.transform,
    )
    progress(0.3)
    if method is Method.DEFORMABLE:
        found = _deformed(found, target, ct, coarse_ct, part_of(progress, 0.3, 1))
    return checked(found, target, ct)


def _check_length(scan_mm: float) -> None:
    if scan_mm < _THINNEST_SCAN_MM:
        raise InputError(
            f"Registration needs scans of {_THINNEST_SCAN_MM:g} mm or more.",
            Code.TOO_THIN_TO_REGISTER,
            "Use --registration none.",
        )


def _deformed(
    found: Registration, target: Target, ct: sitk.Image, coarse_ct: sitk.Image, progress: Progress
) -> Registration:
    near = target.surroundings(ct, found.rigid)
    hu = sitk.GetArrayViewFromImage(near)
    mask = target.mask & ~np.isnan(sitk.GetArrayFromImage(sitk.Resample(near, target.image)))
    if not (mask & target.body).any():
        return found  # its check says why
    is_short = length_mm(mask & target.body, VOXEL_MM) < THIN_SLAB_MM
    moving = on_grid_of(near, _continued(hu).clip(*WINDOW_HU))
    evidence = target.as_image(mask)
    spline = deformation(target.image, moving, evidence, within_slices=is_short, progress=progress)
    transform = confined(sitk.CompositeTransform([found.rigid, spline]), found.rigid, evidence, coarse_ct)
    held = [*(found.held_still or []), *["head-foot deformation"] * is_short]
    return replace(found, transform=transform, held_still=held)


def _continued(hu: NDArray[np.float32]) -> NDArray[np.float32]:
    """Past its ends the CT goes on as it ended. Air there would be a skin for the CBCT to be pulled to."""
    hu = hu.copy()
    for run in (hu, hu[::-1]):
        for before, section in pairwise(run):
            np.copyto(section, before, where=np.isnan(section))
    return np.nan_to_num(hu, copy=False, nan=AIR_HU)
