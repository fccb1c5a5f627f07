"""A view's fluence on its rays, ready for any anatomy."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from clearcone.dosimetry.fluence import Exposure, Fluence
from clearcone.dosimetry.lattice import Lattice
from clearcone.dosimetry.rays import Rays
from clearcone.dosimetry.views import View
from clearcone.records.plan import Floats

Exposures = Sequence[tuple[Floats, Exposure]]
_UNLIT_WEIGHT, _OUTLINE_CORNERS = 1e-3, 16


def outline_mm(view: View, exposures: Exposures, margin_mm: float) -> Floats:
    """Points in the patient that enclose the open fields at the isocentre."""
    points_mm = np.concatenate([exposure.open_mm.numpy() @ axes[:, :2].T for axes, exposure in exposures])
    turns = np.linspace(0, 2 * np.pi, _OUTLINE_CORNERS, endpoint=False)
    ways = np.stack([np.cos(turns), np.sin(turns)], 1) @ exposures[0][0][:, :2].T
    return view.isocentre_mm + points_mm[(points_mm @ ways.T).argmax(0)] + ways * margin_mm


class RayBundle(ABC):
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


def as_weights(fluence: Tensor) -> Tensor:
    """From just above 0 to about 1, so that a mean by them exists everywhere."""
    return fluence / fluence.max().clamp(min=1e-20) + _UNLIT_WEIGHT
