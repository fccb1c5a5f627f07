"""The dose of the electrons that the open field sets going, on fine rays."""

from collections.abc import Callable

import torch
from torch import Tensor

from clearcone.dosimetry.beam_model import FOCAL_SPOT_MM
from clearcone.dosimetry.bundles import RayBundle, as_weights
from clearcone.dosimetry.fluence import Exposure
from clearcone.dosimetry.spread import SIGMAS_MM, Widths, polynomial
from clearcone.dosimetry.transport import Depth, Stretch, Surroundings

# These four were fitted to Monte Carlo, in lung and around gas.
_REACH_BUILD_UPS = 0.8  # from how far upstream electrons come
_SIDEWAYS_MM = 6.5  # how far aside a low density is felt
_ORIGINS_MM, _ORIGINS_SHARE = 10.0, 0.6  # how far aside, and how much, the field's own density counts beside it
_STRETCH_PITCH_MM = 4.5
_LEAST_STRETCH, _MOST_STRETCH, _TERMS = 0.5, 25.0, 8


class DirectBundle(RayBundle):
    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        width_mm = self._kernel.primary_width_mm
        self._widths = Widths(width_mm * _LEAST_STRETCH, width_mm * _MOST_STRETCH, _TERMS)
        sigmas_mm = (SIGMAS_MM**2 + max(FOCAL_SPOT_MM, 0.3 * pitch_mm) ** 2).sqrt()  # a sharper edge would alias
        self._fluence = self._spread(
            [one.direct for one in exposures], sigmas_mm, self._widths.mixture(), pitch_mm * 0.6
        )
        stride = max(2, round(_STRETCH_PITCH_MM / pitch_mm))
        self._few = Surroundings(self._step_mm, stride / 4, stride)
        self._aside = Surroundings(self._few.mean(self._step_mm), _SIDEWAYS_MM / (stride * pitch_mm), 1)
        lit = self._few.mean(polynomial(self._fluence, self._widths.place(torch.full_like(self._step_mm, width_mm))))
        self._lit = as_weights(lit)
        self._origins = Surroundings(lit, _ORIGINS_MM / (stride * pitch_mm), 1)

    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        depth = Depth(self._step_mm)
        stretch = Stretch(self._few.mean(self._step_mm), _REACH_BUILD_UPS * self._kernel.build_up_mm)
        width_mm2 = self._few.mean(self._isocentre_mm) * self._kernel.primary_width_mm
        lit_around = self._origins.mean(self._lit)
        borrowed = (1 - self._lit / lit_around).clamp_(min=0) * _ORIGINS_SHARE

        def dose_in(density: Tensor, along_mm: Tensor) -> Tensor:
            water_mm, depth_mm = depth.through(density)
            own = stretch.through(self._few.mean(water_mm)).clamp_(max=_MOST_STRETCH)
            # A tumour's rim also lacks the electrons that the lung beside it has lost.
            wider = torch.maximum(own, self._aside.mean(own.sqrt()).square_())
            # Beside a field, electrons must first get out of the matter in it.
            inside = lit_around / self._origins.mean(self._lit / own)
            width_mm = wider.lerp_(torch.minimum(inside, wider), borrowed).mul_(width_mm2).div_(along_mm)
            fluence = polynomial(self._fluence, self._few.for_all(self._widths.place(width_mm)))
            return fluence.mul_(self._kernel.primary(depth_mm, self._softening))

        return dose_in
