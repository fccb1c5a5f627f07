"""Where air and soft tissue lie among a CT's stored values: its offset, and its gain."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import Code, InputError
from clearcone.records.geometry import AxialView
from clearcone.units import AIR_HU, TISSUE_FROM_HU

USUAL_OFFSET_HU, OTHER_OFFSET_HU = 1024, 1000
HIGHEST_AIR_HU = -200  # every real scan has air, lung or gas below this

_SAMPLED_SLICES, _CELL_MM, _FEWEST_CELLS_A_SIDE = 8, 6.0, 8
_OFFSET_SOFT_TISSUE_HU = (550, 2400)
_OFFSET_AIR_SPREAD_HU, _TRUE_AIR_BELOW_HU = 300, -650
_OFFSET_TISSUE_SPREAD = 0.18  # half of all matter lies this near to its median: MR and bone spread wider
_LEAST_THICK_SHARE, _LEAST_AIR_SHARE = 0.25, 0.05
_FAINTEST_TISSUE_HU, _SUNKEN_HU = -850, (-1900, -1100)  # lower still is padding
FEWEST_DISTINCT_VALUES = 32
NORMAL_TISSUE_ATTENUATION = 0.9  # the middle of what uncalibrated scanners give, and the networks were trained on


class Sample:
    """Some of a scan's slices. Their `cells` are means over a few millimetres, in which streaks and noise cancel."""

    def __init__(self, view: AxialView, padding_values: Collection[float]) -> None:
        numbers = np.flatnonzero(~view.is_blank | view.is_blank.all())
        spread = ((np.arange(_SAMPLED_SLICES) + 0.5) * len(numbers) / _SAMPLED_SLICES).astype(int)
        slices = view.voxels[numbers[np.unique(spread)]].astype(np.float32)
        is_other = ~np.isin(slices, list(padding_values))
        self.padding_values = padding_values
        self.measured = slices[:, ::3, ::3][is_other[:, ::3, ::3]]
        slices[~_between_first_and_last(is_other)] = np.nan  # within the field, air is often clipped to that value
        self.cells = slices  # NaN wherever they touch padding
        for axis, mm in enumerate(view.pixel_mm, 1):
            size = max(1, min(round(_CELL_MM / mm), slices.shape[axis] // _FEWEST_CELLS_A_SIDE))
            starts = np.arange(0, slices.shape[axis] - size + 1, size)
            self.cells = sum((self.cells.take(starts + step, axis) for step in range(size)), np.float32(0)) / size


def soft_tissue_level(attenuation: NDArray[Any]) -> float:
    """The median of what is over half as dense as soft tissue. It scales exactly with the values, and is 0 for air."""
    matter = attenuation[attenuation > 0]
    if not matter.size:
        return 0.0
    level = np.percentile(matter, 98)
    for _ in range(5):
        level = np.median(matter[matter > level / 2])
    return float(level)


def evident_offset(sample: Sample, lowest: float) -> int:
    """Some exports store HU plus 1000 or 1024 with no intercept: air near 0, and tissue in a narrow band above.

    Padding, streaks and resampling can all put negative values into such a scan, so those alone prove nothing.
    """
    cells, tissue = sample.cells, _offset_tissue_level(sample)
    is_measured = ~np.isnan(cells)
    true_air = _share(cells[is_measured] < _TRUE_AIR_BELOW_HU)
    if tissue >= _OFFSET_SOFT_TISSUE_HU[0]:
        enough = max(_LEAST_AIR_SHARE, 3 * true_air)
        # Lungs lie near 0 at twice the gain too, so only what surrounds the body is proof.
        if lowest > TISSUE_FROM_HU or _share(_offset_air(sample)[is_measured]) > enough:
            return USUAL_OFFSET_HU
        if _share(sample.measured < TISSUE_FROM_HU) < 0.002:
            raise not_hu("Apart from its padding, the image looks like HU plus an offset.")
    elif tissue and not true_air and _share(np.abs(cells[is_measured]) < _OFFSET_AIR_SPREAD_HU / 4) > 0.15:
        raise not_hu(
            f"The image is not in HU: its air seems to lie near 0, and its tissue near {tissue:.0f}. Is it MR?"
        )
    return 0


def calibrated_offset(sample: Sample) -> int:
    """Which of the two a CT has. Unlike a CBCT's, its air is at -1000 HU, and so tells them apart."""
    air = sample.cells[_offset_air(sample)]
    if air.size > _LEAST_AIR_SHARE * sample.cells.size:
        return min((USUAL_OFFSET_HU, OTHER_OFFSET_HU), key=lambda offset: abs(np.median(air) - offset - AIR_HU))
    if USUAL_OFFSET_HU + AIR_HU in sample.padding_values:
        return USUAL_OFFSET_HU
    raise not_hu(
        f"The image is HU plus {OTHER_OFFSET_HU} or {USUAL_OFFSET_HU}, and shows too little air to tell which."
    )


def check_not_sunken(sample: Sample) -> None:
    """An intercept that was applied twice leaves fat and lung below air, and little but bone above it.

    Streaks can put as much below air, but beside a body that is thick or bright.
    """
    cells = sample.cells
    sunken, is_matter = ((cells > _SUNKEN_HU[0]) & (cells < _SUNKEN_HU[1])).sum(), cells > _FAINTEST_TISSUE_HU
    most = max(is_matter.sum(), 4 * (cells > TISSUE_FROM_HU).sum()) if _is_thick(is_matter) else is_matter.sum() / 4
    if sunken > most:
        raise not_hu("Much of the image lies below air, as when an intercept of -1000 or -1024 was applied twice.")


def check_stated_offset(sample: Sample, highest: float, hu_offset: float) -> None:
    """An offset meant for another scan would turn the body into air."""
    values = sample.measured
    has_air_in_hu = _share(values < HIGHEST_AIR_HU) > 0.05
    loses_body = _share(values > hu_offset + TISSUE_FROM_HU) < 0.2 * _share(values > TISSUE_FROM_HU)
    if (has_air_in_hu and loses_body and not _offset_tissue_level(sample)) or highest - hu_offset <= TISSUE_FROM_HU:
        raise not_hu(f"Taking {hu_offset:g} off would leave no tissue. Is the image in HU already?")


def not_hu(cause: str) -> InputError:
    return InputError(cause, Code.NOT_HU, "If it is stored with an offset, state the right one with --hu-offset.")


def _offset_air(sample: Sample) -> NDArray[np.bool_]:
    """The cells near 0 that lie around the body."""
    return (np.abs(sample.cells) < _OFFSET_AIR_SPREAD_HU) & ~_between_first_and_last(
        sample.cells > _OFFSET_AIR_SPREAD_HU
    )


def _offset_tissue_level(sample: Sample) -> float:
    """The value of a body that lies well above 0, or else 0. Bone does too, but is thinner and less even."""
    is_matter = sample.cells > _OFFSET_AIR_SPREAD_HU
    if not _is_thick(is_matter) or _share(is_matter[~np.isnan(sample.cells)]) < 0.05:
        return 0.0
    median = soft_tissue_level(matter := sample.cells[is_matter])
    is_even = (
        np.median(np.abs(matter[matter > median / 2] - median)) < _OFFSET_TISSUE_SPREAD * median
        and median <= _OFFSET_SOFT_TISSUE_HU[1]
    )
    return median if is_even and len(np.unique(sample.measured)) >= FEWEST_DISTINCT_VALUES else 0.0


def _is_thick(mask: NDArray[np.bool_]) -> bool:
    inner = mask[:, 1:-1, 1:-1] & mask[:, 2:, 1:-1] & mask[:, :-2, 1:-1] & mask[:, 1:-1, 2:] & mask[:, 1:-1, :-2]
    return bool(inner.sum() > _LEAST_THICK_SHARE * mask.sum())


def _between_first_and_last(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """In each row, everything from its first true value to its last."""
    return np.logical_or.accumulate(mask, -1) & np.logical_or.accumulate(mask[..., ::-1], -1)[..., ::-1]


def _share(mask: NDArray[np.bool_]) -> float:
    return np.count_nonzero(mask) / max(mask.size, 1)
