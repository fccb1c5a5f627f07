"""The treatment alignment: a robust Gauss-Newton fit that knows how well the scans pin each motion down.

Elastix's stochastic descent gives no such measure, and drifts where the scans leave it free.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask
from clearcone.records.registration import SLAB_MM
from clearcone.registration.resampling import averaged
from clearcone.registration.target import VOXEL_MM, WINDOW_HU, Target

Hu = NDArray[np.float32]
Vector = NDArray[np.float64]
Pose = Vector  # three turns in radians, about the target's centre, and three shifts in mm, all in LPS

COARSE_MM = 4.0
MOTIONS = ("pitch", "yaw", "roll", "left-right shift", "front-back shift", "head-foot shift")
_BLOCK_MM = 24.0  # shading is even within one, and errors of different ones are independent
_ORGANS_HU, _SOFT_HU, _BONE_HU, _SOFT_WEIGHT = (-150, 250), (-500, 120), (120, 800), 0.15
_OUTLIER_HU = 60.0  # gas, contrast agent and changed skin differ by more, and count less
_COARSE_POINTS, _FINE_POINTS = 6000, 20000
_MOST_STEPS, _SETTLED_MM, _LONGEST_STEP_MM = 30, 0.02, 6.0
_LEVER_MM = 100.0  # a turn is weighed by how far it moves a point at this distance
_TURNS = np.arange(6) < 3
_SCALES = np.where(_TURNS, _LEVER_MM, 1.0)
_LOOSEST_MM = np.where(_TURNS, 1.0, 3.0)  # the standard error from which a motion is held still
_LOOSEST_IN_SLAB_MM = _LOOSEST_MM * [0.25, 0.25, 1, 1, 1, 1]  # there, one organ that moves can tilt it all
_RIVAL_MARGIN, _SAME_PLACE_MM = 0.05, 6.0


@dataclass(frozen=True)
class RigidFit:
    transform: sitk.Euler3DTransform
    uncertainty_mm: float
    held_still: list[str]


def fit_rigid(target: Target, ct: sitk.Image, coarse_ct: sitk.Image, shifts_mm: Vector) -> RigidFit:
    """From the best of some starting shifts. `coarse_ct` lies on an upright grid of `COARSE_MM`."""
    start, rival_mm = _best_start(target, coarse_ct, shifts_mm)
    near = target.surroundings(ct, sitk.TranslationTransform(3, start[3:]))
    near.SetOrigin(near.GetOrigin() + start[3:])
    fine, free = _Match(target, near, _bone_first, _FINE_POINTS), np.ones(6, bool)
    pose = fine.refined(start, free)
    loosest_mm = _LOOSEST_IN_SLAB_MM if fine.length_mm(pose) < SLAB_MM else _LOOSEST_MM
    slack_mm = 0.0  # a turn that is held is near 0 by how patients are set up, but a shift may be anything
    while ((errors_mm := fine.standard_errors_mm(pose, free)) > loosest_mm).any():
        loosest = (errors_mm / loosest_mm).argmax()  # one at a time, as a free motion unsettles the others
        free[loosest], slack_mm = False, max(slack_mm, errors_mm[loosest] * ~_TURNS[loosest])
    if not free.all():
        still = np.where(free, pose, 0)
        if not fine.overlaps(still):  # the scans' frames are unrelated
            still[3:] = pose[3:]
        pose = fine.refined(still, free)
    uncertainty_mm = min(2 * float(np.linalg.norm([*errors_mm, slack_mm])), max(target.image.GetSize()) * VOXEL_MM)
    held = [name for name, is_free in zip(MOTIONS, free, strict=True) if not is_free]
    return RigidFit(fine.transform(pose), max(uncertainty_mm, rival_mm), held)


def _best_start(target: Target, ct: sitk.Image, shifts_mm: Vector) -> tuple[Pose, float]:
    """And how far off another lies that fits as well. One vertebra is much like the next, so the organs judge too."""
    bone, soft, outline = (_Match(target, ct, one, _COARSE_POINTS) for one in (_bone_first, _soft_tissue, _outline))
    starts, free = [np.array([0, 0, 0, *shift_mm]) for shift_mm in shifts_mm], np.ones(6, bool)
    starts += [outline.refined(start, free) for start in starts[:3]]  # if the patient is turned, no ribs meet yet
    poses = np.array([bone.refined(start, free) for start in starts])
    scores = np.array([bone.agreement(pose) + soft.agreement(pose) for pose in poses])
    rivals = poses[scores >= scores.max() - _RIVAL_MARGIN * abs(scores.max())]
    start = rivals[np.linalg.norm(rivals * _SCALES, axis=1).argmin()]  # among equals, stay as the scans lie
    rival_mm = float(np.linalg.norm(rivals[:, 3:] - start[3:], axis=1).max())
    return start, rival_mm if rival_mm > _SAME_PLACE_MM else 0.0


class _Match:
    """Points of the target, against the CT at a pose. The CT's grid is upright, and sets the size of the voxels."""

    def __init__(self, target: Target, ct: sitk.Image, contrast: Callable[[Hu], Hu], count: int) -> None:
        self._voxel_mm, self._centre_mm, self._ct_origin_mm = ct.GetSpacing()[0], target.centre_mm, ct.GetOrigin()
        self._ct = _smoothed(contrast(sitk.GetArrayViewFromImage(ct)))
        image, share = (averaged(one, self._voxel_mm) for one in (target.image, target.as_image(target.mask)))
        mask = sitk.GetArrayViewFromImage(share) > 0.9
        hu = _smoothed(np.where(mask, contrast(sitk.GetArrayViewFromImage(image)), np.nan))
        places = _telling_places(hu, count)
        indices = np.stack(np.unravel_index(places, hu.shape)[::-1], 1).astype(float)
        self._hu = hu.ravel()[places].astype(float)
        self._slopes = np.nan_to_num(sum(_sampled(hu, indices + side)[1] for side in (-0.5, 0.5))) / 2 / self._voxel_mm
        self._arms_mm = indices * self._voxel_mm + image.GetOrigin() - self._centre_mm
        blocks = (indices * self._voxel_mm // _BLOCK_MM).astype(int)
        self._blocks = np.ravel_multi_index(tuple(blocks.T), blocks.max(0, initial=0) + 1)

    def transform(self, pose: Pose) -> sitk.Euler3DTransform:
        return sitk.Euler3DTransform(self._centre_mm.tolist(), *pose[:3], pose[3:].tolist())

    def refined(self, pose: Pose, free: Mask) -> Pose:
        pose = pose.copy()
        for _ in range(_MOST_STEPS if free.any() else 0):
            errors, rates, weights, _ = self._linearised(pose)
            rates = rates[:, free]
            curvature = rates.T @ (rates * weights[:, None])
            damping = (1e-3 * np.trace(curvature) / len(curvature) + 1e-6) * np.eye(len(curvature))
            step_mm = -1.5 * np.linalg.solve(curvature + damping, rates.T @ (weights * errors))  # weights slow it down
            length_mm = float(np.linalg.norm(step_mm))
            pose[free] += step_mm / max(length_mm / _LONGEST_STEP_MM, 1) / _SCALES[free]
            if length_mm < _SETTLED_MM * self._voxel_mm / VOXEL_MM:
                break
        return pose

    def agreement(self, pose: Pose) -> float:
        """The correlation of local detail, and a little less where the CT covers little."""
        hu, _, known = self._ct_at(pose)
        here, there = (self._local(values, known.astype(float)) * known for values in (self._hu, hu))
        return float(here @ there / (np.linalg.norm(here) * np.linalg.norm(there) + 1e-6) * known.mean() ** 0.05)

    def length_mm(self, pose: Pose) -> float:
        """From foot to head, of what both scans show."""
        return len(np.unique(self._arms_mm[self._ct_at(pose)[2], 2])) * self._voxel_mm

    def overlaps(self, pose: Pose) -> bool:
        return bool(self._ct_at(pose)[2].mean() > 0.5)

    def standard_errors_mm(self, pose: Pose, free: Mask) -> Vector:
        """From how the blocks disagree. Only detail that both scans show counts as evidence, which noise does not."""
        errors, rates, weights, own_rates = self._linearised(pose)
        rates, own_rates = rates[:, free], own_rates[:, free] * weights[:, None]
        shared = own_rates.T @ (rates * (2 * weights[:, None] - 1))  # an outlier pulls less as it grows
        strengths, directions = np.linalg.eigh((shared + shared.T) / 2)
        inverse = directions / strengths.clip(min=1e-5 * strengths.max(initial=0) + 1e-6) @ directions.T
        pulls = np.array([np.bincount(self._blocks, column * errors) for column in own_rates.T])
        errors_mm = np.zeros(6)
        if free.any():
            errors_mm[free] = np.sqrt(np.diag(inverse @ (pulls @ pulls.T + np.eye(len(pulls))) @ inverse))
        return errors_mm

    def _ct_at(self, pose: Pose) -> tuple[Vector, Vector, Mask]:
        turn = np.reshape(self.transform(pose).GetMatrix(), (3, 3))
        places_mm = self._arms_mm @ turn.T + (self._centre_mm + pose[3:] - self._ct_origin_mm)
        hu, slopes = _sampled(self._ct, places_mm / self._voxel_mm)
        return np.nan_to_num(hu), np.nan_to_num(slopes) @ turn / self._voxel_mm, ~np.isnan(hu)

    def _linearised(self, pose: Pose) -> tuple[Vector, Vector, Vector, Vector]:
        """Each point's error, its rates of change with the pose, its weight, and those rates by the target's slopes."""
        hu, slopes, known = self._ct_at(pose)
        weights = known.astype(float)
        for _ in range(2):
            errors = self._local(hu - self._hu, weights)
            weights = known / (1 + (errors / _OUTLIER_HU) ** 2)
        rates, own_rates = (
            np.hstack([np.cross(self._arms_mm / _LEVER_MM, one), one]) for one in (slopes, self._slopes)
        )
        return errors, np.stack([self._local(column, weights) for column in rates.T], 1), weights, own_rates

    def _local(self, values: Vector, weights: Vector) -> Vector:
        """Less the mean of each block."""
        means = np.bincount(self._blocks, values * weights) / np.bincount(self._blocks, weights).clip(min=1e-6)
        return values - means[self._blocks]


def _bone_first(hu: Hu) -> Hu:
    """Bone leads, as it does at the couch: skin, lung and bowel move against it."""
    return _SOFT_WEIGHT * hu.clip(*_SOFT_HU) + hu.clip(*_BONE_HU) - _BONE_HU[0]


def _outline(hu: Hu) -> Hu:
    return _SOFT_WEIGHT * hu.clip(*WINDOW_HU)


def _soft_tissue(hu: Hu) -> Hu:
    return hu.clip(*_ORGANS_HU)


def _smoothed(values: Hu) -> Hu:
    """What is NaN stays so, and does not spread."""
    unknown = np.isnan(values)
    parts = (np.where(unknown, 0, values), (~unknown).astype(np.float32))
    total, weight = (ndimage.gaussian_filter(part, 0.8, radius=2) for part in parts)
    weight[unknown] = np.nan
    return total / weight


def _telling_places(values: Hu, count: int) -> NDArray[np.intp]:
    """Flat indices, drawn mostly where there is an edge to match."""
    places = np.flatnonzero(~np.isnan(values))
    if len(places) <= count:
        return places
    flat = values.ravel()
    strides = (1, values.shape[2], values[0].size)
    steps = [flat.take(places + stride, mode="clip") - flat.take(places - stride, mode="clip") for stride in strides]
    edges = np.linalg.norm(np.nan_to_num(steps), axis=0)
    waits = np.random.default_rng(0).exponential(size=len(places)) / (edges + edges.mean() / 2 + 1e-3)
    return np.sort(places[np.argpartition(waits, count)[:count]])


def _sampled(volume: Hu, indices: Vector) -> tuple[Vector, Vector]:
    """Trilinear values at (x, y, z) indices, and their slopes per voxel. Both are NaN outside the volume."""
    size = np.array(volume.shape[::-1])
    low = np.floor(indices).astype(int)
    strides = np.array([1, size[0], size[0] * size[1]])
    offsets = np.array(list(product((0, 1), repeat=3))) @ strides
    corners = volume.ravel().take(low @ strides + offsets[:, None], mode="clip").reshape(2, 2, 2, -1)
    corners[..., ((low < 0) | (low > size - 2)).any(1)] = np.nan
    parts = [corners]
    for share in (indices - low).T.astype(np.float32):
        parts = [*(part[0] + share * (part[1] - part[0]) for part in parts), parts[0][1] - parts[0][0]]
    return parts[0].astype(float), np.stack(parts[1:], 1).astype(float)
