"""Makes a few patients stand for many: size, pose, lesions and what lies on the skin."""

import math

import torch
from torch import Tensor

from clearcone.simulation import inserts
from clearcone.simulation.config import AnatomyConfig
from clearcone.simulation.draws import Draws
from clearcone.simulation.inserts import attenuation_of
from clearcone.simulation.shapes import coordinates_mm, ellipse, resample
from clearcone.translators.filters import blur

_RODS = 8
_CT_NOISE_ATTENUATION = (0.0, 0.04)  # white, before the blur that gives it CT's grain


def vary_anatomy(ct: Tensor, config: AnatomyConfig) -> Tensor:
    ct = add_findings(add_layers(resize_and_pose(ct, config), config), config)
    is_phantom = Draws(ct).chance(config.phantom_chance).flatten()
    if is_phantom.any():
        ct[is_phantom] = rod_phantom(ct[is_phantom], config)
    return ct


def resize_and_pose(ct: Tensor, config: AnatomyConfig) -> Tensor:
    draw = Draws(ct)
    child = draw.chance(config.child_chance)
    size = torch.where(child, draw.log_uniform(config.child_size_ratio), draw.log_uniform(config.size_ratio))
    aspect = draw.log_uniform(config.aspect_ratio)
    roll = draw.uniform(config.roll_rad) + draw.sometimes(config.any_roll_chance, (-math.pi, math.pi))
    off_centre = draw.chance(config.off_centre_chance)
    x, y = coordinates_mm(ct)
    x = x + draw.uniform(config.shift_mm) + off_centre * draw.uniform(config.off_centre_mm)
    y = y + 0.7 * (draw.uniform(config.shift_mm) + off_centre * draw.uniform(config.off_centre_mm))
    bend_x, bend_y = (config.bend_mm * draw.smooth_field(ct, (6, 6), channels=2)).chunk(2, 1)
    source_x = (x * roll.cos() - y * roll.sin()) * aspect / size * draw.sign()
    source_y = (x * roll.sin() + y * roll.cos()) / aspect / size
    return resample(blur(ct, 0.4 / size * child), source_x + bend_x, source_y + bend_y)


def add_findings(ct: Tensor, config: AnatomyConfig) -> Tensor:
    """Lesions, lung nodules, a gas pocket and a seed."""
    tissue, lungs = inserts.soft_tissue(ct), inserts.lung(ct)
    for _ in range(config.lesions):
        ct = ct + inserts.lesion(ct, tissue, config)
    for _ in range(config.nodules):
        ct = ct + inserts.nodule(ct, lungs, config)
    ct = ct + inserts.gas_pocket(ct, tissue, config)
    return ct + inserts.seed(ct, tissue, config)


def add_layers(ct: Tensor, config: AnatomyConfig) -> Tensor:
    """Fat, and over it a bolus or an immobilisation mask."""
    draw = Draws(ct)
    grain = _grain(ct)
    height_mm = inserts.height_above_skin_mm(ct)
    obese, bolus, mask = map(draw.chance, (config.obese_chance, config.bolus_chance, config.mask_chance))
    fat_mm = obese * draw.uniform(config.added_fat_mm)
    fat = obese * (attenuation_of(draw.uniform(config.fat_hu)) + grain)
    ct = inserts.add_layer(ct, height_mm, torch.zeros_like(fat_mm), fat_mm, fat)
    thickness_mm = torch.where(bolus, draw.uniform(config.bolus_thickness_mm), draw.uniform(config.mask_thickness_mm))
    attenuation = (
        attenuation_of(torch.where(bolus, draw.uniform(config.bolus_hu), draw.uniform(config.mask_hu))) + grain
    )
    covered = torch.where(bolus, inserts.arc(ct, (0.4, 2.0)), inserts.arc(ct, (2.0, 4.5)) & mask) & ~obese
    return inserts.add_layer(ct, height_mm, draw.uniform(config.skin_gap_mm), thickness_mm, attenuation * covered)


def rod_phantom(like: Tensor, config: AnatomyConfig) -> Tensor:
    """A plastic cylinder with a core and rods, such as physicists scan to check HU."""
    draw = Draws(like)
    diameter_mm = draw.log_uniform(config.phantom_diameter_mm)
    x_mm, y_mm = (draw.sometimes(0.5, config.shift_mm) for _ in range(2))
    shell = ellipse(like, x_mm, y_mm, diameter_mm)
    core = ellipse(like, x_mm, y_mm, diameter_mm * draw.uniform((0.6, 0.95))) * draw.chance(0.7)
    image = torch.lerp(
        shell * attenuation_of(draw.uniform(config.phantom_hu)), attenuation_of(draw.uniform(config.phantom_hu)), core
    )
    has_rods, orbit_mm, first_rad = draw.chance(0.6), diameter_mm * draw.uniform((0.18, 0.36)), draw.uniform((0, 1))
    rod_mm = draw.log_uniform(config.rod_diameter_mm)
    for index in range(_RODS):
        angle = first_rad + 2 * math.pi * index / _RODS
        rod = ellipse(like, x_mm + orbit_mm * angle.cos(), y_mm + orbit_mm * angle.sin(), rod_mm)
        hu = torch.where(draw.chance(0.5), draw.uniform(config.plastic_rod_hu), draw.uniform(config.any_rod_hu))
        image = torch.lerp(image, attenuation_of(hu), rod * has_rods * draw.chance(0.8))
    return (blur(image, draw.uniform((0.0, 0.7))) + shell * _grain(like)).clamp(min=0)


def _grain(like: Tensor) -> Tensor:
    """CT noise for drawn matter, which would otherwise stand out as perfectly flat."""
    return blur(torch.randn_like(like), 0.6) * Draws(like).uniform(_CT_NOISE_ATTENUATION)
