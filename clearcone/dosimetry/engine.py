"""The dose of a photon plan on any anatomy. docs/dose.md has the method."""

from collections.abc import Mapping, Sequence
from itertools import repeat

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from clearcone.compute.device import Runtime, gpu_shortage_as_memory_error
from clearcone.compute.lanes import lane_count, lanes
from clearcone.dosimetry.bundles import RayBundle, outline_mm
from clearcone.dosimetry.direct import DirectBundle
from clearcone.dosimetry.lattice import Lattice, voxels_of
from clearcone.dosimetry.rays import Rays
from clearcone.dosimetry.scatter import ScatterBundle
from clearcone.dosimetry.views import View, views_of
from clearcone.errors import InputError
from clearcone.formats.beam_data import BeamEntry
from clearcone.progress import Progress, part_of, silent
from clearcone.records.plan import Plan

# The distance between rays grows with the work: the side of a square as large as all views' fields together.
_SIDES_MM, _PITCHES_MM = (400, 1000, 1800, 2400), (1.0, 2.5, 2.5, 3.2)
_SCATTER_MM, _SCATTER_MARGIN_MM = 9.0, 150.0
_DIRECT_MARGIN_WIDTHS = 10


class DoseEngine:
    """All that does not depend on the anatomy is done once, here. A call keeps nothing."""

    @gpu_shortage_as_memory_error()
    def __init__(
        self, plan: Plan, grid: sitk.Image, beam_data: Sequence[BeamEntry] = (), device: torch.device | str = "auto"
    ) -> None:
        if plan.unmodelled:
            raise InputError(plan.unmodelled)
        self._device, self._grid = Runtime.choose(str(device)).device, Lattice.of(grid)
        self._fine = Lattice.for_dose_on(grid)
        self._coarse = self._fine.scaled(np.rint(_SCATTER_MM / self._fine.voxel_mm))
        self._bundles: dict[tuple[frozenset[int], type[RayBundle]], list[RayBundle]] = {}
        views = views_of(plan, beam_data)
        with lanes(1) as pool:  # most of this work holds Python's lock
            for view, bundles in zip(views, pool.map(self._bundles_of, views, repeat(len(views))), strict=True):
                for bundle in bundles:
                    self._bundles.setdefault((view.bolus_roi_numbers, type(bundle)), []).append(bundle)

    def _bundles_of(self, view: View, view_count: int) -> list[RayBundle]:
        exposures = list(view.exposures())
        near_mm = outline_mm(view, exposures, _DIRECT_MARGIN_WIDTHS * view.model.kernel.primary_width_mm)
        area_mm2 = np.prod(np.ptp(near_mm @ exposures[0][0][:, :2], axis=0))
        direct_pitch_mm = float(np.interp(np.sqrt(area_mm2 * view_count), _SIDES_MM, _PITCHES_MM))
        kinds = (
            (DirectBundle, self._fine, near_mm, direct_pitch_mm),
            (ScatterBundle, self._coarse, outline_mm(view, exposures, _SCATTER_MARGIN_MM), _SCATTER_MM),
        )
        return [
            kind(view, exposures, rays, lattice, pitch_mm, self._device)
            for kind, lattice, outline, pitch_mm in kinds
            if (rays := Rays.through(lattice, view.source_mm, view.isocentre_mm, outline, pitch_mm))
        ]

    @gpu_shortage_as_memory_error()
    def __call__(
        self, density: sitk.Image, progress: Progress = silent, *, boluses: Mapping[int, sitk.Image] | None = None
    ) -> sitk.Image:
        """The whole course's Gy. Beyond `density`, and where it is NaN, is vacuum.

        `boluses` holds the density that each adds, by ROI number. It counts for the beams that refer to it.
        """
        lattices = {DirectBundle: self._fine, ScatterBundle: self._coarse}
        anatomies = {kind: lattice.around(density) for kind, lattice in lattices.items()}
        doses = {kind: torch.zeros(lattice.size, device=self._device) for kind, lattice in lattices.items()}
        bare = self._on(anatomies[DirectBundle], density)
        added = {number: self._on(anatomies[DirectBundle], image) for number, image in (boluses or {}).items()}
        done, count = 0, sum(map(len, self._bundles.values()))
        for (numbers, kind), bundles in self._bundles.items():
            values = sum((added[number] for number in sorted(numbers & set(added))), bare)
            values = values if kind is DirectBundle else anatomies[kind].averaged(values, anatomies[DirectBundle])
            for order in sorted({tuple(one.rays.order) for one in bundles}):
                own = [one for one in bundles if tuple(one.rays.order) == order]
                share = part_of(progress, done / count, (done := done + len(own)) / count)
                self._deposit(
                    own, values.permute(order).contiguous(), anatomies[kind], doses[kind].permute(order), share
                )
        progress(1.0)
        gray = doses[DirectBundle] + self._fine.interpolated(doses[ScatterBundle], self._coarse)
        return self._grid.image(self._grid.interpolated(gray, self._fine))

    def _deposit(
        self, bundles: list[RayBundle], density: Tensor, anatomy: Lattice, dose: Tensor, progress: Progress
    ) -> None:
        """Each lane has its own sum and its fixed turn, so the result does not depend on which is quicker."""
        sums = dose.new_zeros(min(lane_count(self._device), len(bundles)), *dose.shape)
        with lanes(len(sums)) as pool:
            for first in range(0, len(bundles), len(sums)):
                progress(first / len(bundles))
                list(pool.map(RayBundle.deposit, bundles[first:], repeat(density), repeat(anatomy), sums.unbind()))
        dose += sums.sum(0)

    def _on(self, lattice: Lattice, density: sitk.Image) -> Tensor:
        values = voxels_of(density).to(self._device).nan_to_num_(0, 0, 0).clamp_(min=0)
        return lattice.averaged(values, Lattice.of(density))
