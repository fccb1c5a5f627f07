"""What goes wrong between tube and detector. Each function takes and returns line integrals of attenuation."""

import math

import torch
from torch import Tensor

from clearcone.simulation.shapes import Number, axis_mm
from clearcone.translators.filters import blur_along_rows
from clearcone.units import WORKING_PIXEL_MM

_CALIBRATION_LINE_INTEGRAL = 4.0  # a 20 cm water phantom
_MOST_OVERCORRECTION = -0.6
_LEAST_TRANSMISSION = 2e-3  # vendors smooth rays that are darker


def _detector_mm(rays: Tensor) -> Tensor:
    return axis_mm(rays.shape[-1], rays.device)


def motion(still: Tensor, moved: Tensor, phase: Tensor) -> Tensor:
    """Each view sees the body somewhere between two positions."""
    return torch.lerp(still, moved, phase)


def beam_hardening(rays: Tensor, per_attenuation: Number) -> Tensor:
    """Long paths leave a harder beam, which attenuates less than the calibration assumes."""
    return rays * (1 - per_attenuation * (rays - _CALIBRATION_LINE_INTEGRAL))


def metal_streaks(rays: Tensor, through_metal: Tensor, hardening: Number) -> Tensor:
    """Rays that cross much metal read too low, which draws dark bands between and beside implants.

    The metal's own attenuation is left out, as the pipeline hides metal from the networks.
    """
    return rays - hardening * through_metal**2 / (1 + hardening * through_metal)


def bow_tie(rays: Tensor, field_mm: Number, edge_attenuation: Number) -> Tensor:
    """The share of the beam that the filter lets through at each detector pixel."""
    return torch.exp(-edge_attenuation * (2 * _detector_mm(rays) / field_mm).square().clamp(max=1))


def scatter(rays: Tensor, beam: Tensor, to_primary: Number, width_mm: Number) -> Tensor:
    """A broad glow adds to the primary beam. A negative ratio is scatter that the vendor over-corrected."""
    primary = beam * torch.exp(-rays)
    ratio = blur_along_rows(primary * rays, width_mm / WORKING_PIXEL_MM) / primary
    behind_thickest = ratio.amax(-1, keepdim=True).mean(-2, keepdim=True).clamp(min=1e-6)
    return rays - torch.log1p((ratio / behind_thickest * to_primary).clamp(min=_MOST_OVERCORRECTION))


def shoulders_shadow(rays: Tensor, y_mm: Number, half_height_mm: Number, spread_rad: Number) -> Tensor:
    """How deep each ray lies in the shadow of both shoulders, from 0 to 1. They may be in another slice."""
    angle = torch.arange(rays.shape[-2], device=rays.device)[:, None] * 2 * math.pi / rays.shape[-2]
    from_shadow = (angle.cos() / spread_rad) ** 2 + ((_detector_mm(rays) - y_mm * angle.sin()) / half_height_mm) ** 2
    return torch.exp(-from_shadow.clamp(max=20)) * (rays / 2).clamp(0, 1)


def drift(rays: Tensor, error: Tensor) -> Tensor:
    """Detector lag and a sagging bow-tie: slow errors that matter behind the body only."""
    return rays + error * (rays / 2).clamp(0, 1)


def rings(rays: Tensor, pixel_error: Tensor) -> Tensor:
    """A detector pixel that is off by the same amount in every view draws a ring."""
    return rays + pixel_error[..., :1, :]


def quantum_noise(rays: Tensor, photons: Tensor, blur_mm: Number) -> Tensor:
    """Poisson noise in its Gaussian limit, spread a little by the scintillator."""
    arriving = photons * torch.exp(-rays).clamp(min=_LEAST_TRANSMISSION)
    return rays + blur_along_rows(torch.randn_like(rays) * arriving.rsqrt(), blur_mm / WORKING_PIXEL_MM)


def truncation(rays: Tensor, field_mm: Tensor, extrapolation_mm: Number) -> Tensor:
    """Rays that miss the detector are guessed, as a decay from its last pixel."""
    size = rays.shape[-1]
    reach_px = (field_mm / 2 / WORKING_PIXEL_MM).long().clamp(max=size // 2)
    nearest_seen = torch.arange(size, device=rays.device).clamp(size // 2 - reach_px, size // 2 + reach_px - 1)
    beyond = ((_detector_mm(rays).abs() - field_mm / 2) / extrapolation_mm).clamp(0, 1)
    return rays.gather(-1, nearest_seen.expand_as(rays)) * torch.cos(beyond * math.pi / 2)


def sparse_views(rays: Tensor, breathing_rad: Tensor, share: Tensor) -> Tensor:
    """Keep the views of one breathing phase, weighted so that the image keeps its mean."""
    kept = (torch.cos(breathing_rad) >= torch.cos(math.pi * share)).float()
    return rays * kept / kept.mean(-2, keepdim=True).clamp(min=1e-3)
