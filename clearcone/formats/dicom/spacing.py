"""How far apart a series' slices lie, and an even grid for a CT whose spacing changes along the patient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import InputError

_GAP_TOLERANCE_SLICES, _DRIFT_TOLERANCE_SLICES = 0.1, 0.25
_ROUNDING_MM = 0.101  # some scanners state positions to a tenth of a millimetre
_SAME_POSITION_MM = 0.01
_HOLE_RATIO = 1.5


@dataclass(frozen=True)
class Spacing:
    heights_mm: NDArray[np.float64]  # of the slices, in rising order
    even_heights_mm: NDArray[np.float64]
    unevenness: str = ""  # a sentence on where the two differ, if they do

    @classmethod
    def of(cls, heights_mm: NDArray[np.float64]) -> "Spacing":
        """Two slices at one height are refused, and so is a gap that stands out from those beside it."""
        gaps_mm = np.diff(heights_mm)
        if gaps_mm.min() < _SAME_POSITION_MM:
            raise InputError(f"Two DICOM slices lie at {heights_mm[gaps_mm.argmin()]:g} mm: one is doubled.")
        evenly_mm = np.linspace(heights_mm[0], heights_mm[-1], len(heights_mm))
        if not (unevenness := _unevenness(heights_mm, evenly_mm)):
            return cls(heights_mm, evenly_mm)
        beside_mm = np.maximum(np.r_[0, gaps_mm[:-1]], np.r_[gaps_mm[1:], 0])
        if (holes := np.flatnonzero(gaps_mm > _HOLE_RATIO * beside_mm)).size:
            raise InputError(_gap_sentence(heights_mm, holes[0], beside_mm[holes[0]]))
        return cls(heights_mm, _finest_grid_mm(heights_mm), unevenness)

    def evened(self, voxels: NDArray[np.float32]) -> NDArray[np.float32]:
        """The slices, interpolated to the even heights."""
        if not self.unevenness:
            return voxels
        places = np.interp(self.even_heights_mm, self.heights_mm, np.arange(len(voxels))).round(3)
        even = np.empty((len(places), *voxels.shape[1:]), np.float32)
        for section, (share, below) in zip(even, zip(*np.modf(places), strict=True), strict=True):
            section[:] = voxels[int(below)]
            if share:
                section += np.float32(share) * (voxels[int(below) + 1] - section)
        return even


def _unevenness(heights_mm: NDArray[np.float64], evenly_mm: NDArray[np.float64]) -> str:
    gaps_mm = np.diff(heights_mm)
    usual_mm = np.percentile(gaps_mm, 50, method="lower")
    worst = int(np.abs(gaps_mm - usual_mm).argmax())
    if abs(gaps_mm[worst] - usual_mm) > max(_GAP_TOLERANCE_SLICES * usual_mm, _ROUNDING_MM):
        return _gap_sentence(heights_mm, worst, usual_mm)
    drift_mm = np.abs(heights_mm - evenly_mm)
    if drift_mm.max() > max(_DRIFT_TOLERANCE_SLICES * usual_mm, _ROUNDING_MM):
        return f"DICOM slices are unevenly spaced: their distance changes at {heights_mm[drift_mm.argmax()]:g} mm."
    return ""


def _gap_sentence(heights_mm: NDArray[np.float64], gap: int, usual_mm: float) -> str:
    return (
        f"DICOM slices are missing or unevenly spaced between {heights_mm[gap]:g} and {heights_mm[gap + 1]:g} mm: "
        f"elsewhere they are {usual_mm:g} mm apart."
    )


def _finest_grid_mm(heights_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    """It passes through the longest run of the closest slices, which lie over the target and so stay as they are."""
    gaps_mm = np.diff(heights_mm)
    changes = np.flatnonzero(np.abs(np.diff(gaps_mm)) > _ROUNDING_MM) + 1
    runs = np.split(np.arange(len(gaps_mm)), changes)
    runs = [run for run in runs if len(run) > 1] or runs  # a single short gap is only where two ranges meet
    finest = min(runs, key=lambda run: (round(gaps_mm[run].mean(), 1), -len(run)))
    step_mm, start_mm = gaps_mm[finest].mean(), heights_mm[finest[0]]
    first, last = (heights_mm[[0, -1]] - start_mm) / step_mm
    return start_mm + step_mm * np.arange(np.ceil(first - 0.25), np.floor(last + 0.25) + 1)
