"""Gives a synthetic CT the HU of the patient's own planning CT, and none of its anatomy.

What passes from the CT is one tone curve, and an offset that is too smooth to hold an organ. Both are fitted only
where the two scans show the same tissue.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.masks import Mask, box_around
from clearcone.synthesis.findings import Finding
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack
from clearcone.units import AIR_HU

NOT_ANCHORED = Finding("anchor", "The scans share too little soft tissue, so the HU are not anchored to the CT's.")
_SAMPLE_MM, _BLOCK_MM = 2.0, 6.0
_SOFT_HU, _FAT_BELOW_HU, _LUNG_HU = (-200, 150), -30, (-950, -550)
_ENHANCED_FROM_HU, _NOTABLE_ENHANCED_SHARE = 75, 0.15  # no soft tissue is denser without contrast agent
_EVEN_WITHIN_HU = 45.0  # a block that varies more holds an edge, where a small misfit is a large difference
# From broad to fine. What differs from the broader offset by this many HU is anatomy or contrast agent.
_SIGMAS_MM_AND_LIMITS_HU = ((80.0, 160.0), (45.0, 100.0), (24.0, 60.0), (24.0, 40.0))
_LEAST_EVIDENCE = 0.03  # where a smaller share of the surroundings can be compared, the broader offset holds
_LEAST_BLOCKS, _LEAST_BONE_SAMPLES = 100, 500
_FAT_CONTRAST_RANGE = (0.92, 1.3)  # by which the step from fat to muscle may grow
_MOST_LUNG_SHIFT_HU = 60.0
_BONE_FROM_HU, _BONE_REACH_MM, _BONE_PERCENTILES, _BONE_GAIN_RANGE = 120, 8.0, (20, 50, 75, 90, 97), (0.7, 1.5)
_HIGHEST_BONE_HU = 1800  # above it lies metal
_TABLE_HU = np.arange(AIR_HU, 4096, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Anchor:
    box: tuple[slice, ...]  # of the scan, which the offset covers
    offset_hu: Hu
    tone: NDArray[np.float64]  # some HU of the sCT, and what is added to each
    enhanced_share: float  # of the CT's soft tissue other than fat

    @classmethod
    def fit(cls, sct: Stack, ct: Stack, region: Mask, unblurred: Callable[[tuple[slice, ...]], Hu]) -> Self | None:
        """`ct` is registered, and both scans are sound in `region`. None if they share too little soft tissue.

        `unblurred` gives a part of the CT with its bone as dense as it was scanned.
        """
        box = box_around(region)
        voxel_mm = np.array([sct.slice_mm, *sct.pixel_mm])
        steps = np.maximum(_SAMPLE_MM / voxel_mm, 1).round().astype(int)
        every = tuple(slice(side.start, side.stop, step) for side, step in zip(box, steps, strict=True))
        own, planned, compared = sct.hu[every], ct.hu[every], region[every]
        block = np.minimum(np.maximum(_BLOCK_MM / (voxel_mm * steps), 1).round().astype(int), own.shape)
        own_blocks, planned_blocks = _means(own, block), _means(planned, block)
        whole = _means(compared, block) > 0.99
        is_even = whole & (_means(planned**2, block) - planned_blocks**2 < _EVEN_WITHIN_HU**2)
        soft = is_even & _between(own_blocks, _SOFT_HU) & _between(planned_blocks, _SOFT_HU)
        enhanced = soft & (planned_blocks > _ENHANCED_FROM_HU)
        enhanced_share = enhanced.sum() / max((soft & (planned_blocks > _FAT_BELOW_HU)).sum(), 1)
        soft &= ~enhanced
        if soft.sum() < _LEAST_BLOCKS:
            return None
        offset_hu, tone = _soft_tissue(own_blocks, planned_blocks, soft, voxel_mm * steps * block)
        lung = whole & _between(own_blocks, _LUNG_HU) & _between(planned_blocks, _LUNG_HU)
        tone = [(AIR_HU, 0.0), *_lung(own_blocks[lung], planned_blocks[lung]), *tone]
        evened = own + _spread(offset_hu, own.shape) * _tissue_share(own)
        tone += _bone(evened, unblurred(every), compared, voxel_mm * steps, tone[-1])
        return cls(box, _spread(offset_hu, sct.hu[box].shape), np.transpose(tone), float(enhanced_share))

    def __call__(self, sct_hu: Hu | NDArray[np.int16], numbers: Sequence[int] | None = None) -> Hu:
        """Of the whole scan, or of those axial slices that `numbers` names."""
        hu = sct_hu.astype(np.float32)
        _, *box = box_around(hu > AIR_HU)
        places = (range(len(hu)) if numbers is None else numbers, *(range(side.start, side.stop) for side in box))
        fitted_numbers, rows, columns = (
            (np.array(along) - fitted.start).clip(0, count - 1)
            for along, fitted, count in zip(places, self.box, self.offset_hu.shape, strict=True)
        )
        added_hu = np.interp(_TABLE_HU, *self.tone).astype(np.float32)
        for section, number in zip(hu[:, *box], fitted_numbers, strict=True):
            section += self.offset_hu[number][rows][:, columns] * _tissue_share(section)
            section += added_hu.take((section - AIR_HU).astype(np.int32), mode="clip")
        return np.rint(hu, out=hu)

    @classmethod
    def to(cls, ct: RegisteredCt, sct: Stack, well_seen: Mask) -> Self | None:
        return cls.fit(sct, ct.stack, ct.known & well_seen & (sct.hu > _LUNG_HU[0]), ct.unblurred)


def anchored(sct: Stack, anchor: Anchor | None) -> tuple[Stack, list[Finding]]:
    return replace(sct, hu=anchor(sct.hu)) if anchor else sct, findings_of(anchor)


def findings_of(anchor: Anchor | None) -> list[Finding]:
    if not anchor:
        return [NOT_ANCHORED]
    text = (
        f"The planning CT seems to hold contrast agent: {anchor.enhanced_share:.0%} of its soft tissue is above "
        f"{_ENHANCED_FROM_HU} HU. The anchor leaves that out, but fainter enhancement still raises the result's HU."
    )
    return [Finding("contrast agent", text)] if anchor.enhanced_share > _NOTABLE_ENHANCED_SHARE else []


def _soft_tissue(
    own: Hu, planned: Hu, soft: Mask, block_mm: NDArray[np.float64]
) -> tuple[Hu, list[tuple[float, float]]]:
    """The smooth offset, and the tone curve's points for fat and for muscle."""
    is_fat = planned < _FAT_BELOW_HU
    offset_hu = np.full(own.shape, np.median((planned - own)[soft]), np.float32)
    fat_hu = muscle_hu = fat_shift_hu = 0.0
    for sigma_mm, limit_hu in _SIGMAS_MM_AND_LIMITS_HU:
        evened = own + offset_hu
        fat, muscle = soft & is_fat, soft & ~is_fat
        if min(fat.sum(), muscle.sum()) >= _LEAST_BLOCKS:
            fat_hu, muscle_hu = (float(np.median(evened[tissue])) for tissue in (fat, muscle))
            missing_hu = np.median((planned - evened)[fat]) - np.median((planned - evened)[muscle])
            most_hu, least_hu = (1 - np.array(_FAT_CONTRAST_RANGE)) * max(muscle_hu - fat_hu, 0)
            fat_shift_hu = float(np.clip(missing_hu, least_hu, most_hu))
        left_hu: Hu = planned - evened - np.interp(evened, (fat_hu, muscle_hu), (fat_shift_hu, 0)).astype(np.float32)
        weights = soft * np.maximum(1 - (left_hu / limit_hu) ** 2, 0) ** 2  # Tukey's
        total, evidence = (
            ndimage.gaussian_filter(part, sigma_mm / block_mm, mode="reflect", truncate=2.5)
            for part in (weights * left_hu, weights)
        )
        offset_hu += total / np.maximum(evidence, _LEAST_EVIDENCE)
    return offset_hu, [(fat_hu, fat_shift_hu), (muscle_hu, 0.0)] if fat_shift_hu else [(_SOFT_HU[0], 0.0), (50.0, 0.0)]


def _lung(own: Hu, planned: Hu) -> list[tuple[float, float]]:
    """A larger difference is one of breathing or disease, and stays."""
    if len(own) < _LEAST_BLOCKS:
        return []
    shift_hu = np.clip(np.median(planned - own), -_MOST_LUNG_SHIFT_HU, _MOST_LUNG_SHIFT_HU)
    return [(float(np.median(own)), float(shift_hu))]


def _bone(
    own: Hu, planned: Hu, compared: Mask, voxel_mm: NDArray[np.float64], muscle: tuple[float, float]
) -> list[tuple[float, float]]:
    """From quantiles, as thin bone never lies voxel on voxel. What is dense in one scan alone is left out."""
    window = (2 * np.round(_BONE_REACH_MM / voxel_mm) + 1).astype(int)
    near_own, near_planned = (ndimage.maximum_filter(hu, window) for hu in (own, planned))
    shared = compared & (np.minimum(near_own, near_planned) > 2 * _BONE_FROM_HU)
    shared &= np.maximum(near_own, near_planned) < _HIGHEST_BONE_HU
    count = int((planned[shared] > _BONE_FROM_HU).sum())
    if count < _LEAST_BONE_SAMPLES:
        return []
    found, wanted = (np.percentile(np.sort(hu[shared])[-count:], _BONE_PERCENTILES) for hu in (own, planned))
    points = [muscle]
    for hu, right_hu in zip(found, wanted, strict=True):
        last_hu, last_shift_hu = points[-1]
        if hu > last_hu:
            gain = np.clip((right_hu - last_hu - last_shift_hu) / (hu - last_hu), *_BONE_GAIN_RANGE)
            points.append((hu, last_shift_hu + (gain - 1) * (hu - last_hu)))
    return points[1:]


def _tissue_share(hu: Hu) -> Hu:
    """The offset was measured in soft tissue, and air takes none of it."""
    return ((hu - AIR_HU) / (_SOFT_HU[0] - AIR_HU)).clip(0, 1)


def _between(hu: Hu, limits_hu: tuple[float, float]) -> Mask:
    return (hu > limits_hu[0]) & (hu < limits_hu[1])


def _means(values: Hu | Mask, block: NDArray[np.int64]) -> Hu:
    return F.avg_pool3d(torch.from_numpy(np.array(values, np.float32))[None], block.tolist())[0].numpy()


def _spread(blocks: Hu, shape: tuple[int, ...]) -> Hu:
    return F.interpolate(torch.from_numpy(blocks)[None, None], shape, mode="trilinear")[0, 0].numpy()
