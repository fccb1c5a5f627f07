"""Training pairs: channel 0 is what the model is given, and channel 1 the CT that it should return.

A real pair has a third channel, which is 1 where its CT can be trusted.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.simulation.anatomy import vary_anatomy
from clearcone.simulation.config import SimulationConfig
from clearcone.simulation.draws import Draws
from clearcone.simulation.scanner import simulate_cbct
from clearcone.training.config import Data
from clearcone.translators.stages import WINDOW_TOP_ATTENUATION, Stages

MakePairs = Callable[[int], Tensor]

SIMULATION_BATCH, _CUDA_SIMULATION_BATCH = 8, 64  # a GPU is idle on small ones
_JITTER_PX = 24
BODY_ATTENUATION = 0.1


def simulated_pairs(ct: Tensor, config: SimulationConfig) -> Tensor:
    return torch.cat(simulate_cbct(vary_anatomy(ct, config.anatomy), config.scanner), 1)


def with_trust(pairs: Tensor) -> Tensor:
    """A simulated pair's CT holds everywhere."""
    return F.pad(pairs, (0, 0, 0, 0, 0, 3 - pairs.shape[1]), value=1.0)


def on_model_grid(pairs: Tensor, stages: Stages) -> Tensor:
    """Resize and window as the pipeline will for this model."""
    if stages.size_px:
        pairs = _fill_canvas(pairs, stages.size_px)
    return pairs.clamp(0, WINDOW_TOP_ATTENUATION) if stages.windowed else pairs


def _fill_canvas(pairs: Tensor, size_px: int) -> Tensor:
    """Each with a field of view somewhere between the body's own extent and the whole canvas."""
    side = pairs.shape[-1]
    from_centre = (torch.arange(side, device=pairs.device) - side // 2).abs()
    reaches = ((pairs[:, 1] > BODY_ATTENUATION) * from_centre.maximum(from_centre[:, None])).amax((1, 2)).clamp(min=1)
    margins = (int(torch.randint(side // 2 - reach + 1, ())) for reach in reaches.tolist())
    fields = (pair[None, :, at : side - at, at : side - at] for pair, at in zip(pairs, margins, strict=True))
    return torch.cat([F.interpolate(field, (size_px, size_px), mode="bicubic", antialias=True) for field in fields])


def augmented(pairs: Tensor, crop_px: int) -> Tensor:
    """Each pair mirrored or not, and cropped or else moved a little: real fields of view are not exactly centred."""
    draw, side = Draws(pairs), pairs.shape[-1]
    pairs = torch.where(draw.chance(0.5), pairs.flip(-1), pairs)
    if crop_px:
        top, left = (
            (at - crop_px // 2).clamp(0, side - crop_px) for at in draw.place(pairs[:, 1:2] > BODY_ATTENUATION)
        )
        return _squares(pairs, top, left, crop_px)
    top, left = (draw.uniform((0, 2 * _JITTER_PX)).round().long() for _ in range(2))
    return _squares(F.pad(pairs, [_JITTER_PX] * 4), top, left, side)


def shifted(images: Tensor, down_px: int, across_px: int) -> Tensor:
    return F.pad(images, (across_px, -across_px, down_px, -down_px))


def _squares(pairs: Tensor, top: Tensor, left: Tensor, side_px: int) -> Tensor:
    """Gathered, as slicing would make a GPU hand its corners to the processor first."""
    along = torch.arange(side_px, device=pairs.device)
    return pairs.take_along_dim(top + along[:, None], 2).take_along_dim(left + along, 3)


class PairPool:
    """Simulating a pair costs more than learning from it, so each is drawn several times.

    The pool starts small, grows as training goes, and then replaces its oldest pairs.
    """

    def __init__(self, make: MakePairs, config: Data, device: torch.device) -> None:
        self._make, self._config = make, config
        self._at_once = _CUDA_SIMULATION_BATCH if device.type == "cuda" else SIMULATION_BATCH
        self._pairs: list[Tensor] = []
        self._owed = float(config.first_pairs)

    def draw(self, count: int) -> Tensor:
        self._owed += count / self._config.reuse
        while self._owed > 0:
            self._pairs += self._make(self._at_once).half()
            self._owed -= self._at_once
        del self._pairs[: -self._config.pool_pairs]
        # Favouring the new evens out how often each pair is seen while the pool grows.
        places = (torch.rand(count).sqrt() * len(self._pairs)).long().clamp(max=len(self._pairs) - 1)
        return torch.stack([self._pairs[place] for place in places.tolist()]).float()
