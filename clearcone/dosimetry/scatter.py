"""The dose of scattered photons, and of the faint fluence around the open field, on coarse rays."""

from collections.abc import Callable

import torch
from torch import Tensor

from clearcone.dosimetry.bundles import RayBundle, as_weights
from clearcone.dosimetry.fluence import Exposure
from clearcone.dosimetry.spread import SIGMAS_MM, Widths, polynomial
from clearcone.dosimetry.transport import Depth, Stretch, Surroundings

_SCATTER_WIDTHS = Widths(25.0, 1000.0, 6)
_SCATTER_REACH_MM, _SURROUNDINGS_MM = 60.0, 20.0


class ScatterBundle(RayBundle):
    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        whole, plain = [one.whole for one in exposures], (torch.tensor([pitch_mm / 3]), torch.ones(1, 1), pitch_mm / 2)
        self._fluence = self._spread(whole, SIGMAS_MM, _SCATTER_WIDTHS.mixture(), pitch_mm)
        self._stray, lit = self._spread([one.stray for one in exposures], *plain)[0], self._spread(whole, *plain)[0]
        self._lit = as_weights(lit)
        self._around = Surroundings(self._step_mm, _SURROUNDINGS_MM / pitch_mm, 1)

    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        own, around, stretch = Depth(self._step_mm), Depth(self._step_mm), Stretch(self._step_mm, _SCATTER_REACH_MM)
        lit_around = self._around.mean(self._lit)

        def dose_in(density: Tensor, along_mm: Tensor) -> Tensor:
            # Scatter comes from the irradiated tissue around a ray, so a small cavity does not act as a slab would.
            water_mm, depth_mm = around.through(self._around.mean(density * self._lit) / lit_around)
            width_mm = (
                stretch.through(water_mm) * self._kernel.scatter_width_mm(depth_mm) * self._isocentre_mm / along_mm
            )
            scatter = polynomial(self._fluence, _SCATTER_WIDTHS.place(width_mm)).mul_(self._kernel.scatter(depth_mm))
            return scatter.addcmul_(self._stray, self._kernel.primary(own.through(density)[1], self._softening))

        return dose_in
