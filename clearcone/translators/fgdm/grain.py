"""The part of the denoiser that runs at each step. It gives a draft the grain of a CT."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.translators.drafter import step_code
from clearcone.translators.fgdm.diffusion import noise_in
from clearcone.translators.texture import CT_NOISE_ATTENUATION, matter, roughness
from clearcone.translators.unet import UNet

_KERNEL_PX = 5
_FIRST_SIGMAS_PX = (0.45, 0.9)
_FIRST_STRENGTH = -1.0  # before the softplus


class GrainRefiner(nn.Module):
    """Filters the noise in the noisy image, and adds as much of it as the draft lacks at each place.

    The grain is linear in that noise and has no mean, so it cannot draw or hide a structure.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.strengths = UNet(4, len(_FIRST_SIGMAS_PX), [width], patch=1, conditions=1)
        self.kernels = nn.Parameter(torch.stack([_gaussian(sigma_px) for sigma_px in _FIRST_SIGMAS_PX])[:, None])

    def for_draft(self, draft: Tensor, source: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
        """The estimate of the CT from a noisy image and its step."""
        left, removed, in_matter = roughness(draft), roughness(source - draft), matter(draft)
        level = F.interpolate(draft, left.shape[-2:], mode="area") - 1
        # What the draft took out tells a noisy scan from a quiet CT, which must stay as it is.
        clues = torch.cat([4 * left, 4 * removed, 4 * roughness(source), level], 1)
        kernels = self.kernels.float() - self.kernels.float().mean((2, 3), keepdim=True)
        kernels = CT_NOISE_ATTENUATION * kernels * kernels.square().sum((2, 3), keepdim=True).rsqrt()

        def refine(noisy: Tensor, step: Tensor) -> Tensor:
            strengths = F.softplus(_FIRST_STRENGTH + 4 * self.strengths(clues, step_code(step)))
            grains = F.conv2d(noise_in(noisy, draft, step), kernels.contiguous(), padding=_KERNEL_PX // 2)
            # The product takes its first factor's memory layout, and this one is the quicker to sum.
            grain = (F.interpolate(strengths, draft.shape[-2:], mode="bilinear") * grains).sum(1, keepdim=True)
            return draft.addcmul(grain, in_matter)

        return refine


def _gaussian(sigma_px: float) -> Tensor:
    profile = torch.exp(-0.5 * ((torch.arange(_KERNEL_PX) - _KERNEL_PX // 2) / sigma_px) ** 2)
    return profile[:, None] * profile / profile.square().sum()
