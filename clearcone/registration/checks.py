"""The figures of a registration's quality, for one that was found and one that was given alike."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from clearcone.errors import Code, InputError
from clearcone.records.registration import SLAB_MM, Registration
from clearcone.registration.resampling import displacements, mapped, parts_of
from clearcone.registration.target import TISSUE_WINDOW_HU, Target, length_mm

_LEAST_OVERLAP, _MOST_ROTATION_DEGREES = 0.125, 20.0
_LEAST_CORRELATION, _LEAST_RIGID_CORRELATION = 0.75, 0.6  # a rigid one cannot follow breathing or bowel
_MOST_BULK_MM = 10.0  # a deformation that moves the whole body by more holds part of the alignment
_STRIDE = 2


def checked(registration: Registration, target: Target, ct: sitk.Image) -> Registration:
    """With its figures and its rigid part. One that has failed or folded raises."""
    if registration.transform.GetDimension() != 3:
        raise _failed("the transform is not three-dimensional.")
    transform, every = registration.transform, (slice(None, None, _STRIDE),) * 3
    grid, hu, body, mask = target.image[every], target.hu[every], target.body[every], target.mask[every]
    field = displacements(transform, grid)
    jacobian = _jacobian(sitk.GetArrayViewFromImage(field), grid.GetSpacing()[0])
    other = sitk.GetArrayFromImage(
        sitk.Resample(ct, grid, sitk.DisplacementFieldTransform(field), defaultPixelValue=np.nan)
    )
    known = ~np.isnan(other)
    overlap = float(known[body].mean())
    if not overlap >= _LEAST_OVERLAP:
        raise _failed(f"the CT covers {overlap:.0%} of the body in the CBCT.")
    if (smallest := float(jacobian[body & known].min())) <= 0:
        raise InputError(
            "The registration folded the CT over itself.", Code.REGISTRATION_FOLDED, "Try --registration rigid."
        )
    points_mm = target.body_points_mm()
    whole = _nearest_rigid(transform, points_mm, target.centre_mm)
    rigid = registration.rigid_part or _rigid_part(transform, whole, points_mm)
    if (degrees := max(map(turn_degrees, (whole, rigid)))) > _MOST_ROTATION_DEGREES:
        raise _failed(f"it turns the CT by {degrees:.0f}°. Do both scans state how the patient lay?")
    correlation = float(np.corrcoef(*(image[mask & known].clip(*TISSUE_WINDOW_HU) for image in (hu, other)))[0, 1])
    shared_mm = length_mm(body & known, grid.GetSpacing()[2])
    is_stiff = transform.IsLinear() or shared_mm < SLAB_MM
    if not correlation >= (_LEAST_RIGID_CORRELATION if is_stiff else _LEAST_CORRELATION):
        raise _failed(f"the scans correlate by {correlation:.2f}. Are they of the same patient and region?")
    pose = _nearest_rigid(rigid, points_mm, target.centre_mm).GetParameters()
    return replace(
        registration,
        shift_mm=np.round(pose[3:], 2).tolist(),
        rotation_degrees=np.degrees(pose[:3]).round(2).tolist(),
        overlap=overlap,
        overlap_mm=shared_mm,
        correlation=correlation,
        smallest_jacobian=smallest,
        rigid_part=rigid,
    )


def _failed(cause: str) -> InputError:
    return InputError(f"The registration failed: {cause}", Code.REGISTRATION_FAILED)


def _jacobian(shifts_mm: NDArray[np.float64], voxel_mm: float) -> NDArray[np.float64]:
    x, y, z = (np.gradient(shifts_mm, voxel_mm, axis=2 - axis) + np.eye(3)[axis] for axis in range(3))
    return (np.cross(x, y) * z).sum(-1)


def _rigid_part(
    transform: sitk.Transform, whole: sitk.Euler3DTransform, points_mm: NDArray[np.float64]
) -> sitk.Euler3DTransform:
    """That of its linear steps, unless its deformation holds the alignment, as other programs' can."""
    linear = sitk.CompositeTransform([sitk.Transform(), *(part for part in parts_of(transform) if part.IsLinear())])
    rigid = _nearest_rigid(linear, points_mm, np.array(whole.GetCenter()))
    bulk_mm = np.linalg.norm(mapped(rigid, points_mm) - mapped(whole, points_mm), axis=1).mean()
    return rigid if bulk_mm < _MOST_BULK_MM and len(parts_of(transform)) > 1 else whole


def _nearest_rigid(
    transform: sitk.Transform, points_mm: NDArray[np.float64], centre_mm: NDArray[np.float64]
) -> sitk.Euler3DTransform:
    landed_mm = mapped(transform, points_mm)
    turn = Rotation.align_vectors(landed_mm - landed_mm.mean(0), points_mm - points_mm.mean(0))[0]
    rigid = sitk.Euler3DTransform()
    rigid.SetCenter(centre_mm)
    rigid.SetMatrix(turn.as_matrix().ravel())
    rigid.SetTranslation(landed_mm.mean(0) - centre_mm - turn.apply(points_mm.mean(0) - centre_mm))
    return rigid


def turn_degrees(rigid: sitk.Transform) -> float:
    axes = mapped(rigid, np.eye(3)) - mapped(rigid, np.zeros((1, 3)))
    return float(np.degrees(np.arccos(np.clip((np.trace(axes) - 1) / 2, -1, 1))))
