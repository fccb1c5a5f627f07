"""Shading correction: a smooth gain and offset that make a CBCT's low frequencies those of a CT."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.filters import blur, enclosed
from clearcone.translators.unet import UNet

KNOT_PX = 4
GAIN_BOUNDS = (0.9, 2.5)
_AIR_ATTENUATION = 0.02
_LOG_GAIN_SCALE, _OFFSET_SCALE = 0.5, 0.25
_RIM_KNOTS, _LOCAL_MEAN_KNOTS = 2.0, 1.5
_RIM_SHARE, _INTERIOR_SHARE = 0.7, 0.95  # of a knot's surroundings that lies in the field of view


class ShadingNet(nn.Module):
    """Predicts the field at one knot per 4 pixels, from values at every 8th, so it cannot draw fine structure."""

    def __init__(self, widths: Sequence[int] = (48, 64, 96, 112, 128)) -> None:
        super().__init__()
        self.net = UNet(8, 2, widths, patch=1, conditions=1)

    def forward(self, cbct: Tensor) -> Tensor:
        """The knots: gain in channel 0, offset in channel 1."""
        half = F.avg_pool2d(cbct, 2)
        seen = F.pixel_unshuffle(torch.cat([half * 2 - 1, (half > _AIR_ATTENUATION).float()], 1), 2)
        coarse = F.avg_pool2d(self.net(seen, cbct.new_zeros(1, 1)), 2)
        log_gain, offset = F.interpolate(coarse, scale_factor=2.0, mode="bilinear").chunk(2, 1)
        return bound_gain(
            F.avg_pool2d(half, KNOT_PX // 2), torch.exp(_LOG_GAIN_SCALE * log_gain), _OFFSET_SCALE * offset
        )


def bound_gain(cbct: Tensor, gain: Tensor, offset: Tensor) -> Tensor:
    """Hold the gain within its bounds, and move the offset so that the local mean stays as predicted.

    Left free, a network lowers the gain and paints organs with the offset, which erases what is in them.
    Only the field's rim, where the scan itself is unsound, may be flattened so.
    """
    field = enclosed(cbct > _AIR_ATTENUATION).float()
    interior = ((blur(field, _RIM_KNOTS) - _RIM_SHARE) / (_INTERIOR_SHARE - _RIM_SHARE)).clamp(0, 1)
    bounded = gain.maximum(GAIN_BOUNDS[0] * interior).clamp(max=GAIN_BOUNDS[1])
    local_mean = blur(cbct * field, _LOCAL_MEAN_KNOTS) / (blur(field, _LOCAL_MEAN_KNOTS) + 1e-3)
    return torch.cat([bounded, offset + (gain - bounded) * local_mean], 1)


def correct(cbct: Tensor, knots: Tensor) -> tuple[Tensor, Tensor]:
    """The corrected image, and the gain at each pixel."""
    gain, offset = F.interpolate(knots, cbct.shape[-2:], mode="bilinear").chunk(2, 1)
    return torch.addcmul(offset, cbct, gain), gain
