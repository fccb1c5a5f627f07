"""The encoders and the decoder of `StyleNet`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.settings import DEFAULTS
from clearcone.translators.drafter import Drafter
from clearcone.translators.filters import blur, soft_limit
from clearcone.translators.stylenet.generator import Content
from clearcone.translators.texture import CT_NOISE_ATTENUATION, FLATNESS_PX, flat_tissue, matter
from clearcone.translators.unet import zeroed

_GRAIN_PX, _GRAIN_ATTENUATION = 1.5, 0.015  # detail that is both this fine and this faint counts as texture
_NORMALISING_FLOOR = 0.02  # of variance: what has no texture is not blown up into having some
_HIDDEN_WIDTH = 64


class AnatomyEncoder(nn.Module):
    """The code is the anatomy. The decoder normalises the texture, so only its pattern counts, and not its strength."""

    def __init__(self, drafter: Drafter) -> None:
        super().__init__()
        self.drafter = drafter

    def draft(self, images: Tensor) -> Tensor:
        one = images.new_ones(1, 1, 1, 1)
        return self.drafter.draw(images, one * DEFAULTS.eta, one * DEFAULTS.steps)

    def forward(self, images: Tensor) -> Content:
        draft = self.draft(images)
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
        grain = (images - blur(images, FLATNESS_PX)) / CT_NOISE_ATTENUATION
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
        anatomy, texture = content
        assert texture is not None
        dtype, in_matter = self.stem.weight.dtype, matter(anatomy)
        first, second = self.mlp(style.to(dtype))[..., None, None].chunk(2, 1)
        features = self._stylise(0, self.stem((texture / CT_NOISE_ATTENUATION).to(dtype)), first, in_matter)
        features = features + F.silu(self._stylise(1, self.inner(features), second, in_matter))
        return anatomy + CT_NOISE_ATTENUATION * in_matter * self.head(features).float()

    def _stylise(self, layer: int, features: Tensor, style: Tensor, in_matter: Tensor) -> Tensor:
        if not self.adain:
            return self.joins[layer](torch.cat([features, style.expand(len(features), -1, *features.shape[2:])], 1))
        # Statistics are taken in the body, so that the amount of air changes nothing. Every 3rd pixel is enough.
        sample, weights = features[..., ::3, ::3].float(), in_matter[..., ::3, ::3] + 1e-6
        weights = weights / weights.sum((2, 3), keepdim=True)
        mean = (sample * weights).sum((2, 3), keepdim=True)
        variance = ((sample - mean).square() * weights).sum((2, 3), keepdim=True)
        log_scale, shift = style.float().chunk(2, 1)
        scale = log_scale.exp() * (variance + _NORMALISING_FLOOR).rsqrt()
        return torch.addcmul((shift - mean * scale).to(features.dtype), features, scale.to(features.dtype))
