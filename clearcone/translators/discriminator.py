"""The critic that both translators are trained against."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.filters import blur
from clearcone.translators.unet import Block, embedding

_TEXTURE_GAIN, _TEXTURE_PX = 50, 1.5  # CT noise is a hundredth of the image's range, and would go unnoticed


class PatchDiscriminator(nn.Module):
    """A logit for each patch: is channel 0 real, given the other channels and one number, such as the step?"""

    def __init__(self, channels: int, widths: Sequence[int] = (24, 48, 64)) -> None:
        super().__init__()
        self.embed = embedding(1)
        self.stem = nn.Conv2d(channels + 1, widths[0], 4, stride=2, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.blocks = nn.ModuleList(Block(width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, images: Tensor, condition: Tensor | None = None) -> Tensor:
        embedded = self.embed(images.new_zeros(1, 1) if condition is None else condition)
        texture = torch.tanh(_TEXTURE_GAIN * (images[:, :1] - blur(images[:, :1], _TEXTURE_PX)))
        features = self.stem(torch.cat([images, texture], 1).contiguous(memory_format=torch.channels_last))
        for down, block in zip(self.down, self.blocks, strict=True):
            features = block(down(F.silu(features)), embedded)
        return self.head(F.silu(features)).float()
