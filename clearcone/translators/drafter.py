"""The network that draws a CT's anatomy from a scan's signed edges and low pass. Both translators build on it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.filters import blur, soft_limit
from clearcone.translators.unet import UNet

_GUIDE_BLUR_PX_PER_STEP = 0.75
_TEXTURE_LIMIT_ATTENUATION = 0.04
_OUTPUT_SCALE, _GATE_SCALE = 0.5, 4.0


def step_code(step: Tensor) -> Tensor:
    return step.flatten(1) / 4 - 1


def eta_code(eta: Tensor) -> Tensor:
    return (eta.flatten(1) / 10).log()


class Drafter(UNet):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__(4, 2, widths, patch=2, conditions=2)

    def draw(self, source: Tensor, eta: Tensor, start: Tensor) -> Tensor:
        gradients = high_pass(source, eta)
        low = blur(source, _GUIDE_BLUR_PX_PER_STEP * start)
        strength = magnitude(gradients.detach())  # it has no derivative where there is no edge
        guide = torch.cat([strength, low * 2 - 1, gradients], 1)
        change, gate = self(guide, torch.cat([step_code(start), eta_code(eta)], 1)).chunk(2, 1)
        draft = low + _OUTPUT_SCALE * change
        # The network cannot see texture below η. It may let the scan's own through, and so need invent none.
        return draft + torch.sigmoid(_GATE_SCALE * gate) * soft_limit(source - draft, _TEXTURE_LIMIT_ATTENUATION)
