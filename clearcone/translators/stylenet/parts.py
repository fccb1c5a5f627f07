"""The encoders and the decoder."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.settings import DEFAULTS
from clearcone.translators.drafter import Drafter
from clearcone.translators.fgdm.edges import magnitude, sobel
from clearcone.translators.filters import blur, soft_limit
from clearcone.translators.unet import zeroed

_GRAIN_PX, _GRAIN_ATTENUATION = 1.5, 0.015  # detail that is both this fine and this faint counts as texture
_CT_NOISE_ATTENUATION = 0.01  # the unit in which texture enters and leaves the networks
_NORMALISING_FLOOR = 0.02  # of variance: what has no texture is not blown up into having some
_MATTER_ATTENUATION = (0.05, 0.6)
_SOFT_TISSUE_SPREAD, _FLAT_SOBEL_ATTENUATION, _FLATNESS_PX = 0.2, 0.04, 3.0
_HIDDEN_WIDTH = 64


class Content(NamedTuple):
    """The content code. The decoder normalises `texture`, so only its pattern counts, and not its strength."""

    anatomy: Tensor
    texture: Tensor


def flat_tissue(images: Tensor) -> Tensor:
    """Weights that sum to 1 in each image, and lie where noise is all there is to see."""
    smooth = blur(images.detach(), _FLATNESS_PX)
    flatness = torch.exp(-(magnitude(sobel(smooth)) / _FLAT_SOBEL_ATTENUATION).square().clamp(max=20))
    weights = flatness * ((smooth - 1).abs() < _SOFT_TISSUE_SPREAD) + 1e-9
    return weights / weights.sum((2, 3), keepdim=True)


class ContentEncoder(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.drafter = Drafter(widths)

    def forward(self, images: Tensor) -> Content:
        one = images.new_ones(1, 1, 1, 1)
        draft = self.drafter.draw(images, one * DEFAULTS.eta, one * DEFAULTS.steps)
        anatomy = draft - soft_limit(draft - blur(draft, _GRAIN_PX), _GRAIN_ATTENUATION)
        return Content(anatomy, images - anatomy)


class StyleEncoder(nn.Module):
    """How strongly learned filters respond in flat tissue. It is blind to attenuation, so a style cannot carry any."""

    def __init__(self, style_size: int, filters: int = 12) -> None:
        super().__init__()
        self.filters = nn.Conv2d(1, filters, 5, padding=2, bias=False)
        self.code = nn.Sequential(nn.Linear(filters, _HIDDEN_WIDTH), nn.SiLU(), nn.Linear(_HIDDEN_WIDTH, style_size))

    def forward(self, images: Tensor) -> Tensor:
        dtype = self.filters.weight.dtype
        grain = (images - blur(images, _FLATNESS_PX)) / _CT_NOISE_ATTENUATION
        strength = (self.filters(grain.to(dtype)).abs() * flat_tissue(images)).sum((2, 3))
        return self.code((strength + 0.01).log().to(dtype)).float()


class Decoder(nn.Module):
    """Adds styled texture to the anatomy. Without `adain`, the style is concatenated instead: the paper's ablation.

    AdaIN discards absolute intensity, so the anatomy goes around it.
    """

    def __init__(self, style_size: int, width: int, adain: bool) -> None:
        super().__init__()
        self.adain = adain
        self.mlp = nn.Sequential(
            nn.Linear(style_size, _HIDDEN_WIDTH), nn.SiLU(), zeroed(nn.Linear(_HIDDEN_WIDTH, 4 * width))
        )
        self.stem = nn.Conv2d(1, width, 5, padding=2, bias=False)
        self.inner = nn.Conv2d(width, width, 3, padding=1)
        self.joins = nn.ModuleList(nn.Conv2d(3 * width, width, 1) for _ in range(0 if adain else 2))
        self.head = nn.Conv2d(width, 1, 3, padding=1, bias=False)

    def forward(self, content: Content, style: Tensor) -> Tensor:
        dtype = self.stem.weight.dtype
        low, high = _MATTER_ATTENUATION
        matter = ((content.anatomy.detach() - low) / (high - low)).clamp(0, 1)
        first, second = self.mlp(style.to(dtype))[..., None, None].chunk(2, 1)
        features = self._stylise(0, self.stem((content.texture / _CT_NOISE_ATTENUATION).to(dtype)), first, matter)
        features = features + F.silu(self._stylise(1, self.inner(features), second, matter))
        return content.anatomy + _CT_NOISE_ATTENUATION * matter * self.head(features).float()

    def _stylise(self, layer: int, features: Tensor, style: Tensor, matter: Tensor) -> Tensor:
        if not self.adain:
            return self.joins[layer](torch.cat([features, style.expand(len(features), -1, *features.shape[2:])], 1))
        # Statistics are taken in the body, so that the amount of air changes nothing. Every 3rd pixel is enough.
        sample, weights = features[..., ::3, ::3].float(), matter[..., ::3, ::3] + 1e-6
        weights = weights / weights.sum((2, 3), keepdim=True)
        mean = (sample * weights).sum((2, 3), keepdim=True)
        variance = ((sample - mean).square() * weights).sum((2, 3), keepdim=True)
        log_scale, shift = style.float().chunk(2, 1)
        scale = log_scale.exp() * (variance + _NORMALISING_FLOOR).rsqrt()
        return torch.addcmul((shift - mean * scale).to(features.dtype), features, scale.to(features.dtype))
