"""A view's fluence on its rays, ready for any anatomy: a fine bundle for electrons, and a coarse one for the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from clearcone.dosimetry.beam_model import FOCAL_SPOT_MM
from clearcone.dosimetry.fluence import Exposure, Fluence
from clearcone.dosimetry.lattice import Lattice
from clearcone.dosimetry.rays import Rays
from clearcone.dosimetry.spread import SIGMAS_MM, Widths, polynomial
from clearcone.dosimetry.transport import Depth, Stretch, Surroundings
from clearcone.dosimetry.views import View
from clearcone.records.plan import Floats

Exposures = Sequence[tuple[Floats, Exposure]]
# Electrons that come in from the side have travelled further than the build-up alone says. Fitted to Monte Carlo.
_SIDEWAYS_REACH_MM = 7.0
_ELECTRON_SURROUNDINGS_WIDTHS, _STRETCH_PITCH_MM = 0.5, 4.5
_LEAST_STRETCH, _MOST_STRETCH, _TERMS = 0.5, 25.0, 8
_SCATTER_WIDTHS = Widths(25.0, 1000.0, 6)
_SCATTER_REACH_MM, _SURROUNDINGS_MM, _UNLIT_WEIGHT = 60.0, 20.0, 1e-3


def outline_mm(view: View, exposures: Exposures, margin_mm: float) -> Floats:
    """Points in the patient that enclose the open fields at the isocentre."""
    points_mm = np.concatenate([exposure.open_mm.numpy() @ axes[:, :2].T for axes, exposure in exposures])
    turns = np.arange(16) * np.pi / 8
    ways = np.stack([np.cos(turns), np.sin(turns)], 1) @ exposures[0][0][:, :2].T
    return view.isocentre_mm + points_mm[(points_mm @ ways.T).argmax(0)] + ways * margin_mm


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
            along_mm = torch.tensor(distances_mm).to(dose)[:, None, None]
            gray = dose_in(self.rays.gather(density, anatomy, distances_mm), along_mm)
            self.rays.deposit(gray.mul_(along_mm**-2), dose, self._lattice, distances_mm)

    def _spread(self, fluences: list[Fluence], sigmas_mm: Tensor, shares: Tensor, pixel_mm: float) -> Tensor:
        """On the rays, and with each ray's part of the inverse square law."""
        parts = [
            one.spread(sigmas_mm, shares, x, y, pixel_mm) for one, (x, y) in zip(fluences, self._places_mm, strict=True)
        ]
        return torch.stack(parts).sum(0).to(self._device) * self._isocentre_mm**2

    @abstractmethod
    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None: ...

    @abstractmethod
    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        """Gives one slab's dose after another, from its density and its planes' distances along the axis."""


class DirectBundle(Bundle):
    """The electrons that the open field sets going."""

    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        width_mm = self._kernel.primary_width_mm
        self._widths = Widths(width_mm * _LEAST_STRETCH, width_mm * _MOST_STRETCH, _TERMS)
        sigmas_mm = (SIGMAS_MM**2 + max(FOCAL_SPOT_MM, 0.3 * pitch_mm) ** 2).sqrt()  # a sharper edge would alias
        self._fluence = self._spread(
            [one.direct for one in exposures], sigmas_mm, self._widths.mixture(), pitch_mm * 0.6
        )
        around = _ELECTRON_SURROUNDINGS_WIDTHS * width_mm / pitch_mm
        self._around = Surroundings(self._step_mm, around, max(1, round(_STRETCH_PITCH_MM / pitch_mm)))

    def _start(self) -> Callable[[Tensor, Tensor], Tensor]:
        depth, step_mm = Depth(self._step_mm), self._around.mean(self._step_mm)
        stretch = Stretch(step_mm, self._kernel.build_up_mm + _SIDEWAYS_REACH_MM)
        width_mm2 = self._around.mean(self._isocentre_mm) * self._kernel.primary_width_mm

        def dose_in(density: Tensor, along_mm: Tensor) -> Tensor:
            water_mm, depth_mm = depth.through(density)
            width_mm = stretch.through(self._around.mean(water_mm)).mul_(width_mm2).div_(along_mm)
            fluence = polynomial(self._fluence, self._around.for_all(self._widths.place(width_mm)))
            return fluence.mul_(self._kernel.primary(depth_mm, self._softening))

        return dose_in


class ScatterBundle(Bundle):
    """Scattered photons, and the faint fluence around the open field."""

    def _prepare(self, exposures: list[Exposure], pitch_mm: float) -> None:
        whole, plain = [one.whole for one in exposures], (torch.tensor([pitch_mm / 3]), torch.ones(1, 1), pitch_mm / 2)
        self._fluence = self._spread(whole, SIGMAS_MM, _SCATTER_WIDTHS.mixture(), pitch_mm)
        self._stray, lit = self._spread([one.stray for one in exposures], *plain)[0], self._spread(whole, *plain)[0]
        self._lit = lit / lit.max().clamp(min=1e-20) + _UNLIT_WEIGHT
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
