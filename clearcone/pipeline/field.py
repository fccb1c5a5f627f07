"""Makes the shading field, which is predicted slice by slice, consistent across slices."""

import torch
from torch import Tensor

from clearcone.translators.filters import blur_along_rows

_MEDIAN_REACH_MM = 6.0
_SMOOTHING_SIGMA_MM = 5.0
_FARTHEST_NEIGHBOUR_MM = 10.0
_PIVOT_DENSITY = 0.9


def consistent_across_slices(knots: Tensor, slice_mm: float) -> Tensor:
    """A median drops stray slices, and only then a Gaussian evens out the rest, so that none is smeared."""
    if slice_mm > _FARTHEST_NEIGHBOUR_MM or len(knots) < 3:
        return knots
    # Gain and offset trade off against each other. What they do to tissue is steadier than the offset itself.
    gain, offset = knots.unbind(1)
    gain, tissue = (_smooth(_median(part, slice_mm), slice_mm) for part in (gain, offset + _PIVOT_DENSITY * gain))
    return torch.stack([gain, tissue - _PIVOT_DENSITY * gain], 1)


def _median(values: Tensor, slice_mm: float) -> Tensor:
    """At the ends the window stays whole and moves inward, so a stray end slice is outvoted too."""
    count = len(values)
    reach = min(max(1, round(_MEDIAN_REACH_MM / slice_mm)), (count - 1) // 2)
    medians = torch.stack([window.median(-1).values for window in values.unfold(0, 2 * reach + 1, 1)])
    return medians[(torch.arange(count, device=values.device) - reach).clamp(0, len(medians) - 1)]


def _smooth(values: Tensor, slice_mm: float) -> Tensor:
    return blur_along_rows(values.movedim(0, -1)[None], _SMOOTHING_SIGMA_MM / slice_mm)[0].movedim(-1, 0)
