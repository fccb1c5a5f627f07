"""MSDG-StyleNet as published: feature maps as content, and a decoder whose every block takes AdaIN.

The paper gives no layer sizes. Inside, images span -1 to 1, as there.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.stylenet.generator import Content, Modality, StyleTranslator

_LEAK = 0.2
_STYLE_WIDTHS, _HIDDEN_WIDTH = (8, 16, 32), 64


class PaperStyleNet(StyleTranslator):
    """Each of the `widths` halves the image. Without `adain`, the style is concatenated: the paper's ablation."""

    setting_names = ("style",)

    def __init__(
        self,
        *,
        ct_centres: Sequence[str] = (),
        cbct_centres: Sequence[str] = (),
        widths: Sequence[int] = (16, 32),
        blocks: int = 2,
        style_size: int = 8,
        adain: bool = True,
    ) -> None:
        cbct, ct = (
            Modality(FeatureEncoder(widths, blocks), PooledStyleEncoder(style_size), style_size, centres)
            for centres in (cbct_centres, ct_centres)
        )
        ct.content.load_state_dict(cbct.content.state_dict())  # so that both start out in one content space
        super().__init__(cbct, ct, StyledDecoder(widths, blocks, style_size, adain))
        self.side_multiple_px = 2 ** len(widths)


class FeatureEncoder(nn.Module):
    """Its maps are normalised one by one, which strips the statistics that a style sets."""

    def __init__(self, widths: Sequence[int], blocks: int) -> None:
        super().__init__()
        self.down = _halvings(widths)
        self.blocks = nn.ModuleList(_convolution(widths[-1], widths[-1]) for _ in range(blocks))

    def forward(self, images: Tensor) -> Content:
        features = _taken_in(images, self)
        for down in self.down:
            features = F.leaky_relu(down(features), _LEAK)
        for block in self.blocks:
            features = features + F.leaky_relu(block(_normalised(features)), _LEAK)
        return Content(_normalised(features))


class PooledStyleEncoder(nn.Module):
    def __init__(self, style_size: int) -> None:
        super().__init__()
        self.down = _halvings(_STYLE_WIDTHS)
        self.code = nn.Linear(_STYLE_WIDTHS[-1], style_size)

    def forward(self, images: Tensor) -> Tensor:
        features = _taken_in(images, self)
        for down in self.down:
            features = F.leaky_relu(down(features), _LEAK)
        return self.code(features.mean((2, 3))).float()


class StyledBlock(nn.Module):
    """A convolution, whose maps then get the mean and deviation that the style asks for."""

    def __init__(self, inputs: int, outputs: int, adain: bool) -> None:
        super().__init__()
        self.convolution = _convolution(inputs, outputs)
        self.adain = adain
        # Concatenating the style and mixing it in comes to adding a linear function of it to each map.
        self.steering = nn.Linear(_HIDDEN_WIDTH, 2 * outputs if adain else outputs)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        features, steering = self.convolution(features), self.steering(style)[..., None, None]
        if not self.adain:
            return F.leaky_relu(features + steering, _LEAK)
        scale, shift = steering.chunk(2, 1)
        return F.leaky_relu(torch.addcmul(shift, _normalised(features), 1 + scale), _LEAK)


class StyledDecoder(nn.Module):
    """It enlarges by interpolation: a shuffle of channels into pixels would draw a checkerboard."""

    def __init__(self, widths: Sequence[int], blocks: int, style_size: int, adain: bool) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(style_size, _HIDDEN_WIDTH), nn.SiLU())
        self.blocks = nn.ModuleList(StyledBlock(widths[-1], widths[-1], adain) for _ in range(blocks))
        finer = [*reversed(widths), widths[0] // 2]
        self.up = nn.ModuleList(StyledBlock(coarse, fine, adain) for coarse, fine in pairwise(finer))
        self.head = _convolution(finer[-1], 1)

    def forward(self, content: Content, style: Tensor) -> Tensor:
        features, steering = content.code, self.mlp(style.to(self.head.weight.dtype))
        for block in self.blocks:
            features = features + block(features, steering)
        for up in self.up:
            features = F.interpolate(up(features, steering), scale_factor=2.0, mode="bilinear")
        return self.head(features).float() + 1


def _taken_in(images: Tensor, network: nn.Module) -> Tensor:
    return (images - 1).to(next(network.parameters()).dtype, memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _halvings(widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(fine, coarse, 4, 2, 1) for fine, coarse in pairwise((1, *widths)))


def _normalised(features: Tensor) -> Tensor:
    """Instance normalisation, by the kernel that keeps the fast memory layout."""
    return F.group_norm(features, features.shape[1])
