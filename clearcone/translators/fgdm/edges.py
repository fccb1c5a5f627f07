"""The high pass: Sobel gradients, thresholded by η."""

import torch
import torch.nn.functional as F
from torch import Tensor

GREY_LEVELS_PER_ATTENUATION = 127.5  # η is on the paper's scale: -1000..1000 HU as 0..255


def sobel(image: Tensor) -> Tensor:
    """Eq. 23: Gx and Gy as two channels."""
    padded = F.pad(image, (1, 1, 1, 1), mode="replicate")
    across = padded[..., 2:] - padded[..., :-2]
    down = padded[..., 2:, :] - padded[..., :-2, :]
    along_x = (across[..., :-2, :] + across[..., 2:, :]).add_(across[..., 1:-1, :], alpha=2)
    along_y = (down[..., :-2] + down[..., 2:]).add_(down[..., 1:-1], alpha=2)
    return torch.cat([along_x, along_y], 1)


def magnitude(gradients: Tensor) -> Tensor:
    """Eq. 24."""
    return torch.hypot(gradients[:, :1], gradients[:, 1:])


def high_pass(image: Tensor, eta: Tensor | float, judged: Tensor | None = None) -> Tensor:
    """Eq. 25, with the signs kept: the paper's H is the `magnitude` of this.

    On raw pixels, noise passes any η. A blurred copy may be `judged` against η instead.
    """
    gradients = sobel(image)
    return gradients * (magnitude(gradients if judged is None else sobel(judged)) >= eta / GREY_LEVELS_PER_ATTENUATION)
