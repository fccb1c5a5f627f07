"""The critics that the translators are trained against. Each gives a logit for each patch: is channel 0 real?"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from clearcone.translators.filters import blur
from clearcone.translators.unet import Block, embedding

_TEXTURE_GAIN, _TEXTURE_PX = 50, 1.5  # CT noise is a hundredth of the image's range, and would go unnoticed
_WINDOW_GAIN = 4  # about -250 to 250 HU
_LEAK = 0.2


class RectifiedCritic(nn.Module):
    """Judges channel 0, given the other channels and one number, such as the step.

    It is handed the texture's magnitude too. Noise has no sign to go by, and learning to rectify it is slow.
    """

    def __init__(self, channels: int, widths: Sequence[int] = (16, 32, 48)) -> None:
        super().__init__()
        halvings = [nn.Conv2d(fine, coarse, 4, 2, 1) for fine, coarse in pairwise((channels + 3, *widths))]
        for layer in halvings:
            nn.init.kaiming_normal_(layer.weight, _LEAK)
        self.down = nn.ModuleList(halvings)
        self.head = nn.Conv2d(widths[-1], 1, 3, padding=1)

    def forward(self, images: Tensor, condition: Tensor | None = None) -> Tensor:
        texture = _texture(images)
        number = torch.zeros_like(texture) if condition is None else condition[..., None, None].expand_as(texture)
        features = torch.cat([images, texture, texture.abs(), number], 1).contiguous(memory_format=torch.channels_last)
        for down in self.down:
            features = F.leaky_relu(down(features), _LEAK)
        return self.head(features).float()


class LevelCritic(nn.Module):
    """Judges HU: it is shown soft tissue's window, and no amplified texture, by which it would win and teach nothing.

    Spectral normalisation bounds its pull, so that it cannot tear the anatomy from the cycle loss.
    """

    def __init__(self, channels: int, widths: Sequence[int] = (16, 24, 32, 48)) -> None:
        super().__init__()
        halvings = (nn.Conv2d(fine, coarse, 4, 2, 1) for fine, coarse in pairwise((channels + 1, *widths)))
        self.down = nn.ModuleList(spectral_norm(layer) for layer in halvings)
        self.head = spectral_norm(nn.Conv2d(widths[-1], 1, 3, padding=1))

    def forward(self, images: Tensor) -> Tensor:
        window = torch.tanh(_WINDOW_GAIN * (images[:, :1] - 1))
        features = torch.cat([images - 1, window], 1).contiguous(memory_format=torch.channels_last)
        with torch.autocast(images.device.type, enabled=False):  # the norms are estimated in full precision
            for down in self.down:
                features = F.leaky_relu(down(features), _LEAK)
            return self.head(features).float()


class PatchDiscriminator(nn.Module):
    """The critic in checkpoints of version 0.2. It stays near chance in a short run."""

    def __init__(self, channels: int, widths: Sequence[int] = (24, 48, 64)) -> None:
        super().__init__()
        self.embed = embedding(1)
        self.stem = nn.Conv2d(channels + 1, widths[0], 4, stride=2, padding=1)
        self.down = nn.ModuleList(nn.Conv2d(fine, coarse, 2, stride=2) for fine, coarse in pairwise(widths))
        self.blocks = nn.ModuleList(Block(width) for width in widths[1:])
        self.head = nn.Conv2d(widths[-1], 1, 1)

    def forward(self, images: Tensor, condition: Tensor | None = None) -> Tensor:
        embedded = self.embed(images.new_zeros(1, 1) if condition is None else condition)
        features = self.stem(torch.cat([images, _texture(images)], 1).contiguous(memory_format=torch.channels_last))
        for down, block in zip(self.down, self.blocks, strict=True):
            features = block(down(F.silu(features)), embedded)
        return self.head(F.silu(features)).float()


def _texture(images: Tensor) -> Tensor:
    return torch.tanh(_TEXTURE_GAIN * (images[:, :1] - blur(images[:, :1], _TEXTURE_PX)))
