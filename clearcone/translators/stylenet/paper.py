"""MSDG-StyleNet as published: feature maps as content, and a decoder whose every block takes AdaIN.

The paper gives no layer sizes. Inside, images span -1 to 1, as there.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.stylenet.generator import Content, Modality, StyleTranslator
from clearcone.translators.unet import zeroed

_LEAK = 0.2
_PHASES = 4  # the pixels at each place in the content's maps
_STYLE_WIDTHS, _HIDDEN_WIDTH = (8, 16, 32), 64
_BLOCK_SCALE = 0.1  # normalised maps are far stronger than the content, and would drown it at the start


class PaperStyleNet(StyleTranslator):
    """Each of the `widths` halves the image. Without `adain`, the style is concatenated: the paper's ablation."""

    setting_names = ("style",)

    def __init__(
        self,
        *,
        ct_centres: Sequence[str] = (),
        cbct_centres: Sequence[str] = (),
        widths: Sequence[int] = (8, 16, 32, 48, 64),
        blocks: int = 2,
        style_size: int = 8,
        adain: bool = True,
    ) -> None:
        cbct, ct = (
            Modality(FeatureEncoder(widths), PooledStyleEncoder(style_size), style_size, centres)
            for centres in (cbct_centres, ct_centres)
        )
        ct.content.load_state_dict(cbct.content.state_dict())  # so that both start out in one content space
        super().__init__(cbct, ct, StyledDecoder(widths[0], blocks, style_size, adain))
        self.side_multiple_px = 2 ** len(widths)


class FeatureEncoder(nn.Module):
    """Gives maps at half the image's side. Coarser levels scale and shift them, as shading is wide and a factor.

    The maps are not normalised: their level would then depend on how much air is in the slice, and so would HU.
    """

    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.down = _halvings(widths)
        # The first maps start as the pixels themselves: from random weights, the result stays blurred for long.
        first = self.down.get_submodule("0")
        first.get_parameter("weight").data[:_PHASES] = F.pad(torch.eye(_PHASES).view(_PHASES, 1, 2, 2), (1, 1, 1, 1))
        first.get_parameter("bias").data[:_PHASES] = 0
        self.lateral = nn.ModuleList(_convolution(width, width) for width in widths[1:])
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths[1:]))
        self.steering = zeroed(nn.Conv2d(widths[1], 2 * widths[0], 1))

    def forward(self, images: Tensor) -> Content:
        first, *others = self.down
        levels = [first(_taken_in(images, self))]
        for down in others:
            levels.append(down(F.leaky_relu(levels[-1], _LEAK)))
        context = _residual(self.lateral[-1], levels[-1])
        for level in reversed(range(len(self.up))):
            context = _residual(self.lateral[level], levels[level + 1] + _doubled(self.up[level](context)))
        scale, shift = _doubled(self.steering(context)).chunk(2, 1)
        return Content(torch.addcmul(shift, levels[0], 1 + scale))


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
        normalised = F.group_norm(features, features.shape[1])  # the kernel that keeps the fast memory layout
        return F.leaky_relu(torch.addcmul(shift, normalised, 1 + scale), _LEAK)


class StyledDecoder(nn.Module):
    """Residual blocks, and a head that draws 2 x 2 pixels from each place in the maps."""

    def __init__(self, width: int, blocks: int, style_size: int, adain: bool) -> None:
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(style_size, _HIDDEN_WIDTH), nn.SiLU())
        self.blocks = nn.ModuleList(StyledBlock(width, width, adain) for _ in range(blocks))
        self.head = zeroed(_convolution(width, _PHASES))
        self.head.weight.data[:, :_PHASES, 1, 1] = torch.eye(_PHASES)  # undoes the encoder's first maps

    def forward(self, content: Content, style: Tensor) -> Tensor:
        features, steering = content.code, self.mlp(style.to(self.head.weight.dtype))
        for block in self.blocks:
            features = features.add(block(features, steering), alpha=_BLOCK_SCALE)
        return _without_checkerboard(F.pixel_shuffle(self.head(features).float().contiguous(), 2)) + 1


def _taken_in(images: Tensor, network: nn.Module) -> Tensor:
    return (images - 1).to(next(network.parameters()).dtype, memory_format=torch.channels_last)


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _halvings(widths: Sequence[int]) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(fine, coarse, 4, 2, 1) for fine, coarse in pairwise((1, *widths)))


def _residual(convolution: nn.Module, features: Tensor) -> Tensor:
    return features + F.leaky_relu(convolution(F.leaky_relu(features, _LEAK)), _LEAK)


def _doubled(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2.0, mode="bilinear")


def _without_checkerboard(images: Tensor) -> Tensor:
    """Removes all that alternates from pixel to pixel, and keeps 88% of what has a period of four."""
    for _ in range(2):
        images = (images + F.pad(images, (3, 3, 0, 0), mode="reflect").diff(n=6) / 2**6).mT
    return images.contiguous()
