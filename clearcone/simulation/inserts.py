"""Things that a patient may have and that a model must not erase."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.simulation.config import AnatomyConfig
from clearcone.simulation.draws import Draws, Range
from clearcone.simulation.shapes import coordinates_mm, ellipse, inside
from clearcone.translators.filters import blur, enclosed
from clearcone.units import HU_PER_ATTENUATION, WORKING_PIXEL_MM

_COARSE_PX = 2
_FARTHEST_FROM_SKIN_MM = 50.0


def attenuation_of(hu: Tensor) -> Tensor:
    return (1 + hu / HU_PER_ATTENUATION).clamp(min=0)


def soft_tissue(ct: Tensor) -> Tensor:
    return blur(((ct > 0.82) & (ct < 1.2)).float(), 3.0) > 0.9


def lung(ct: Tensor) -> Tensor:
    return (blur(((ct > 0.03) & (ct < 0.45)).float(), 4.0) > 0.8) & enclosed(ct > 0.7)


def blob_in(allowed: Tensor, diameters_mm: Range) -> Tensor:
    """A roundish blob centred somewhere in each mask, as the share of each pixel that it covers."""
    draw = Draws(allowed)
    row, column = draw.place(allowed)
    x, y = coordinates_mm(allowed)
    blob = ellipse(allowed, x[column], y[row, 0], draw.log_uniform(diameters_mm), draw.log_uniform((0.7, 1.4)))
    return blob * allowed.flatten(1).any(1).view(-1, 1, 1, 1)


def lesion(ct: Tensor, tissue: Tensor, config: AnatomyConfig) -> Tensor:
    """The attenuation that a faint lesion adds. Like the next three, it is zero elsewhere."""
    draw = Draws(ct)
    contrast = draw.sign() * draw.uniform(config.lesion_contrast_hu) / HU_PER_ATTENUATION
    return blob_in(tissue, config.lesion_diameter_mm) * contrast * (ct > 0.7)


def nodule(ct: Tensor, lungs: Tensor, config: AnatomyConfig) -> Tensor:
    contrast = Draws(ct).uniform(config.nodule_contrast_hu) / HU_PER_ATTENUATION
    return blob_in(lungs, config.nodule_diameter_mm) * contrast.minimum((1.05 - ct).clamp(min=0))


def gas_pocket(ct: Tensor, tissue: Tensor, config: AnatomyConfig) -> Tensor:
    return -blob_in(tissue, config.gas_diameter_mm) * ct * Draws(ct).sometimes(config.gas_chance, (0.85, 1.0))


def seed(ct: Tensor, tissue: Tensor, config: AnatomyConfig) -> Tensor:
    contrast = Draws(ct).sometimes(config.seed_chance, config.seed_contrast_hu) / HU_PER_ATTENUATION
    return blob_in(tissue, config.seed_diameter_mm) * contrast


def height_above_skin_mm(ct: Tensor) -> Tensor:
    """Each pixel's distance from the body, up to 5 cm, and a negative number inside it."""
    thick = blur((ct > 0.7).float(), 4.0) > 0.6  # leaves the couch out
    body = enclosed((blur(thick.float(), 4.0) > 0.05) & (ct > 0.5))
    coarse_mm = _COARSE_PX * WORKING_PIXEL_MM
    squared = torch.where(F.avg_pool2d(body.float(), _COARSE_PX) > 0.5, 0.0, _FARTHEST_FROM_SKIN_MM**2)
    reach = int(_FARTHEST_FROM_SKIN_MM / coarse_mm)
    offsets = (torch.arange(-reach, reach + 1, device=ct.device) * coarse_mm) ** 2
    for _ in range(2):  # a squared distance is a minimum along rows, then along columns
        padded = F.pad(squared, (reach, reach), value=math.inf)
        squared = (padded.unfold(-1, len(offsets), 1) + offsets).amin(-1).mT
    return F.interpolate(blur(squared.sqrt(), 1.0), ct.shape[-2:], mode="bilinear") - coarse_mm / 2


def add_layer(ct: Tensor, height_mm: Tensor, gap_mm: Tensor, thickness_mm: Tensor, attenuation: Tensor) -> Tensor:
    """A sheet that follows the skin: fat, a bolus or a mask. It fills air only."""
    below = torch.where(gap_mm > 0, inside(height_mm - gap_mm), (height_mm > -WORKING_PIXEL_MM * 0.99).float())
    return ct.maximum(below * inside(gap_mm.clamp(min=0) + thickness_mm - height_mm) * attenuation)


def arc(like: Tensor, spans_rad: Range) -> Tensor:
    """A wedge from the image's centre, mostly pointing to the front."""
    draw = Draws(like)
    x, y = coordinates_mm(like)
    return torch.cos(torch.atan2(x, -y) - draw.uniform((-1.8, 1.8))) > torch.cos(draw.uniform(spans_rad) / 2)
