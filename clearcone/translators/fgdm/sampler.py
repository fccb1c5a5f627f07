"""Algorithm 1, for any denoiser."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from clearcone.settings import Settings
from clearcone.translators.fgdm.diffusion import low_pass, step_back
from clearcone.translators.fgdm.edges import high_pass, magnitude
from clearcone.translators.translator import Translator

Denoise = Callable[[Tensor, Tensor], Tensor]
"""Estimates the clean CT from a noisy image and its step."""

_SEEDS_PER_SLICE = 2_654_435_761  # odd and large: torch reads only a seed's low 32 bits on the CPU


class FGDM(Translator):
    """Numbers such as η and the step are tensors of shape (batch, 1, 1, 1), or (1, 1, 1, 1) for all."""

    setting_names = ("eta", "steps", "seed")

    @abstractmethod
    def guided_by(self, source: Tensor, eta: Tensor, start: Tensor) -> Denoise:
        """The denoiser of eq. 30, conditioned on the source's high pass."""

    def forward(self, source: Tensor, eta: Tensor, start: Tensor, noise: Tensor) -> Tensor:
        """Run one step for each channel of `noise`, from step `start` (T̃) down."""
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
        noise = source.new_empty(len(source), 1 if first_estimate else settings.steps, *source.shape[-2:])
        generator = torch.Generator(source.device)
        for slice_noise, number in zip(noise, slice_numbers, strict=True):
            slice_noise.normal_(generator=generator.manual_seed(settings.seed + number * _SEEDS_PER_SLICE))
        one = source.new_ones(1, 1, 1, 1)
        return one * float(settings.eta), one * settings.steps, noise

    def edges(self, source: Tensor, settings: Settings) -> Tensor:
        return magnitude(high_pass(source, float(settings.eta)))
