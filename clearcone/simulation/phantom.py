"""An anatomical digital phantom: a torso from the lungs down to the kidneys, drawn from ellipsoids."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from clearcone.records.masks import span
from clearcone.simulation.config import ScannerConfig
from clearcone.simulation.inserts import attenuation_of
from clearcone.simulation.scanner import simulate_cbct
from clearcone.simulation.shapes import axis_mm, inside
from clearcone.translators.filters import blur
from clearcone.units import CANVAS_PX, WORKING_PIXEL_MM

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


def draw_torso(slices: int, slice_mm: float, lost_mm: float = 0.0) -> Tensor:
    """A CT of the phantom on the standard canvas, from foot to head. It can have lost fat at the front and flanks."""
    ct = torch.zeros(slices, 1, CANVAS_PX, CANVAS_PX)
    for organ in _ORGANS:
        if organ.name in ("skin", "fat"):
            width_mm, depth_mm, length_mm = organ.radii_mm
            organ = organ._replace(
                centre_mm=(0, lost_mm / 2, 0), radii_mm=(width_mm - lost_mm, depth_mm - lost_mm / 2, length_mm)
            )
        box, shares = _drawn(organ, slices, slice_mm)
        ct[box].lerp_(attenuation_of(torch.tensor(organ.hu)), shares)
    return ct


def draw_organ(name: str, slices: int, slice_mm: float) -> Tensor:
    """Its share of each voxel of `draw_torso`."""
    whole = torch.zeros(slices, 1, CANVAS_PX, CANVAS_PX)
    for box, shares in (_drawn(organ, slices, slice_mm) for organ in _ORGANS if organ.name == name):
        whole[box] += shares
    return whole


def _drawn(organ: Organ, slices: int, slice_mm: float) -> tuple[tuple[slice, ...], Tensor]:
    """Within its own columns and rows, as most organs are small."""
    across_mm, along_mm = axis_mm(CANVAS_PX, torch.device("cpu")), axis_mm(slices, torch.device("cpu"), slice_mm)
    x, y, z = (
        (at - centre) / radius
        for at, centre, radius in zip((across_mm, across_mm, along_mm), organ.centre_mm, organ.radii_mm, strict=True)
    )
    columns, rows = (span((at.abs() < 1 + WORKING_PIXEL_MM / min(organ.radii_mm)).numpy()) for at in (x, y))
    radius = (x[columns] ** 2 + y[rows, None] ** 2 + z.view(-1, 1, 1, 1) ** 2).sqrt_()
    return (slice(None), slice(None), rows, columns), inside((1 - radius).mul_(min(organ.radii_mm)))


@torch.no_grad()
def scanned(
    ct: Tensor, seed: int = 0, scanner: ScannerConfig = _SCANNER, noise: float = _CT_NOISE_ATTENUATION
) -> tuple[Tensor, Tensor]:
    """A simulated CBCT of some slices on one scanner, and their true CT, which gets `noise`."""
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        ct = ct + (ct > 0) * noise * blur(torch.randn_like(ct), 0.6)
        pairs = []
        for section in ct.clamp(min=0).split(1):
            torch.manual_seed(seed)  # the same scanner for every slice
            pairs.append(torch.cat(simulate_cbct(section, scanner), 1))
    cbct, ct = torch.cat(pairs).chunk(2, 1)
    return cbct, ct
