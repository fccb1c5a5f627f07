"""The shading field of a whole scan. It is predicted slice by slice, and made consistent across slices."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.settings import Settings
from clearcone.synthesis.working_scan import Slices
from clearcone.translators.filters import blur_along_rows
from clearcone.translators.shading import correct

_MEDIAN_REACH_MM = 6.0
_SMOOTHING_SIGMA_MM = 5.0
_FARTHEST_NEIGHBOUR_MM = 10.0
_PIVOT_ATTENUATION = 0.9
_TISSUE_ATTENUATION = 0.4
_AT_ONCE = 128  # windows, each of which the median copies


@dataclass(frozen=True)
class ShadingField:
    """The stage that corrects the shading."""

    knots: Tensor  # by the slices' ranks

    def __call__(self, slices: Slices, settings: Settings) -> Slices:
        # Indexing by a list would make a GPU wait for the processor.
        values, gain = correct(slices.values, torch.stack([self.knots[rank] for rank in slices.ranks]))
        return replace(slices, values=values, gain=gain)


def near_tissue(coarse_cbct: Tensor) -> Tensor:
    """The knots whose values reach tissue, from the scan at the knots' own resolution."""
    return F.max_pool2d(coarse_cbct, 3, stride=1, padding=1)[:, 0] > _TISSUE_ATTENUATION


def consistent_across_slices(knots: Tensor, in_tissue: Tensor, slice_mm: float) -> Tensor:
    """A median drops stray slices, and only then a Gaussian evens out the rest, so that none is smeared.

    Tissue and air are evened out apart. A field for air would thin a chin, a limb or a bolus where it ends.
    """
    if slice_mm > _FARTHEST_NEIGHBOUR_MM or len(knots) < 3:
        return knots

    def even_out(values: Tensor) -> Tensor:
        among_tissue, among_air = (
            _smooth(_median(values.where(voters, torch.nan), slice_mm), voters, slice_mm)
            for voters in (in_tissue, ~in_tissue)
        )
        return among_tissue.where(in_tissue, among_air)

    # Gain and offset trade off against each other. What they do to tissue is steadier than the offset itself.
    gain, level = even_out(knots[:, 0]), even_out(knots[:, 1] + _PIVOT_ATTENUATION * knots[:, 0])
    return torch.stack([gain, level - _PIVOT_ATTENUATION * gain], 1)


def _median(values: Tensor, slice_mm: float) -> Tensor:
    """At the ends the window stays whole and moves inward, so a stray end slice is outvoted too."""
    count = len(values)
    reach = min(max(1, round(_MEDIAN_REACH_MM / slice_mm)), (count - 1) // 2)
    medians = torch.cat(
        [windows.nanmedian(-1).values for windows in values.unfold(0, 2 * reach + 1, 1).split(_AT_ONCE)]
    )
    return medians[(torch.arange(count, device=values.device) - reach).clamp(0, len(medians) - 1)]


def _smooth(values: Tensor, voters: Tensor, slice_mm: float) -> Tensor:
    parts = torch.stack([values.where(voters, 0), voters.float()]).movedim(1, -1)
    total, weight = blur_along_rows(parts, _SMOOTHING_SIGMA_MM / slice_mm).movedim(-1, 1)
    return total / weight
