"""Loss terms that recipes share: the error against the CT, and twins that differ by inserts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from clearcone.simulation import inserts
from clearcone.simulation.config import AnatomyConfig
from clearcone.training.config import Objective

_AIR_WEIGHT = 0.3
_BODY_ATTENUATION, _BONE_ATTENUATION = 0.08, 1.3
_CLEAN_ERROR_ATTENUATION = 0.008
_SMALLEST_INSERT_ENERGY = 0.01


def error_terms(error: Tensor, source: Tensor, ct: Tensor, objective: Objective) -> dict[str, Tensor]:
    """Weighted means of an error image."""
    body = ct > _BODY_ATTENUATION
    input_error = ((source - ct).abs() * body).sum((2, 3), keepdim=True) / body.sum((2, 3), keepdim=True).clamp(min=1)
    weight = _AIR_WEIGHT + body + objective.bone * (ct > _BONE_ATTENUATION)
    weight = weight * (1 + objective.clean * (input_error < _CLEAN_ERROR_ATTENUATION))
    scale = weight / (_AIR_WEIGHT + body).mean()
    return {"l1": objective.l1 * (scale * error.abs()).mean(), "squared": objective.squared * (scale * error**2).mean()}


@dataclass(frozen=True)
class Twins:
    """The first slices of a batch again, with inserts painted in.

    A faint lesion is a few pixels of small error, which a mean hardly notices.
    The difference between twins holds nothing else.
    """

    changes: Tensor  # a channel for each insert

    @classmethod
    def draw(cls, source: Tensor, ct: Tensor, share: float, config: AnatomyConfig) -> "Twins":
        count = round(share * len(ct))
        source, ct = source[:count], ct[:count]
        if not len(ct):
            return cls(ct)
        tissue, lungs = inserts.soft_tissue(ct), inserts.lung(ct)
        kinds = [
            *(inserts.lesion(ct, tissue, config) for _ in range(config.lesions)),
            *(inserts.nodule(ct, lungs, config) for _ in range(config.nodules)),
            inserts.gas_pocket(source.clamp(min=0), tissue, config),
        ]
        changes = torch.cat(kinds, 1)
        # Where inserts overlap, their contrasts cannot be told apart: the later one is dropped.
        present = changes != 0
        overlaps = (present & (present.cumsum(1) > 1)).flatten(2).any(2)
        return cls(changes * ~overlaps[..., None, None])

    def __len__(self) -> int:
        return len(self.changes)

    @property
    def change(self) -> Tensor:
        return self.changes.sum(1, keepdim=True)

    def lost_contrast(self, difference: Tensor, enough: float) -> Tensor:
        """For each twin, the squared share of contrast that its inserts lose in the results' `difference`."""
        energy = self.changes.square().sum((2, 3))
        kept = (difference * self.changes).sum((2, 3)) / energy.clamp(min=_SMALLEST_INSERT_ENERGY)
        exists = energy > _SMALLEST_INSERT_ENERGY
        return ((enough - kept).clamp(0, 1.5).square() * exists).sum(1) / exists.sum(1).clamp(min=1)
