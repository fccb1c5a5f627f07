"""The network that draws a CT's anatomy from a scan's signed edges and low pass. Both translators build on it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.filters import blur, soft_limit
from clearcone.translators.translator import cut_off_px
from clearcone.translators.unet import UNet

_GUIDE_BLUR_PX_PER_STEP = 0.75
_TEXTURE_LIMIT_ATTENUATION = 0.04
_OUTPUT_SCALE, _GATE_SCALE = 0.5, 4.0
# Over these ranges, each slider adds a pixel to the scale at which edges are judged, and closes the gate.
_STEADYING_ETAS, _STEADYING_STEPS = (5.0, 20.0), (4.0, 6.0)
_CLOSING_ETAS, _CLOSING_STEPS = (10.0, 25.0), (4.0, 5.0)


def step_code(step: Tensor) -> Tensor:
    return step.flatten(1) / 4 - 1


def eta_code(eta: Tensor) -> Tensor:
    return (eta.flatten(1) / 10).log()


class Drafter(UNet):
    """A `selective` one is shown less as η and T̃ rise. The other sees nearly all at any setting, noise included."""

    def __init__(self, widths: Sequence[int], *, selective: bool = False) -> None:
        super().__init__(4, 2, widths, patch=2, conditions=2)
        self.selective = selective

    def draw(self, source: Tensor, eta: Tensor, start: Tensor) -> Tensor:
        gradients, low_px = self.gradients(source, eta, start), _GUIDE_BLUR_PX_PER_STEP * start
        low = blur(source, low_px.clamp(min=cut_off_px(start)) if self.selective else low_px)
        strength = magnitude(gradients.detach())  # it has no derivative where there is no edge
        guide = torch.cat([strength, low * 2 - 1, gradients], 1)
        change, gate = self(guide, torch.cat([step_code(start), eta_code(eta)], 1)).chunk(2, 1)
        draft, opening = low + _OUTPUT_SCALE * change, torch.sigmoid(_GATE_SCALE * gate)
        if self.selective:
            opening = opening * ((1 - _ramp(eta, _CLOSING_ETAS)) * (1 - _ramp(start, _CLOSING_STEPS)))
        # The network cannot see texture below η. It may let the scan's own through, and so need invent none.
        return draft + opening * soft_limit(source - draft, _TEXTURE_LIMIT_ATTENUATION)

    def gradients(self, source: Tensor, eta: Tensor, start: Tensor) -> Tensor:
        """The signed edges that it is shown."""
        if not self.selective:
            return high_pass(source, eta)
        return high_pass(source, eta, judged=blur(source, _ramp(eta, _STEADYING_ETAS) + _ramp(start, _STEADYING_STEPS)))


def _ramp(setting: Tensor, between: tuple[float, float]) -> Tensor:
    """0 up to the first value, and 1 from the second."""
    return ((setting - between[0]) / (between[1] - between[0])).clamp(0, 1)
