"""Checks on a whole real CBCT: tissue lost to air, banding, and error against a registered CT."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from clearcone.quality.commissioning.check import Check, ModelRun
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask, bounding_box
from clearcone.records.pictures import Picture, SliceRow
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean

SOFT_TISSUE_HU = (-200, 200)
_LOST_BELOW_HU = -400
ERROR, LOST_TISSUE = "Error against the CT", f"Soft tissue under {_LOST_BELOW_HU} HU, worst slice"
_GAS_IN_CBCT_BELOW_HU = -600
_DENSE_BONE_FROM_HU = 600
_FEWEST_VOXELS = 500
_BONE_FROM_HU, _SURE_BONE_FROM_HU, _BONE_REACH_MM = 100, 300, 5.0
DENSE_BONE, SUMMED_BONE = "Dense bone's bias", f"Bone above {_BONE_FROM_HU} HU, summed, of the CT's"
_MOST_LOST_PERCENT, _MOST_JUMP_HU = 0.5, 2.0
_LEAST_BONE_PERCENT, _MOST_BONE_PERCENT = 92.0, 108.0


@dataclass(frozen=True)
class Reference:
    """A CT on the CBCT's grid, and where the two may be compared."""

    hu: Hu
    mask: Mask


def is_soft(hu: Hu) -> Mask:
    return (hu > SOFT_TISSUE_HU[0]) & (hu < SOFT_TISSUE_HU[1])


def slice_jumps_hu(stack: Stack, hu: Hu, numbers: list[int]) -> dict[int, float]:
    """How far each slice's soft tissue lies from the mean of its two neighbours."""
    soft = stack.eroded(is_soft(stack.smoothed(hu, 2.0)), 3.0)
    jumps = {}
    for number in numbers:
        if {number - 1, number + 1} <= set(numbers):
            common = soft[number - 1 : number + 2].all(0)
            if common.sum() > _FEWEST_VOXELS:
                before, here, after = (mean(section[common]) for section in hu[number - 1 : number + 2])
                jumps[number] = here - (before + after) / 2
    return jumps


class WholeScan(Check):
    def __init__(self, cbct: Stack, reference: Reference | None, model: Model) -> None:
        self._cbct, self._reference = cbct, reference
        self.result = lru_cache(1)(ModelRun(cbct, model).slices)
        smooth = cbct.smoothed(cbct.hu, 1.5)
        # Bowel gas moves between scans, so the CT alone cannot say where soft tissue is today.
        soft = (
            is_soft(reference.hu) & reference.mask & (smooth > _GAS_IN_CBCT_BELOW_HU) if reference else is_soft(smooth)
        )
        self._soft = cbct.eroded(soft & cbct.eroded(smooth > _GAS_IN_CBCT_BELOW_HU, 2.0), 1.0)
        self._shading_error_hu = None
        if reference and model.translator and model.stages.shading:
            alone = ModelRun(cbct, model.shading_model).slices(Settings())
            self._shading_error_hu = mean(np.abs(alone - reference.hu)[reference.mask])

    def measure(self, settings: Settings) -> list[Measure]:
        result = self.result(settings)
        return [*self._lost_tissue(result), *self._errors(result), *self._summed_bone(result), *self._banding(result)]

    def pictures(self, settings: Settings) -> list[Picture]:
        result, cbct = self.result(settings), self._cbct
        worst = int(self._lost_percent(result).argmax())
        figures: list[Picture] = [
            cbct.picture(f"Slice {worst}, where most soft tissue is lost", cbct.hu[worst], result[worst])
        ]
        if len(cbct.hu) > 2:
            rows, columns = bounding_box(cbct.body.any(0))
            plane = np.s_[::-1, (rows.start + rows.stop) // 2, columns]
            volumes = {"CBCT": cbct.hu, "Result": result} | ({"CT": self._reference.hu} if self._reference else {})
            coronal = {name: hu[plane] for name, hu in volumes.items()}
            change = {"Result - CBCT": coronal["Result"] - coronal["CBCT"]}
            figures.append(SliceRow("Coronal plane", coronal, change, aspect=cbct.slice_mm / cbct.pixel_mm[1]))
        return figures

    def _lost_percent(self, result: Hu) -> Hu:
        counts = self._soft.sum((1, 2))
        lost = (self._soft & (result < _LOST_BELOW_HU)).sum((1, 2))
        return 100 * lost / np.maximum(counts, 1) * (counts > _FEWEST_VOXELS)

    def _lost_tissue(self, result: Hu) -> list[Measure]:
        lost = self._lost_percent(result)
        return [
            Measure(
                LOST_TISSUE, float(lost.max()), "%", at_most=_MOST_LOST_PERCENT, worst_case=f"slice {lost.argmax()}"
            )
        ]

    def _errors(self, result: Hu) -> list[Measure]:
        if not self._reference:
            return []
        ct, mask, cbct = self._reference.hu, self._reference.mask, self._cbct.hu
        error = np.abs(result - ct) * mask
        error_hu, by_slice = mean(error[mask]), error.sum((1, 2)) / np.maximum(mask.sum((1, 2)), _FEWEST_VOXELS)
        worst = (
            f"{by_slice.max():.0f} HU in slice {by_slice.argmax()}; the CBCT has {mean(np.abs(cbct - ct)[mask]):.0f} HU"
        )
        measures = [Measure(ERROR, error_hu, "HU", worst_case=worst)]
        if self._shading_error_hu is not None:
            measures.append(
                Measure("Error, less that of shading alone", error_hu - self._shading_error_hu, "HU", at_most=0)
            )
        if (bone := mask & (ct > _DENSE_BONE_FROM_HU)).any():
            true_hu, before_hu, after_hu = (mean(hu[bone]) for hu in (ct, cbct, result))
            means = f"CT {true_hu:.0f}, CBCT {before_hu:.0f}, result {after_hu:.0f} HU"
            limit_hu = abs(before_hu - true_hu)
            measures.append(Measure(DENSE_BONE, abs(after_hu - true_hu), "HU", at_most=limit_hu, worst_case=means))
        return measures

    def _summed_bone(self, result: Hu) -> list[Measure]:
        """A sum forgives a small misalignment. It is taken near sure bone, which leaves contrast agent mostly out."""
        if not self._reference:
            return []
        ct, mask = self._reference.hu, self._reference.mask
        near_bone = mask & ~self._cbct.eroded(ct <= _SURE_BONE_FROM_HU, _BONE_REACH_MM)
        if (mask & (ct > _SURE_BONE_FROM_HU)).sum() < _FEWEST_VOXELS:
            return []
        true, before, after = (mean((hu[near_bone] - _BONE_FROM_HU).clip(min=0)) for hu in (ct, self._cbct.hu, result))
        return [
            Measure(
                SUMMED_BONE,
                100 * after / true,
                "%",
                at_least=_LEAST_BONE_PERCENT,
                at_most=_MOST_BONE_PERCENT,
                worst_case=f"the CBCT has {100 * before / true:.0f}%",
            )
        ]

    def _banding(self, result: Hu) -> list[Measure]:
        jumps = slice_jumps_hu(self._cbct, result, self._cbct.full_slices().tolist())
        if not jumps:
            return []
        worst = max(jumps, key=lambda number: abs(jumps[number]))
        rms_hu = mean(np.square(list(jumps.values()))) ** 0.5
        where = f"{jumps[worst]:+.0f} HU at slice {worst}"
        return [Measure("Slice-to-slice jumps, rms", rms_hu, "HU", at_most=_MOST_JUMP_HU, worst_case=where)]
