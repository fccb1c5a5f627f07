"""The one backbone. It has no normalisation layers, so HU stay absolute and any slice size works."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

EMBEDDING_WIDTH = 64

Layer = TypeVar("Layer", nn.Conv2d, nn.Linear)


def zeroed(layer: Layer) -> Layer:
    """A layer that starts by adding nothing."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def embedding(conditions: int) -> nn.Sequential:
    """Turns a few numbers, such as the diffusion step, into what a `Block` is steered by."""
    return nn.Sequential(
        nn.Linear(conditions, EMBEDDING_WIDTH), nn.SiLU(), nn.Linear(EMBEDDING_WIDTH, EMBEDDING_WIDTH), nn.SiLU()
    )


class Block(nn.Module):
    """A residual pair of convolutions, scaled and shifted by the embedded conditions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1))
        self.film = zeroed(nn.Linear(EMBEDDING_WIDTH, 2 * width))

    def forward(self, features: Tensor, embedded: Tensor) -> Tensor:
        scale, shift = self.film(embedded)[..., None, None].chunk(2, 1)
        gain, active = 1 + scale, F.silu(features)
        if len(embedded) == 1:  # one condition for all: steering the weights saves a pass over the features
            weight, bias = self.first.parameters()
            hidden = F.conv2d(
                active, weight * gain.view(-1, 1, 1, 1), shift.flatten().addcmul(bias, gain.flatten()), padding=1
            )
        else:
            hidden = torch.addcmul(shift, self.first(active), gain)
        return self.second(F.silu(hidden, inplace=True)).add_(features)


class UNet(nn.Module):
    """Works on groups of `patch` x `patch` pixels. Image sides must divide by `side_multiple_px`."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int], *, patch: int, conditions: int) -> None:
        super().__init__()
        self.patch = patch
        self.side_multiple_px: int = patch * 2 ** (len(widths) - 1)
        self.embed = embedding(conditions)
        self.stem = nn.Conv2d(inputs * patch**2, widths[0], 3, padding=1)
        self.encoder = nn.ModuleList(Block(width) for width in widths)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(Block(width) for width in widths)
        self.head = zeroed(nn.Conv2d(widths[0], outputs * patch**2, 3, padding=1))

    def forward(self, images: Tensor, conditions: Tensor) -> Tensor:
        dtype = self.stem.weight.dtype
        embedded = self.embed(conditions.to(dtype))
        features = self.stem(F.pixel_unshuffle(images, self.patch).to(dtype, memory_format=torch.channels_last))
        skips = []
        for level, down in enumerate(self.down):
            skips.append(self.encoder[level](features, embedded))
            features = down(skips[-1])
        features = self.decoder[-1](self.encoder[-1](features, embedded), embedded)
        for level in reversed(range(len(skips))):
            features = F.interpolate(self.up[level](features), scale_factor=2.0).add_(skips[level])
            features = self.decoder[level](features, embedded)
        return F.pixel_shuffle(self.head(features).contiguous(), self.patch).float()
