"""A linear filter along one axis of images, as a matrix that is zero away from its diagonal."""

import torch
from torch import Tensor

_CPU_BLOCK_PX = 64


class Band:
    """It is kept in blocks that leave most of the zeros out."""

    def __init__(self, weights: Tensor, device: torch.device) -> None:
        self._blocks = []
        for block in weights.split(_CPU_BLOCK_PX if device.type == "cpu" else len(weights)):
            places = block.any(0).nonzero().flatten().tolist()
            used = slice(places[0], places[-1] + 1) if places else slice(0)
            self._blocks.append((used, block[:, used].contiguous().to(device)))

    def down(self, images: Tensor) -> Tensor:
        return torch.cat([block @ images[..., used, :] for used, block in self._blocks], -2)

    def across(self, images: Tensor) -> Tensor:
        rows = images.flatten(0, -2)
        return torch.cat([rows[:, used] @ block.T for used, block in self._blocks], -1).unflatten(0, images.shape[:-1])
