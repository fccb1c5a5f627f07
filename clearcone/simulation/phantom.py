"""An anatomical digital phantom: a torso from the lungs down to the kidneys, drawn from ellipsoids."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from clearcone.simulation.config import ScannerConfig
from clearcone.simulation.inserts import attenuation_of
from clearcone.simulation.scanner import simulate_cbct
from clearcone.simulation.shapes import axis_mm, coordinates_mm, inside
from clearcone.translators.filters import blur
from clearcone.units import CANVAS_PX

_ENDLESS_MM = 1e4
_CT_NOISE_ATTENUATION = 0.025


class Organ(NamedTuple):
    """Axes run to the patient's left, back and head. Later organs cover earlier ones."""

    name: str
    hu: float
    centre_mm: tuple[float, float, float]
    radii_mm: tuple[float, float, float]


def _both_sides(organ: Organ) -> tuple[Organ, Organ]:
    x_mm, y_mm, z_mm = organ.centre_mm
    return organ, organ._replace(centre_mm=(-x_mm, y_mm, z_mm))


def _ribs() -> Iterator[Organ]:

    for degrees in (-55, -25, 5, 30, 55):
        x_mm, y_mm = 141 * math.cos(math.radians(degrees)), 94 * math.sin(math.radians(degrees))
        yield from _both_sides(Organ("rib", 750, (x_mm, y_mm, 0), (6, 6.5, _ENDLESS_MM)))
        yield from _both_sides(Organ("marrow", 220, (x_mm, y_mm, 0), (3, 3.5, _ENDLESS_MM)))


def _lung_vessels() -> Iterator[Organ]:
    for x_mm, y_mm, radius_mm in ((62, 20, 3.5), (85, 40, 2.5), (100, 0, 2), (88, -30, 2), (55, 55, 2), (110, 25, 1.5)):
        yield from _both_sides(Organ("vessel", 30, (x_mm, y_mm, 70), (radius_mm, radius_mm, 70)))


_ORGANS = (
    Organ("skin", 20, (0, 0, 0), (170, 120, _ENDLESS_MM)),
    Organ("fat", -100, (0, 0, 0), (168, 118, _ENDLESS_MM)),
    Organ("muscle", 50, (0, 1, 0), (154, 107, _ENDLESS_MM)),
    Organ("visceral fat", -95, (0, -4, 0), (135, 84, _ENDLESS_MM)),
    *_both_sides(Organ("lung", -820, (74, 4, 75), (58, 74, 110))),
    *_lung_vessels(),
    Organ("nodule", 20, (-85, 20, 50), (6, 6, 14)),
    Organ("heart", 45, (18, -32, 55), (56, 44, 60)),
    Organ("liver", 60, (-58, -10, -50), (72, 62, 70)),
    Organ("liver lesion", 0, (-75, -15, -45), (12, 12, 18)),
    Organ("stomach", 25, (60, -35, -45), (40, 32, 40)),
    Organ("stomach gas", -1000, (60, -50, -45), (22, 11, 25)),
    Organ("spleen", 50, (102, 22, -40), (24, 34, 40)),
    *_both_sides(Organ("kidney", 35, (60, 48, -75), (24, 22, 50))),
    Organ("aorta", 45, (16, 22, 0), (12, 12, _ENDLESS_MM)),
    *_both_sides(Organ("back muscle", 55, (26, 88, 0), (24, 16, _ENDLESS_MM))),
    Organ("spinous process", 600, (0, 92, 0), (4, 15, _ENDLESS_MM)),
    Organ("vertebral arch", 650, (0, 74, 0), (15, 12, _ENDLESS_MM)),
    Organ("vertebra", 600, (0, 50, 0), (20, 17, _ENDLESS_MM)),
    Organ("spongy bone", 200, (0, 50, 0), (18, 15, _ENDLESS_MM)),
    Organ("spinal canal", 25, (0, 74, 0), (8, 7, _ENDLESS_MM)),
    *_ribs(),
    Organ("sternum", 450, (0, -95, 70), (15, 5, 80)),
)

_SCANNER = ScannerConfig(
    shoulders_chance=0,
    airway_motion_chance=0,
    blotch_chance=0,
    severity=(0.8, 0.8),
    calibrated_chance=0,
    perfect_chance=0,
    small_field_chance=0,
    large_field_mm=(450, 450),
    cone_end_chance=0,
    blanked_surroundings_chance=0,
    sparse_chance=0,
    metal_chance=0,
    overcorrected_chance=0,
    scatter_to_primary=(2, 2),
    photons_per_ray=(2e5, 2e5),
    uncalibrated_chance=1,
    uncalibrated_gain_error=(-0.15, -0.15),
)


def draw_torso(slices: int, slice_mm: float) -> Tensor:
    """A CT of the phantom on the standard canvas, from foot to head."""
    ct = torch.zeros(slices, 1, CANVAS_PX, CANVAS_PX)
    position = (*coordinates_mm(ct), axis_mm(slices, ct.device, slice_mm).view(-1, 1, 1, 1))
    for organ in _ORGANS:
        x, y, z = (
            (at - centre) / radius for at, centre, radius in zip(position, organ.centre_mm, organ.radii_mm, strict=True)
        )
        depth_mm = (1 - (x**2 + y**2 + z**2).sqrt_()).mul_(min(organ.radii_mm))
        ct.lerp_(attenuation_of(torch.tensor(organ.hu)), inside(depth_mm))
    return ct


@torch.no_grad()
def scanned_torso(slices: int, slice_mm: float, seed: int = 0) -> tuple[Tensor, Tensor]:
    """A simulated CBCT of the phantom, and its true CT."""
    ct = draw_torso(slices, slice_mm)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        ct += (ct > 0) * _CT_NOISE_ATTENUATION * blur(torch.randn_like(ct), 0.6)
        pairs = []
        for section in ct.clamp(min=0).split(1):
            torch.manual_seed(seed)  # the same scanner for every slice
            pairs.append(torch.cat(simulate_cbct(section, _SCANNER), 1))
    cbct, ct = torch.cat(pairs).chunk(2, 1)
    return cbct, ct
