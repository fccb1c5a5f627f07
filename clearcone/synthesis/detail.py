"""Puts back what is finer than the working grid, where it stands out from the noise."""

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.units import TISSUE_FROM_ATTENUATION

_CELL_PX = 4
_HARMLESS_NOISE_ATTENUATION = 0.012  # a CT has as much
_NOISE_MARGIN = 4.0  # a cell's power must be this many times the noise's before any of it is kept


def real_detail(detail: Tensor, smooth: Tensor) -> Tensor:
    """Wiener-filter `detail`, the difference between slices and `smooth`, their round trip through the grid."""
    power = F.avg_pool2d(detail.square(), _CELL_PX, ceil_mode=True)
    tissue = smooth[..., ::_CELL_PX, ::_CELL_PX] > TISSUE_FROM_ATTENUATION
    noise = power.where(tissue, torch.nan).flatten(1).nanmedian(1).values.nan_to_num().view(-1, 1, 1, 1)
    excess = (noise - _HARMLESS_NOISE_ATTENUATION**2).clamp(min=0)
    kept = (1 - _NOISE_MARGIN * excess / power.clamp(min=1e-12)).clamp(min=0)
    kept = F.interpolate(kept, scale_factor=float(_CELL_PX), mode="bilinear")
    return detail * kept[..., : detail.shape[-2], : detail.shape[-1]]
