"""A view's fluence on its rays, ready for any anatomy: a fine bundle for electrons, and a coarse one for the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from clearcone.dosimetry.beam_model import FOCAL_SPOT_MM
from clearcone.dosimetry.fluence import Exposure, Fluence
from clearcone.dosimetry.lattice import Lattice
from clearcone.dosimetry.rays import Rays
from clearcone.dosimetry.spread import Ladder, gaussians
from clearcone.dosimetry.transport import Depth, Stretch
from clearcone.dosimetry.views import View
from clearcone.records.plan import Floats

Exposures = Sequence[tuple[Floats, Exposure]]
_SCATTER_LADDER = Ladder(15.0, 9)
_SCATTER_REACH_MM, _SURROUNDINGS_MM = 60.0, 20.0


def outline_mm(view: View, exposures: Exposures, margin_mm: float) -> Floats:
    """The corners of the open fields at the isocentre, in the patient."""
    corners = []
    for axes, exposure in exposures:
        sides = [(float(edges[0]) - margin_mm, float(edges[-1]) + margin_mm) for edges in exposure.direct.edges_mm]
        corners += [view.isocentre_mm + axes[:, :2] @ corner for corner in product(*sides)]
    return np.array(corners)


class Bundle(ABC):
    def __init__(
        self, view: View, exposures: Exposures, rays: Rays, lattice: Lattice, pitch_mm: float, device: torch.device
    ) -> None:
        self.rays, self._lattice, self._kernel, self._device = rays.to(device), lattice, view.model.kernel, device
        directions, source_mm = rays.directions(lattice), view.model.source_distance_mm
        self._step_mm = (directions.norm(dim=-1) * lattice.voxel_mm[rays.axis]).to(device)
        forward = (directions @ torch.tensor(-exposures[0][0][:, 2]).float()).clamp(min=0.1)
        self._isocentre_mm = (source_mm / forward).to(device)  # where each ray meets the isocentre's plane
        crossings_mm = directions * (source_mm / forward[..., None])
        self._places_mm = [(crossings_mm @ torch.tensor(axes[:, :2]).float()).unbind(-1) for axes, _ in exposures]
        self._softening = view.model.softening(torch.hypot(*self._places_mm[0])).to(device)
        self._prepare([exposure for _, exposure in exposures], pitch_mm)

    def deposit(self, density: Tensor, anatomy: Lattice, dose: Tensor) -> None:
        """Both volumes are in the rays' order of axes. `anatomy` continues the bundle's lattice."""
        dose_in = self._start()
        for distances_mm in self.rays.slabs(anatomy, self._lattice):
            shrink = self._isocentre_mm / torch.tensor(distances_mm).to(dose)[:, None, None]
            gray = dose_in(self.rays.gather(density, anatomy, distances_mm), shrink)
            self.rays.deposit(gray.mul_(shrink.square_()), dose, self._lattice, distances_mm)

    def _spread(self, fluences: list[Fluence], ladder: Ladder, pitch_mm: float, sigma_mm: float) -> Tensor:
        parts = (one.spread(ladder, *at, pitch_mm, sigma_mm) for one, at in zip(fluences, self._places_mm, strict=True))
        return torch.stack(list(parts)).sum(0).to(self._device)

    @abstractmethod
    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None: ...

    @abstractmethod
    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        """Gives one slab's dose after another, from its density and from how much smaller it is at the isocentre."""


class DirectBundle(Bundle):
    """The electrons that the open field sets going."""

    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        self._ladder = Ladder(self._kernel.primary_width_mm / 1.5**2, 11)
        sigma_mm = max(FOCAL_SPOT_MM, 0.3 * pitch_mm)  # a sharper edge would alias
        self._rungs = self._spread([one.direct for one in exposures], self._ladder, pitch_mm / 2, sigma_mm)

    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        depth, stretch = Depth(self._step_mm), Stretch(self._step_mm, self._kernel.primary_reach_mm)

        def dose_in(density: Tensor, shrink: Tensor) -> Tensor:
            water_mm, depth_mm = depth.through(density)
            width_mm = stretch.through(water_mm, depth_mm).mul_(shrink).mul_(self._kernel.primary_width_mm)
            return self._ladder.look_up(self._rungs, width_mm).mul_(self._kernel.primary(depth_mm * self._softening))

        return dose_in


class ScatterBundle(Bundle):
    """Scattered photons, and the faint fluence around the open field."""

    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        sharp = Ladder(self._kernel.primary_width_mm, 1)
        self._rungs = self._spread([one.whole for one in exposures], _SCATTER_LADDER, pitch_mm, 0)
        self._stray = self._spread([one.stray for one in exposures], sharp, pitch_mm, pitch_mm / 4)[0]
        self._lit = self._spread([one.whole for one in exposures], sharp, pitch_mm, pitch_mm / 4)[0]
        self._lit += 1e-3 * self._lit.max() + torch.finfo(torch.float32).tiny ** 0.5
        self._rows, self._columns = (
            gaussians(torch.arange(count + 1) - 0.5, torch.arange(count), torch.tensor([_SURROUNDINGS_MM / pitch_mm]))[
                0
            ].to(self._device)
            for count in self._lit.shape
        )

    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        own, around, stretch = Depth(self._step_mm), Depth(self._step_mm), Stretch(self._step_mm, _SCATTER_REACH_MM)
        lit_around = self._rows @ self._lit @ self._columns.T

        def dose_in(density: Tensor, shrink: Tensor) -> Tensor:
            # Scatter comes from the irradiated tissue around a ray, so a small cavity does not act as a slab would.
            water_mm, depth_mm = around.through(self._rows @ (density * self._lit) @ self._columns.T / lit_around)
            width_mm = stretch.through(water_mm, depth_mm).mul_(shrink).mul_(self._kernel.scatter_width_mm(depth_mm))
            scatter = _SCATTER_LADDER.look_up(self._rungs, width_mm).mul_(self._kernel.scatter(depth_mm))
            return scatter.addcmul_(self._stray, self._kernel.primary(own.through(density)[1] * self._softening))

        return dose_in
