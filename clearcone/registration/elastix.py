"""Elastix's settings, and its B-spline as a SimpleITK transform."""

import json

import numpy as np
import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.progress import Progress
from clearcone.registration import process, worker
from clearcone.scratch import scratch_folder

_FADE_NODES = 3

_PARAMETERS = {
    "Registration": "MultiMetricMultiResolutionRegistration",
    "Transform": "RecursiveBSplineTransform",
    "FinalGridSpacingInPhysicalUnits": "20",
    # After the first level, a grid that is coarse within the slices would follow a skin that has moved in, and swing
    # back deep under the ribs.
    "GridSpacingSchedule": "4 4 4 1 1 2 1 1 1",
    "Metric": "AdvancedMattesMutualInformation TransformBendingEnergyPenalty",
    "Metric1Weight": "40",
    "NumberOfHistogramBins": "32 32 64",
    "NumberOfResolutions": "3",
    "FixedImagePyramid": "FixedGenericImagePyramid",
    "MovingImagePyramid": "MovingGenericImagePyramid",
    "ImagePyramidRescaleSchedule": "3 3 3 2 2 2 1 1 1",
    "ImagePyramidSmoothingSchedule": "3 3 3 2 2 2 0 0 0",
    "Interpolator": "LinearInterpolator",
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "ASGDParameterEstimationMethod": "DisplacementDistribution",
    "NumberOfSamplesForExactGradient": "5000",
    "NumberOfJacobianMeasurements": "1000",
    "MaximumNumberOfIterations": "50 60 160",
    "ImageSampler": "RandomSparseMask RandomSparseMask",  # the plain one draws other points in each run
    "NewSamplesEveryIteration": "true",
    "NumberOfSpatialSamples": "2500",
    "ImageSampler1NumberOfSpatialSamples": "200",  # the bending energy is smooth, and dear to sample
    "RequiredRatioOfValidSamples": "0.05",
    "ErodeMask": "false",
    "ResampleInterpolator": "FinalLinearInterpolator",
    "Resampler": "DefaultResampler",
    "WriteResultImage": "false",
}


def deformation(
    fixed: sitk.Image, moving: sitk.Image, mask: sitk.Image, *, within_slices: bool, progress: Progress
) -> sitk.BSplineTransform:
    """From fixed to moving, which are rigidly aligned already."""
    parameters = _PARAMETERS | ({"MovingImageDerivativeScales": "1 1 0"} if within_slices else {})
    job: dict[str, object] = {"parameters": {name: text.split() for name, text in parameters.items()}}
    with scratch_folder() as folder:
        for name, image in zip(worker.IMAGES, (fixed, moving, mask), strict=True):
            np.save(folder / name, sitk.GetArrayViewFromImage(image))
            job[name] = {
                "origin_mm": image.GetOrigin(),
                "spacing_mm": image.GetSpacing(),
                "direction": image.GetDirection(),
            }
        (folder / worker.JOB).write_text(json.dumps(job))
        if status := process.run_on(folder, progress):
            cause = "its process was killed" if status < 0 else "elastix stopped. Do the scans overlap?"
            raise InputError(f"The registration failed: {cause}", Code.REGISTRATION_FAILED)
        return _spline(json.loads((folder / worker.RESULT).read_bytes()))


def _spline(found: dict[str, list[str]]) -> sitk.BSplineTransform:
    """With more nodes all round, so that beyond the CBCT the deformation fades out and does not break off."""
    size, spacing_mm, origin_mm, shifts_mm = (
        np.array(found[name], float) for name in ("GridSize", "GridSpacing", "GridOrigin", "TransformParameters")
    )
    images = []
    for nodes in shifts_mm.reshape(3, *size[::-1].astype(int)):
        images.append(sitk.GetImageFromArray(np.pad(np.pad(nodes, _FADE_NODES, mode="linear_ramp"), _FADE_NODES)))
        images[-1].SetOrigin(origin_mm - 2 * _FADE_NODES * spacing_mm)
        images[-1].SetSpacing(spacing_mm)
    return sitk.BSplineTransform(images, 3)
