"""Elastix's settings, and its results as SimpleITK transforms."""

import json

import numpy as np
import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.progress import Progress
from clearcone.registration import process, worker
from clearcone.scratch import scratch_folder

Stage = dict[str, list[str]]

_FADE_NODES = 3

_COMMON = {
    "Registration": "MultiResolutionRegistration",
    "FixedImagePyramid": "FixedSmoothingImagePyramid",
    "MovingImagePyramid": "MovingSmoothingImagePyramid",
    "Interpolator": "LinearInterpolator",
    "ResampleInterpolator": "FinalLinearInterpolator",
    "Resampler": "DefaultResampler",
    "Metric": "AdvancedMattesMutualInformation",
    "Optimizer": "AdaptiveStochasticGradientDescent",
    "ImageSampler": "RandomSparseMask",
    "NewSamplesEveryIteration": "true",
    "NumberOfSpatialSamples": "2500",
    "RequiredRatioOfValidSamples": "0.05",
    "ErodeMask": "false",
    "HowToCombineTransforms": "Compose",
    "WriteResultImage": "false",
}
_RIGID = _COMMON | {
    "Transform": "EulerTransform",
    "AutomaticScalesEstimation": "true",
    "NumberOfResolutions": "2",
    "MaximumNumberOfIterations": "100",
}
_DEFORMABLE = _COMMON | {
    "Transform": "RecursiveBSplineTransform",
    "Registration": "MultiMetricMultiResolutionRegistration",
    "Metric": "AdvancedMattesMutualInformation TransformBendingEnergyPenalty",
    "Metric1Weight": "20",
    "FinalGridSpacingInPhysicalUnits": "20",
    "NumberOfResolutions": "3",
    "MaximumNumberOfIterations": "80 120 200",
    "ASGDParameterEstimationMethod": "DisplacementDistribution",
}


def run_elastix(
    fixed: sitk.Image, mask: sitk.Image, moving: sitk.Image, *, deformable: bool, progress: Progress
) -> tuple[sitk.Euler3DTransform, sitk.BSplineTransform | None]:
    """The rigid transform from fixed to moving, and the B-spline that follows it."""
    stages = [{name: text.split() for name, text in stage.items()} for stage in (_RIGID, *[_DEFORMABLE] * deformable)]
    with scratch_folder() as folder:
        for file, image in ((worker.FIXED, fixed), (worker.MASK, mask), (worker.MOVING, moving)):
            sitk.WriteImage(image, folder / file)
        (folder / worker.STAGES).write_text(json.dumps(stages))
        if status := process.run_on(folder, progress):
            cause = "its process was killed" if status < 0 else "elastix stopped. Do the scans overlap?"
            raise InputError(f"The registration failed: {cause}", Code.REGISTRATION_FAILED)
        found = json.loads((folder / worker.RESULT).read_bytes())
    return _rigid(found[0]), _spline(found[1]) if deformable else None


def _numbers(stage: Stage, name: str) -> list[float]:
    return [float(text) for text in stage[name]]


def _rigid(stage: Stage) -> sitk.Euler3DTransform:
    transform = sitk.Euler3DTransform()
    transform.SetCenter(_numbers(stage, "CenterOfRotationPoint"))
    transform.SetParameters(_numbers(stage, "TransformParameters"))
    return transform


def _spline(stage: Stage) -> sitk.BSplineTransform:
    """With more nodes all round, so that beyond the CBCT the deformation fades out and does not break off."""
    size = [int(text) for text in stage["GridSize"]]
    spacing_mm, direction = _numbers(stage, "GridSpacing"), np.reshape(_numbers(stage, "GridDirection"), (3, 3)).T
    origin_mm = np.array(_numbers(stage, "GridOrigin")) - 2 * _FADE_NODES * direction @ spacing_mm
    images = []
    for nodes in np.reshape(_numbers(stage, "TransformParameters"), (3, *size[::-1])):
        images.append(sitk.GetImageFromArray(np.pad(np.pad(nodes, _FADE_NODES, mode="linear_ramp"), _FADE_NODES)))
        images[-1].SetOrigin(origin_mm)
        images[-1].SetSpacing(spacing_mm)
        images[-1].SetDirection(direction.ravel())
    return sitk.BSplineTransform(images, 3)
