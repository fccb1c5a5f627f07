"""The diffusion chain. Noisy images are on the paper's scale: -1000..1000 HU as 0..1."""

import torch
from torch import Tensor

LAST_STEP = 8
PAPER_SCALE_PER_ATTENUATION = 0.5
_BETA_START, _BETA_END, _STEPS_TO_BETA_END = 0.1, 1.0, 4  # the authors' released schedule, continued to step 8


def alpha(step: Tensor) -> Tensor:
    """The share of the signal's variance that is left at a step (eq. 2)."""
    time = step / _STEPS_TO_BETA_END
    return torch.exp(-_BETA_START * time - 0.5 * (_BETA_END - _BETA_START) * time**2)


def low_pass(image: Tensor, step: Tensor, noise: Tensor) -> Tensor:
    """Eqs. 5 to 7 and 22: diffuse forward to `step`, which drowns the high frequencies first."""
    kept = alpha(step)
    return kept.sqrt() * PAPER_SCALE_PER_ATTENUATION * image + (1 - kept).sqrt() * noise


def noise_in(noisy: Tensor, image: Tensor, step: Tensor) -> Tensor:
    """The noise with which `low_pass` would have made `noisy` of `image`."""
    kept = alpha(step)
    return (noisy - kept.sqrt() * PAPER_SCALE_PER_ATTENUATION * image) * (1 - kept).rsqrt()


def step_forward(previous: Tensor, step: Tensor, noise: Tensor) -> Tensor:
    """Eq. 2: draw s(t) from s(t-1)."""
    kept = alpha(step) / alpha(step - 1)
    return kept.sqrt() * previous + (1 - kept).sqrt() * noise


def step_back(noisy: Tensor, estimate: Tensor, step: Tensor, noise: Tensor) -> Tensor:
    """Eq. 4: draw s(t-1) from the posterior, given s(t) and an estimate of the clean image."""
    now, before = alpha(step), alpha(step - 1)
    beta = 1 - now / before
    estimate_weight = PAPER_SCALE_PER_ATTENUATION * before.sqrt() * beta / (1 - now)
    noisy_weight = (1 - beta).sqrt() * (1 - before) / (1 - now)
    deviation = (beta * (1 - before) / (1 - now)).sqrt()
    return (estimate_weight * estimate).addcmul_(noisy_weight, noisy).addcmul_(deviation, noise)
