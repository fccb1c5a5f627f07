"""A beam's quality, output and head: as the site states them, or else typical of its nominal energy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from clearcone.dosimetry.kernel import Kernel
from clearcone.dosimetry.spread import SIGMAS_MM, mixture
from clearcone.formats.beam_data import BeamEntry, stated_for
from clearcone.records.plan import Beam

JAW_TRANSMISSION, BLOCK_TRANSMISSION = 0.002, 0.035
FOCAL_SPOT_MM = 0.6  # the standard deviation of its blur at the isocentre
HEAD_SCATTER_PARTS = ((0.6, 25.0), (0.4, 80.0))  # each one's share, and its standard deviation in mm

_TPR_BY_MV = {4: 0.62, 6: 0.668, 8: 0.71, 10: 0.738, 15: 0.762, 18: 0.78, 25: 0.8}
_UNFLATTENED_TPR_BY_MV = {4: 0.6, 6: 0.63, 7: 0.675, 10: 0.707, 18: 0.76}
_HEAD_SCATTER, _UNFLATTENED_HEAD_SCATTER = 0.09, 0.04
_LEAF_TRANSMISSION, _LEAF_GAP_MM = 0.015, 1.4  # of leaves that sit below two pairs of jaws
_TERTIARY_PAIRS = {26, 60}  # Varian's do, and are told by their number
_SOLE_LEAF_TRANSMISSION, _SOLE_LEAF_GAP_MM = 0.005, 0.2  # leaves that replace jaws are thicker, and set by their dose
_MATCHED_PAIRS = 80  # Elekta's, whose unflattened beams are tuned to the quality of its flattened ones
_HORNS, _HORNS_MM = 0.05, 80.0
_PEAK_MM_MV, _PEAK_POWER = 1450.0, 1.4  # an unflattened beam falls to half at this many mm over its MV
_SOFTENING_PER_MM, _UNFLATTENED_SOFTENING_PER_MM, _MOST_SOFTENED_MM = 5e-4, 1e-4, 250.0
_REFERENCE_HALF_FIELD_MM = 50.0


@dataclass(frozen=True, kw_only=True)
class BeamModel:
    energy_mv: float
    is_unflattened: bool
    source_distance_mm: float
    tpr_20_10: float
    head_scatter: float  # its share of an endless field's fluence
    leaf_transmission: float
    leaf_gap_mm: float
    cgy_per_mu: float = 1.0
    calibration_depth_mm: float | None = None  # that of the highest dose
    calibration_ssd_mm: float = 1000.0
    profile: tuple[tuple[float, float], ...] | None = None

    @classmethod
    def of(cls, beam: Beam, beam_data: Sequence[BeamEntry] = ()) -> "BeamModel":
        pairs = {bank.positions_mm.shape[2] for bank in beam.banks}
        is_softer, is_tertiary = beam.is_unflattened and _MATCHED_PAIRS not in pairs, bool(pairs & _TERTIARY_PAIRS)
        tprs = _UNFLATTENED_TPR_BY_MV if is_softer else _TPR_BY_MV
        typical: dict[str, Any] = {
            "tpr_20_10": float(np.interp(beam.energy_mv, list(tprs), list(tprs.values()))),
            "head_scatter": _UNFLATTENED_HEAD_SCATTER if beam.is_unflattened else _HEAD_SCATTER,
            "leaf_transmission": _LEAF_TRANSMISSION if is_tertiary else _SOLE_LEAF_TRANSMISSION,
            "leaf_gap_mm": _LEAF_GAP_MM if is_tertiary else _SOLE_LEAF_GAP_MM,
        }
        return cls(
            energy_mv=beam.energy_mv,
            is_unflattened=beam.is_unflattened,
            source_distance_mm=beam.source_distance_mm,
            **typical | stated_for(beam, beam_data),
        )

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(self.tpr_20_10)

    def off_axis(self, radius_mm: Tensor) -> Tensor:
        """The open beam's fluence, which is 1 on the axis."""
        if self.profile:
            radii, values = np.array(self.profile).T
            return torch.from_numpy(np.interp(radius_mm.numpy(), radii, values / values[0])).float()
        if self.is_unflattened:
            return 1 / (1 + (radius_mm * self.energy_mv / _PEAK_MM_MV) ** _PEAK_POWER)
        return 1 + _HORNS * (1 - torch.exp(-((radius_mm / _HORNS_MM) ** 2)))

    def softening(self, radius_mm: Tensor) -> Tensor:
        """How much faster than on the axis a ray is attenuated, for having passed less of the filter."""
        per_mm = _UNFLATTENED_SOFTENING_PER_MM if self.is_unflattened else _SOFTENING_PER_MM
        return 1 + per_mm * radius_mm.clamp(max=_MOST_SOFTENED_MM)

    @cached_property
    def gy_per_mu(self) -> float:
        """Scales the kernel's dose, so that the calibration's field gives the calibration's dose."""
        depth_mm = (
            torch.arange(5.0, 60) if self.calibration_depth_mm is None else torch.tensor([self.calibration_depth_mm])
        )
        shrink = self.source_distance_mm / (self.calibration_ssd_mm + depth_mm)
        side_mm = torch.arange(0.25, _REFERENCE_HALF_FIELD_MM, 0.5)
        fluence = self.off_axis(torch.hypot(side_mm, side_mm[:, None]))

        def on_axis(own_mm: float) -> Tensor:
            sigmas_mm = (SIGMAS_MM**2 + own_mm**2).sqrt()[:, None]
            shares = torch.erf(torch.arange(len(side_mm) + 1) * 0.5 / (sigmas_mm * math.sqrt(2))).diff()
            return ((shares @ fluence) * shares).sum(1)

        blurred = (1 - self.head_scatter) * on_axis(FOCAL_SPOT_MM)
        blurred += self.head_scatter * sum(share * on_axis(sigma_mm) for share, sigma_mm in HEAD_SCATTER_PARTS)
        dose = self.kernel.primary(depth_mm) * (mixture(self.kernel.primary_width_mm * shrink) @ blurred)
        dose += self.kernel.scatter(depth_mm) * (mixture(self.kernel.scatter_width_mm(depth_mm) * shrink) @ blurred)
        return self.cgy_per_mu / 100 / float((dose * shrink**2).max())
