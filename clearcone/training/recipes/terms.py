"""Loss terms that recipes share: the error against the CT, and twins that differ by inserts."""

from dataclasses import dataclass

import torch
from torch import Tensor

from clearcone.simulation import inserts
from clearcone.simulation.config import AnatomyConfig
from clearcone.training.config import Objective
from clearcone.translators.filters import blur
from clearcone.translators.texture import flat_tissue, flatness
from clearcone.translators.translator import low_band

_AIR_WEIGHT, _LOW_BAND_ERROR_WEIGHT = 0.3, 0.2
_BODY_ATTENUATION, _BONE_ATTENUATION = 0.08, 1.3
_BONE_SUM_FROM_ATTENUATION, _LITTLE_BONE_ATTENUATION = 1.1, 1.5e-3  # the second is a mean over the image
_CLEAN_ERROR_ATTENUATION = 0.008
_SMALLEST_INSERT_ENERGY = 0.01
_BAND_EDGES_PX = (0.6, 1.1, 2.0)
_LEAST_FLAT_SHARE = 0.02


def error_terms(error: Tensor, source: Tensor, ct: Tensor, objective: Objective) -> dict[str, Tensor]:
    """Weighted means of an error image."""
    body = ct > _BODY_ATTENUATION
    input_error = ((source - ct).abs() * body).sum((2, 3), keepdim=True) / body.sum((2, 3), keepdim=True).clamp(min=1)
    weight = _AIR_WEIGHT + body + objective.bone * (ct > _BONE_ATTENUATION)
    weight = weight * (1 + objective.clean * (input_error < _CLEAN_ERROR_ATTENUATION))
    scale = weight / (_AIR_WEIGHT + body).mean()
    return {"l1": objective.l1 * (scale * error.abs()).mean(), "squared": objective.squared * (scale * error**2).mean()}


def without_low_band(error: Tensor, steps: Tensor | int) -> Tensor:
    """Where the result's low band is the source's, errors in it matter little."""
    return error - (1 - _LOW_BAND_ERROR_WEIGHT) * low_band(error, steps)


def bone_sum_error(error: Tensor, ct: Tensor) -> Tensor:
    """The mean share by which each slice's bone is off, summed above 100 HU.

    A mean error rewards a low gain, which shrinks noise and bone alike. In a signed sum, only the noise cancels.
    """
    bone = (ct - _BONE_SUM_FROM_ATTENUATION).clamp(min=0)
    off = (error * (bone > 0)).mean((1, 2, 3))
    return (off.abs() / (bone.mean((1, 2, 3)) + _LITTLE_BONE_ATTENUATION)).mean()


def noise_levels(images: Tensor, weights: Tensor) -> Tensor:
    """The noise's strength in each of three frequency bands, averaged with weights that sum to 1."""
    blurred = torch.cat([images, *(blur(images, sigma_px) for sigma_px in _BAND_EDGES_PX)], 1)
    return (blurred.diff(dim=1).abs() * weights).sum((2, 3))


def texture_error(estimate: Tensor, ct: Tensor) -> Tensor:
    """For each image, how far the noise in its flat tissue is from the CT's in strength."""
    weights = flat_tissue(ct)
    error = (noise_levels(estimate, weights) - noise_levels(ct, weights)).abs().sum(1)
    return error * (flatness(ct).mean((1, 2, 3)) > _LEAST_FLAT_SHARE)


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

    def contrast_error(self, difference: Tensor, objective: Objective) -> Tensor:
        """For each twin, the squared share of contrast that its inserts lose or gain in the results' `difference`."""
        energy = self.changes.square().sum((2, 3))
        kept = (difference * self.changes).sum((2, 3)) / energy.clamp(min=_SMALLEST_INSERT_ENERGY)
        exists = energy > _SMALLEST_INSERT_ENERGY
        lost, gained = (off.clamp(0, 1.5) for off in (objective.enough_contrast - kept, kept - objective.most_contrast))
        error = lost.square() + objective.excess_contrast * gained.square()
        return (error * exists).sum(1) / exists.sum(1).clamp(min=1)
