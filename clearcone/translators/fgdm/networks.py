"""FGDM's denoisers."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from clearcone.settings import Settings
from clearcone.translators.drafter import Drafter, eta_code, step_code
from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.fgdm.grain import GrainRefiner
from clearcone.translators.fgdm.sampler import FGDM, Denoise
from clearcone.translators.unet import UNet

_OUTPUT_SCALE, _REFINEMENT_SCALE = 0.5, 0.05


class SelectiveFGDM(FGDM):
    """Guided by signed gradients and a noise-free low pass, which hold only what the sliders select.

    That guidance is the same at every step, so the large network reads it once and drafts the anatomy.
    The steps add the grain.
    """

    def __init__(self, widths: Sequence[int] = (48, 80, 112, 144), refiner_width: int = 16) -> None:
        super().__init__()
        self.drafter = Drafter(widths, selective=True)
        self.refiner = GrainRefiner(refiner_width)
        self.side_multiple_px = self.drafter.side_multiple_px

    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        return self.refiner.for_draft(self.drafter.draw(source, eta, start), source)

    def edges(self, source: Tensor, settings: Settings) -> Tensor:
        one = source.new_ones(1, 1, 1, 1)
        return magnitude(self.drafter.gradients(source, one * settings.eta, one * settings.steps))

    def start_from(self, other: nn.Module) -> None:
        if isinstance(other, SignedFGDM):
            self.drafter.load_state_dict(other.drafter.state_dict())
        else:
            super().start_from(other)


class SignedFGDM(FGDM):
    """In bundles trained with version 0.2: a draft that sees nearly all, and a small change at each step."""

    def __init__(self, widths: Sequence[int] = (48, 80, 112, 144), refiner_width: int = 16) -> None:
        super().__init__()
        self.drafter = Drafter(widths)
        self.refiner = UNet(2, 1, [refiner_width], patch=4, conditions=1)
        self.side_multiple_px = self.drafter.side_multiple_px

    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        draft = self.drafter.draw(source, eta, start)

        def denoise(noisy: Tensor, step: Tensor) -> Tensor:
            return draft.add(self.refiner(torch.cat([noisy, draft], 1), step_code(step)), alpha=_REFINEMENT_SCALE)

        return denoise


class PaperFGDM(FGDM):
    """As published: it sees the noisy image and the Sobel magnitude. The switches are the paper's ablations."""

    def __init__(
        self, widths: Sequence[int] = (48, 80, 112, 144), low_frequency: bool = True, high_frequency: bool = True
    ) -> None:
        super().__init__()
        self.low_frequency, self.high_frequency = low_frequency, high_frequency
        self.net = UNet(2, 1, widths, patch=2, conditions=2)
        self.side_multiple_px = self.net.side_multiple_px

    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        edges = magnitude(high_pass(source, eta)) * self.high_frequency

        def denoise(noisy: Tensor, step: Tensor) -> Tensor:
            conditions = torch.cat([step_code(step), eta_code(eta)], 1)
            return _OUTPUT_SCALE * (1 + self.net(torch.cat([noisy * self.low_frequency, edges], 1), conditions))

        return denoise
