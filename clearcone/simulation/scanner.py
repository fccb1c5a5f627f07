"""A CBCT scanner drawn at random for each slice: the effects in the order that they happen.

The shoulders, the airway and the blotches draw no numbers at a chance of zero, so the demo's seeded scan stays fixed.
"""

import math

import torch
from torch import Tensor

from clearcone.simulation import image_effects, ray_effects
from clearcone.simulation.config import ScannerConfig
from clearcone.simulation.draws import Draws
from clearcone.simulation.inserts import blob_in, soft_tissue
from clearcone.simulation.projector import VIEWS, projector_for
from clearcone.simulation.shapes import coordinates_mm, radius_mm, resample
from clearcone.translators.filters import blur
from clearcone.units import TISSUE_FROM_ATTENUATION, WORKING_PIXEL_MM

_BONE_ATTENUATION, _GAS_ATTENUATION = 1.2, 0.3
_BLOTCH_SPACING_MM = 17.0  # draws blotches of 10 to 30 mm
_SHOULDERS_STARVATION = 3.0  # the log of the photons lost, for each unit that the shadow reads too low


def simulate_cbct(ct: Tensor, config: ScannerConfig) -> tuple[Tensor, Tensor]:
    """A simulated CBCT of each square slice, and the CT cut to the same field of view."""
    return _Scan(ct, config).run()


def cut_to_field(ct: Tensor, config: ScannerConfig) -> Tensor:
    """Each slice within a field of view such as `simulate_cbct` draws, and otherwise as it is."""
    return ct * _Scan(ct, config).exported()


class _Scan:
    def __init__(self, ct: Tensor, config: ScannerConfig) -> None:
        self.ct, self.config = ct, config
        self.projector = projector_for(ct.shape[-1], ct.device)
        self.draw = draw = Draws(ct)
        calibrated = draw.chance(config.calibrated_chance)
        self.severity = torch.where(calibrated, draw.uniform(config.calibrated_severity), draw.uniform(config.severity))
        self.sparse = draw.chance(config.sparse_chance) & ~calibrated
        small = draw.chance(config.small_field_chance)
        field_mm = torch.where(small, draw.uniform(config.small_field_mm), draw.uniform(config.large_field_mm))
        self.field_mm = field_mm * torch.where(
            draw.chance(config.cone_end_chance), draw.uniform(config.cone_end_ratio), 1
        )
        self.field = radius_mm(ct) < self.field_mm / 2
        self.metal = self._implants()

    def run(self) -> tuple[Tensor, Tensor]:
        body = self._as_the_scanner_sees_it()
        ideal = self.projector.project(body).clamp(min=0)
        measured = self._detect(self._attenuate(body, ideal))
        # Only the error is reconstructed, so the projector's own blur stays out of the image.
        error = self.projector.reconstruct(measured - ideal)
        cbct = self._miscalibrate(body + error * (1 - self.metal)).clamp(min=0)
        cbct = torch.where(self.draw.chance(self.config.perfect_chance), self.ct, cbct)
        exported = self.exported()
        return cbct * exported, self.ct * exported

    def exported(self) -> Tensor:
        return self.field & self._not_blanked()

    def _strength(self, bounds: tuple[float, float], chance: float = 1.0) -> Tensor:
        return self.severity * self.draw.sometimes(chance, bounds)

    def _implants(self) -> Tensor:
        tissue, diameters = soft_tissue(self.ct), self.config.metal_diameter_mm
        pair = blob_in(tissue, diameters).maximum(blob_in(tissue, diameters) * self.draw.chance(0.5))
        return pair * self.draw.chance(self.config.metal_chance)

    def _as_the_scanner_sees_it(self) -> Tensor:
        config, draw = self.config, self.draw
        body = self.ct * (radius_mm(self.ct) < self.ct.shape[-1] * WORKING_PIXEL_MM / 2)
        body = image_effects.bone_contrast(body, self._strength(config.bone_contrast_change))
        body = blur(body, self._strength(config.blur_mm, config.blur_chance) * ~self.sparse / WORKING_PIXEL_MM)
        share = self._strength(config.glare_share, config.glare_chance)
        return image_effects.glare(body, share, draw.log_uniform(config.glare_mm))

    def _moved(self, body: Tensor) -> Tensor:
        """Some regions shift, while bone holds still."""
        free = (1 - 4 * blur((self.ct > _BONE_ATTENUATION).float(), 8.0)).clamp(min=0)
        moving = (self.draw.smooth_field(body, (5, 5)) - 0.2).clamp(0, 1.5) * free
        reach_mm = self._strength(self.config.motion_mm, self.config.motion_chance)
        shift_mm = self.draw.smooth_field(body, (14, 14), channels=2) * moving * reach_mm
        if self.config.airway_motion_chance:
            shift_mm = shift_mm + self._airway_shift_mm()
        x, y = coordinates_mm(body)
        return resample(body, x + shift_mm[:, :1], y + shift_mm[:, 1:])

    def _airway_shift_mm(self) -> Tensor:
        """Small hollows move even where bone is near, as the throat does in front of the spine."""
        hollow = (self.ct < _GAS_ATTENUATION) & (blur((self.ct > TISSUE_FROM_ATTENUATION).float(), 12.0) > 0.65)
        nearness = (4 * blur(hollow.float(), 3.0)).clamp(max=1)
        reach_mm = self._strength(self.config.airway_motion_mm, self.config.airway_motion_chance)
        return self.draw.smooth_field(self.ct, (20, 20), channels=2) * nearness * reach_mm

    def _shoulders(self, rays: Tensor) -> Tensor:
        """What each ray reads too low: behind both shoulders, nearly all that arrives is scatter."""
        config, draw = self.config, self.draw
        row, _ = draw.place(self.ct > _BONE_ATTENUATION)
        y_mm = coordinates_mm(self.ct)[1][row, 0]
        half_height_mm = draw.uniform(config.shoulders_half_height_mm)
        shadow = ray_effects.shoulders_shadow(rays, y_mm, half_height_mm, draw.uniform(config.shoulders_spread_rad))
        return shadow * self._strength(config.shoulders_attenuation, config.shoulders_chance)

    def _attenuate(self, body: Tensor, ideal: Tensor) -> Tensor:
        config, draw = self.config, self.draw
        per_view = ideal[..., :1]
        rhythm = torch.where(
            draw.chance(0.5), draw.smooth_field(per_view, (40, 1)), draw.smooth_field(per_view, (8, 1))
        )
        moved = self.projector.project(self._moved(body)).clamp(min=0)
        rays = ray_effects.motion(ideal, moved, torch.sigmoid(5 * rhythm - 2))
        rays = ray_effects.beam_hardening(rays, self._strength(config.hardening_per_attenuation))
        beam = ray_effects.bow_tie(
            rays, self.field_mm, draw.sometimes(config.bow_tie_chance, config.bow_tie_attenuation)
        )
        to_primary = torch.where(
            draw.chance(config.overcorrected_chance),
            -draw.log_uniform(config.overcorrected_scatter_to_primary),
            draw.log_uniform(config.scatter_to_primary),
        )
        rays = ray_effects.scatter(rays, beam, to_primary * self.severity, draw.uniform(config.scatter_width_mm))
        if not self.metal.any():
            return rays
        through_metal = self.projector.project(self.metal * draw.uniform(config.metal_density)).clamp(min=0)
        return ray_effects.metal_streaks(rays, through_metal, draw.log_uniform(config.metal_hardening))

    def _detect(self, rays: Tensor) -> Tensor:
        config, draw = self.config, self.draw
        rays = ray_effects.drift(rays, self._strength(config.drift_attenuation) * draw.smooth_field(rays, (6, 8)))
        pixel_error = draw.smooth_field(rays[..., :1, :], (1, 160))
        rays = ray_effects.rings(rays, self._strength(config.ring_attenuation, config.ring_chance) * pixel_error)
        photons = draw.log_uniform(config.photons_per_ray) / (0.1 + self.severity + self.sparse)
        if config.shoulders_chance:
            shadow = self._shoulders(rays)
            rays, photons = rays - shadow, photons * torch.exp(-_SHOULDERS_STARVATION * shadow)
        rays = ray_effects.quantum_noise(rays, photons, draw.uniform(config.noise_blur_mm))
        rays = ray_effects.truncation(rays, self.field_mm, draw.log_uniform(config.extrapolation_mm))
        view = torch.arange(VIEWS, device=rays.device)[:, None]
        breathing_rad = 2 * math.pi * view / draw.uniform(config.breath_views) + draw.smooth_field(
            rays[..., :1], (24, 1)
        )
        share = torch.where(self.sparse, draw.uniform(config.sparse_view_share), 1.0)
        return ray_effects.sparse_views(rays, breathing_rad, share)

    def _miscalibrate(self, image: Tensor) -> Tensor:
        config, draw = self.config, self.draw
        image = image_effects.calibrate(image, self.ct, self.field)
        uncalibrated = draw.chance(config.uncalibrated_chance)
        error = torch.where(
            uncalibrated, self._strength(config.uncalibrated_gain_error), self._strength(config.gain_error)
        )
        image = image_effects.gain(image, error)
        image = image_effects.gain(image, self._strength(config.patchiness) * draw.smooth_field(image, (5, 5)))
        if config.blotch_chance:
            image = image_effects.gain(image, self._blotches())
        tilt = self._strength(config.tilt, config.tilt_chance) * draw.smooth_field(image, (2, 2))
        image = image_effects.gain(image, tilt)
        depth = self._strength(config.cupping, config.cupping_chance)
        image = image_effects.cupping(image, self.field_mm, depth, draw.uniform(config.cupping_power))
        depth, power = (
            self._strength(config.crescent_log_gain, config.crescent_chance),
            draw.uniform(config.crescent_power),
        )
        image = image_effects.crescent(image, self.field_mm, depth, power, draw.uniform((-math.pi, math.pi)))
        veil = self._strength(config.haze_density, config.haze_chance) * (1 + 0.25 * draw.smooth_field(image, (3, 3)))
        image = image_effects.haze(image, veil, draw.uniform((0, 1)))
        rim, width_mm = self._strength(config.rim_gain, config.rim_chance), draw.log_uniform(config.rim_width_mm)
        image = image_effects.bright_rim(image, self.ct * ~self.field, self.field_mm, rim, width_mm)
        ring = self._strength(config.edge_ring_density, config.edge_ring_chance)
        ring = ring * (1 + draw.sometimes(0.6, (0, 1)) * draw.smooth_field(image, (3, 3))).clamp(
            min=0
        )  # often one-sided
        return image_effects.edge_ring(image, self.field_mm, ring, draw.log_uniform(config.edge_ring_mm))

    def _blotches(self) -> Tensor:
        knots = round(self.ct.shape[-1] * WORKING_PIXEL_MM / _BLOTCH_SPACING_MM)
        strength = self._strength(self.config.blotchiness, self.config.blotch_chance)
        return strength * self.draw.smooth_field(self.ct, (knots, knots))

    def _not_blanked(self) -> Tensor:
        """Some archives set everything around the body to air."""
        tissue = (self.ct > TISSUE_FROM_ATTENUATION).float()
        near_body = blur(tissue, self.draw.uniform((3, 12))) > 0.1
        enclosed = blur(tissue, 30.0) > 0.4
        return near_body | enclosed | ~self.draw.chance(self.config.blanked_surroundings_chance)
