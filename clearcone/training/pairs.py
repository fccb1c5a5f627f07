"""Training pairs: channel 0 is what the model is given, and channel 1 the CT that it should return."""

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

SIMULATION_BATCH = 8
_JITTER_PX = 24
BODY_ATTENUATION = 0.1


def simulated_pairs(ct: Tensor, config: SimulationConfig) -> Tensor:
    return torch.cat(simulate_cbct(vary_anatomy(ct, config.anatomy), config.scanner), 1)


def on_model_grid(pairs: Tensor, stages: Stages) -> Tensor:
    """Resize and window as the pipeline will for this model."""
    if stages.size_px:
        pairs = torch.cat([_fill_canvas(pair[None], stages.size_px) for pair in pairs])
    return pairs.clamp(0, WINDOW_TOP_ATTENUATION) if stages.windowed else pairs


def _fill_canvas(pair: Tensor, size_px: int) -> Tensor:
    """A field of view somewhere between the body's own extent and the whole canvas."""
    side = pair.shape[-1]
    reach = (
        int(((pair[0, 1] > BODY_ATTENUATION).nonzero() - side / 2).abs().max()) if pair.max() > BODY_ATTENUATION else 1
    )
    margin = int(torch.randint(side // 2 - reach + 1, ()))
    field = pair[..., margin : side - margin, margin : side - margin]
    return F.interpolate(field, (size_px, size_px), mode="bicubic", antialias=True)


def augmented(pairs: Tensor, crop_px: int) -> Tensor:
    """Each pair mirrored or not, and cropped or else moved a little: real fields of view are not exactly centred."""
    pairs = torch.where(Draws(pairs).chance(0.5), pairs.flip(-1), pairs)
    if crop_px:
        return _cropped(pairs, crop_px)
    return torch.stack([shifted(pair, *torch.randint(-_JITTER_PX, _JITTER_PX + 1, (2,)).tolist()) for pair in pairs])


def shifted(images: Tensor, down_px: int, across_px: int) -> Tensor:
    return F.pad(images, (across_px, -across_px, down_px, -down_px))


def _cropped(pairs: Tensor, side_px: int) -> Tensor:
    """A square of each pair around some point of the body."""
    centres = Draws(pairs).place(pairs[:, 1:] > BODY_ATTENUATION)
    tops, lefts = ((at.flatten() - side_px // 2).clamp(0, pairs.shape[-1] - side_px).tolist() for at in centres)
    return torch.stack(
        [
            pair[:, top : top + side_px, left : left + side_px]
            for pair, top, left in zip(pairs, tops, lefts, strict=True)
        ]
    )


class PairPool:
    """Simulating a pair costs more than learning from it, so each is drawn several times.

    The pool starts small, grows as training goes, and then replaces its oldest pairs.
    """

    def __init__(self, make: MakePairs, config: Data) -> None:
        self._make, self._config = make, config
        self._pairs: list[Tensor] = []
        self._owed = float(config.first_pairs)

    def draw(self, count: int) -> Tensor:
        self._owed += count / self._config.reuse
        at_once = max(SIMULATION_BATCH, count)  # a GPU that trains on large batches is idle on small ones
        while self._owed > 0:
            self._pairs += self._make(at_once).half()
            self._owed -= at_once
        del self._pairs[: -self._config.pool_pairs]
        # Favouring the new evens out how often each pair is seen while the pool grows.
        places = (torch.rand(count).sqrt() * len(self._pairs)).long().clamp(max=len(self._pairs) - 1)
        return torch.stack([self._pairs[place] for place in places.tolist()]).float()
