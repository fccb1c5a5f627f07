"""From a synthetic CT and a planning CT to a checked transform between them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage, signal

from clearcone.errors import Code, InputError
from clearcone.progress import Progress, part_of, silent
from clearcone.records.geometry import corners_mm
from clearcone.records.masks import box_around
from clearcone.records.registration import Method, Registration
from clearcone.registration.elastix import run_elastix
from clearcone.registration.resampling import coarsened, displacements, moved
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_VOXEL_MM, _SEARCH_VOXEL_MM = 2.0, 6.0
_WINDOW_HU, _TISSUE_WINDOW_HU = (AIR_HU, 1500), (-300, 500)
_AROUND_BODY_MM, _REACH_MM = 12.0, 50.0
_THINNEST_SCAN_MM = 15.0
_LEAST_SEARCH_OVERLAP = 0.25
_LEAST_OVERLAP, _MOST_ROTATION_DEGREES = 0.125, 20.0
_LEAST_CORRELATION, _LEAST_RIGID_CORRELATION = 0.75, 0.6  # a rigid one cannot follow breathing or bowel


def register(
    sct: sitk.Image, seen: sitk.Image, ct: sitk.Image, method: Method | Registration, progress: Progress = silent
) -> Registration:
    """`seen` marks where the CBCT can be trusted, and `ct` comes from `in_hu`. A given registration is only checked."""
    if method is Method.NONE:
        return Registration(sitk.Euler3DTransform(), method)
    if min(np.ptp(corners_mm(image), axis=0).min() for image in (sct, ct)) < _THINNEST_SCAN_MM:
        raise InputError(
            f"Registration needs scans of {_THINNEST_SCAN_MM:g} mm or more.",
            Code.TOO_THIN_TO_REGISTER,
            "Use --registration none.",
        )
    fixed, mask = _fixed_and_mask(sct, seen)
    whole_ct = coarsened(ct, _VOXEL_MM, np.nan)
    if isinstance(method, Registration):
        return checked(method, fixed, mask, whole_ct)
    offset_mm = _best_offset_mm(fixed, mask, whole_ct)
    progress(0.1)
    moving = _near(whole_ct, fixed, offset_mm)
    rigid, spline = run_elastix(
        fixed, mask, moving, deformable=method is Method.DEFORMABLE, progress=part_of(progress, 0.1, 1)
    )
    parts = [sitk.TranslationTransform(3, offset_mm), *([spline] if spline else []), rigid]
    transform = sitk.CompositeTransform(parts)
    shift_mm, rotation_degrees = offset_mm + rigid.GetTranslation(), np.degrees(rigid.GetParameters()[:3])
    found = Registration(transform, method, shift_mm.round(2).tolist(), rotation_degrees.round(2).tolist())
    return checked(found, fixed, mask, whole_ct)


def checked(registration: Registration, fixed: sitk.Image, mask: sitk.Image, ct: sitk.Image) -> Registration:
    """With the figures of its quality. One that has failed or folded raises."""
    transform, rotation_degrees = registration.transform, registration.rotation_degrees or [0]
    hu, other, inside = (sitk.GetArrayFromImage(image) for image in (fixed, moved(ct, fixed, transform), mask))
    body = (inside > 0) & (hu > TISSUE_FROM_HU)
    shared = body & ~np.isnan(other)
    overlap = float(shared.sum() / body.sum())
    if overlap < _LEAST_OVERLAP:
        raise InputError(
            f"The registration failed: the CT covers {overlap:.0%} of the body in the CBCT.", Code.REGISTRATION_FAILED
        )
    jacobian = sitk.DisplacementFieldJacobianDeterminant(displacements(transform, fixed))
    smallest = float(sitk.GetArrayFromImage(sitk.Resample(jacobian, fixed, defaultPixelValue=1))[shared].min())
    if smallest <= 0:
        raise InputError(
            "The registration folded the CT over itself.", Code.REGISTRATION_FOLDED, "Try --registration rigid."
        )
    compared = (inside > 0) & ~np.isnan(other)
    correlation = float(np.corrcoef(*(image[compared].clip(*_TISSUE_WINDOW_HU) for image in (hu, other)))[0, 1])
    least = _LEAST_RIGID_CORRELATION if transform.IsLinear() else _LEAST_CORRELATION
    if not correlation >= least or np.abs(rotation_degrees).max() > _MOST_ROTATION_DEGREES:
        raise InputError(
            f"The registration failed: the scans correlate by {correlation:.2f}, and are turned by "
            f"{np.abs(rotation_degrees).max():.0f}°. Are they of the same patient and region?",
            Code.REGISTRATION_FAILED,
        )
    return replace(registration, overlap=overlap, correlation=correlation, smallest_jacobian=smallest)


def _fixed_and_mask(sct: sitk.Image, seen: sitk.Image) -> tuple[sitk.Image, sitk.Image]:
    """The body and the air around its skin, as far as they were seen."""
    matter = (sitk.GetArrayViewFromImage(seen) > 0) & (sitk.GetArrayViewFromImage(sct) > TISSUE_FROM_HU)
    if not matter.any():
        raise InputError("The CBCT shows no body to register to.", Code.REGISTRATION_FAILED)
    box = box_around(matter, math.ceil(_AROUND_BODY_MM / min(sct.GetSpacing())))
    fixed = sitk.Clamp(coarsened(sct[box[::-1]], _VOXEL_MM, AIR_HU), sitk.sitkFloat32, *_WINDOW_HU)
    body = sitk.GetArrayViewFromImage(fixed) > TISSUE_FROM_HU
    near = sitk.GetImageFromArray(
        ndimage.maximum_filter(body, 2 * round(_AROUND_BODY_MM / _VOXEL_MM) + 1).astype(np.uint8)
    )
    near.CopyInformation(fixed)
    return fixed, near & (coarsened(seen[box[::-1]], _VOXEL_MM, 0) > 0.99)


def _best_offset_mm(fixed: sitk.Image, mask: sitk.Image, ct: sitk.Image) -> NDArray[np.float64]:
    """The shift with the best masked correlation, among all: so origins and frames of reference do not matter."""
    images = [
        coarsened(image, _SEARCH_VOXEL_MM, outside) for image, outside in ((fixed, AIR_HU), (mask, 0), (ct, np.nan))
    ]
    here, weight, there = (sitk.GetArrayFromImage(image) for image in images)
    weight, known = (weight > 0.5).astype(float), ~np.isnan(there)
    here, there = here.clip(*_TISSUE_WINDOW_HU) * weight, np.nan_to_num(there).clip(*_TISSUE_WINDOW_HU).astype(float)

    def sums(of_ct: NDArray[Any], of_fixed: NDArray[Any]) -> NDArray[np.float64]:
        return signal.correlate(of_ct.astype(float), of_fixed, method="fft")

    count = sums(known, weight).clip(min=1)
    sum_here, sum_there = sums(known, here), sums(there, weight)
    covariance = sums(there, here) - sum_here * sum_there / count
    variances = (sums(known, here**2) - sum_here**2 / count) * (sums(there**2, weight) - sum_there**2 / count)
    overlap = count / min(weight.sum(), count.max())
    score = covariance / np.sqrt(variances.clip(min=count**2)) * overlap**0.25 * (overlap > _LEAST_SEARCH_OVERLAP)
    index = np.array(np.unravel_index(score.argmax(), score.shape)) - np.array(here.shape) + 1
    return np.subtract(images[2].GetOrigin(), images[0].GetOrigin()) + index[::-1] * _SEARCH_VOXEL_MM


def _near(ct: sitk.Image, fixed: sitk.Image, offset_mm: NDArray[np.float64]) -> sitk.Image:
    """The part of the CT around the CBCT, shifted onto it."""
    corners = (corners_mm(fixed) + offset_mm - ct.GetOrigin()) / _VOXEL_MM
    low, high = corners.min(0) - _REACH_MM / _VOXEL_MM, corners.max(0) + _REACH_MM / _VOXEL_MM
    part = ct[tuple(slice(max(int(start), 0), int(stop)) for start, stop in zip(low, high, strict=True))]
    near = sitk.GetImageFromArray(np.nan_to_num(sitk.GetArrayViewFromImage(part), nan=AIR_HU).clip(*_WINDOW_HU))
    near.CopyInformation(part)
    near.SetOrigin(part.GetOrigin() - offset_mm)
    return near
