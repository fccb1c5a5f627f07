"""FGDM's two denoisers, and the discriminator that trains them."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.fgdm.sampler import FGDM, Denoise
from clearcone.translators.filters import blur
from clearcone.translators.unet import Block, UNet, embedding

_GUIDE_BLUR_PX_PER_STEP = 0.75
_TEXTURE_LIMIT_DENSITY = 0.04
_OUTPUT_SCALE, _GATE_SCALE, _REFINEMENT_SCALE = 0.5, 4.0, 0.05


def _step_code(step: Tensor) -> Tensor:
    return step.flatten(1) / 4 - 1


def _eta_code(eta: Tensor) -> Tensor:
    return (eta.flatten(1) / 10).log()


class SignedFGDM(FGDM):
    """Guided by signed gradients and a noise-free low pass.

    That guidance is the same at every step, so the large network reads it once and draws a draft.
    Only a small one runs at each step.
    """

    def __init__(self, widths: Sequence[int] = (48, 80, 112, 144), refiner_width: int = 16) -> None:
        super().__init__()
        self.drafter = UNet(4, 2, widths, patch=2, conditions=2)
        self.refiner = UNet(2, 1, [refiner_width], patch=4, conditions=1)
        self.side_multiple_px = self.drafter.side_multiple_px

    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        gradients = high_pass(source, eta)
        low = blur(source, _GUIDE_BLUR_PX_PER_STEP * start)
        guide = torch.cat([magnitude(gradients), low * 2 - 1, gradients], 1)
        change, gate = self.drafter(guide, torch.cat([_step_code(start), _eta_code(eta)], 1)).chunk(2, 1)
        draft = low + _OUTPUT_SCALE * change
        # The network cannot see texture below η. It may let the scan's own through, and so need invent none.
        texture = _TEXTURE_LIMIT_DENSITY * torch.tanh((source - draft) / _TEXTURE_LIMIT_DENSITY)
        draft = draft + torch.sigmoid(_GATE_SCALE * gate) * texture

        def denoise(noisy: Tensor, step: Tensor) -> Tensor:
            return draft.add(self.refiner(torch.cat([noisy, draft], 1), _step_code(step)), alpha=_REFINEMENT_SCALE)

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
            conditions = torch.cat([_step_code(step), _eta_code(eta)], 1)
            return _OUTPUT_SCALE * (1 + self.net(torch.cat([noisy * self.low_frequency, edges], 1), conditions))

        return denoise


class StepDiscriminator(nn.Module):
    """Eq. 27: the logit, for each patch, that s(t-1) is a true predecessor of s(t)."""

    _TEXTURE_GAIN = 50  # CT noise is a hundredth of the image's range, and would go unnoticed

    def __init__(self, widths: Sequence[int] = (24, 48, 64)) -> None:
        super().__init__()
        self.embed = embedding(1)
        self.stem = nn.Conv2d(3, widths[0], 4, stride=2, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.blocks = nn.ModuleList(Block(width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, previous: Tensor, noisy: Tensor, step: Tensor) -> Tensor:
        embedded = self.embed(_step_code(step))
        texture = torch.tanh(self._TEXTURE_GAIN * (previous - blur(previous, 1.5)))
        features = self.stem(torch.cat([previous, noisy, texture], 1).contiguous(memory_format=torch.channels_last))
        for down, block in zip(self.down, self.blocks, strict=True):
            features = block(down(F.silu(features)), embedded)
        logits: Tensor = self.head(F.silu(features))
        return logits.float()
