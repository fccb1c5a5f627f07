"""Algorithm 1, for any denoiser."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from clearcone.settings import Settings
from clearcone.translators.fgdm.diffusion import LAST_STEP, low_pass, step_back
from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.translator import Translator

Denoise = Callable[[Tensor, Tensor], Tensor]
"""Estimates the clean CT from a noisy image and its step."""

_STREAM_STARTS, _STREAM_STRIDE = 2**21, 1_296_111  # the golden section keeps slices' starts far apart


class FGDM(Translator):
    """Numbers such as η and the step are tensors of shape (batch, 1, 1, 1), or (1, 1, 1, 1) for all."""

    setting_names = ("eta", "steps", "seed")

    @abstractmethod
    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        """The denoiser of eq. 30, conditioned on the source's high pass."""

    def estimate(self, source: Tensor, conditions: Sequence[Tensor]) -> Tensor:
        """Run one step for each channel of the noise, from step T̃ down."""
        eta, start, noise = conditions
        denoise = self.guided_by(source, eta, start)
        first_noise, *later_noises = noise.split(1, dim=1)
        step, noisy = start, low_pass(source, start, first_noise)
        estimate = denoise(noisy, step)
        for later_noise in later_noises:
            step, noisy = step - 1, step_back(noisy, estimate, step, later_noise)
            estimate = denoise(noisy, step)
        return estimate

    def conditions(
        self, source: Tensor, settings: Settings, slice_numbers: Sequence[int], *, first_estimate: bool
    ) -> tuple[Tensor, ...]:
        shape = (1 if first_estimate else settings.steps, *source.shape[-2:])
        stream = _noise_stream(settings.seed, LAST_STEP * math.prod(shape[1:]), source.device)
        starts = (number * _STREAM_STRIDE % _STREAM_STARTS for number in slice_numbers)
        noise = torch.stack([stream[start : start + math.prod(shape)].view(shape) for start in starts])
        one = source.new_ones(1, 1, 1, 1)
        return one * float(settings.eta), one * settings.steps, noise

    def edges(self, source: Tensor, settings: Settings) -> Tensor:
        return magnitude(high_pass(source, float(settings.eta)))


@lru_cache(4)
def _noise_stream(seed: int, length: int, device: torch.device) -> Tensor:
    """Each slice reads from its own start. It is drawn on the CPU, so that a seed means the same on every device."""
    return torch.randn(length + _STREAM_STARTS, generator=torch.Generator().manual_seed(seed)).to(device)
