"""What a scan's stored values mean: HU, HU with an offset, or MR intensity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import Code, InputError
from clearcone.records.geometry import AxialView
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, TISSUE_FROM_HU

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", NDArray[np.float32], "Tensor")

USUAL_OFFSET_HU = 1024
HIGHEST_AIR_HU = -200  # every real scan has air, lung or gas below this
_OFFSET_SOFT_TISSUE = (550, 1400)
_OFFSET_AIR_CEILING = 300
_OFFSET_TISSUE_SPREAD = 0.45  # between the quartiles, over the median: MR spreads wider
_FEWEST_DISTINCT_VALUES = 32
_MR_TOP_PERCENTILE, _MR_TOP_ATTENUATION = 99, 2.0
_SAMPLED_VOXELS = 500_000


@dataclass(frozen=True)
class Scale:
    """The stored value of air, and the step from air to water; and the result's value of air."""

    air: float
    per_attenuation: float
    result_air: float
    notes: tuple[str, ...] = ()  # what the user should be told

    @property
    def hu_offset(self) -> float:
        return self.air - self.result_air

    def to_attenuation(self, stored: Values) -> Values:
        """Takes a float32 copy of the stored values, and uses it up. Padding and all else below air becomes air."""
        stored -= self.air
        stored *= 1 / self.per_attenuation
        return stored.clip(min=0)


def scale_of(view: AxialView, modality: str, *, hu_offset: float | None = None, stated_modality: str = "") -> Scale:
    """The scale of a "ct" or "mr" scan. `hu_offset` is what was added to HU when the scan was stored."""
    if stated_modality.lower() not in ("", modality):
        cause = f"The scan is {stated_modality}, but the model is for {modality.upper()}."
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    lowest, highest = float(view.slice_ranges[0].min()), float(view.slice_ranges[1].max())
    if not np.isfinite([lowest, highest]).all():
        raise InputError("The image holds NaN or infinite values.")
    if view.voxels.dtype.itemsize == 1:
        raise InputError("The image has 8-bit voxels, which cannot hold a scan's range. Export it with 16 bits.")
    sample = _sample(view)
    return _mr_scale(sample, lowest, highest) if modality == "mr" else _ct_scale(sample, lowest, highest, hu_offset)


def to_hu(view: AxialView, scale: Scale) -> NDArray[np.float32]:
    """A whole CT or CBCT, with padding and blank slices as air."""
    attenuation = scale.to_attenuation(view.voxels.astype(np.float32, order="C"))
    attenuation[view.is_blank] = 0
    return attenuation * HU_PER_ATTENUATION + AIR_HU


def _sample(view: AxialView) -> NDArray[Any]:
    stride = max(1, int(np.sqrt(view.voxels.size / _SAMPLED_VOXELS)))
    return view.voxels[~view.is_blank | view.is_blank.all(), ::stride, ::stride].ravel()


def _mr_scale(sample: NDArray[Any], lowest: float, highest: float) -> Scale:
    if lowest < HIGHEST_AIR_HU:
        raise InputError(f"The model is for MR, but values down to {lowest:g} look like CT.")
    top = float(np.percentile(sample, _MR_TOP_PERCENTILE))
    if top - lowest < _FEWEST_DISTINCT_VALUES or highest > np.iinfo(np.int16).max:
        raise InputError(f"MR from {lowest:g} to {highest:g} would not survive in int16. Scale it to about 0..1000.")
    return Scale(lowest, (top - lowest) / _MR_TOP_ATTENUATION, lowest)


def _ct_scale(sample: NDArray[Any], lowest: float, highest: float, hu_offset: float | None) -> Scale:
    notes: tuple[str, ...] = ()
    unpadded = sample[sample > lowest]
    if hu_offset:
        _check_stated_offset(unpadded, highest, hu_offset)
    elif hu_offset is None and lowest >= 0:
        hu_offset = _detect_offset(sample)
        notes = (f"The image has no negative values, so {hu_offset} was taken off to give HU.",)
    elif hu_offset is None and _is_offset(unpadded):
        raise _not_hu("Apart from its padding, the image looks like HU plus an offset.")
    hu_offset = hu_offset or 0
    if lowest - hu_offset > HIGHEST_AIR_HU:
        raise _not_hu(f"The image holds no air, so is not in HU: its lowest value is {lowest - hu_offset:g}.")
    return Scale(AIR_HU + hu_offset, HU_PER_ATTENUATION, AIR_HU, notes)


def _check_stated_offset(unpadded: NDArray[Any], highest: float, hu_offset: float) -> None:
    """An offset meant for another scan would turn the body into air."""
    has_air_in_hu = _share(unpadded < HIGHEST_AIR_HU) > 0.05
    loses_body = _share(unpadded > hu_offset + TISSUE_FROM_HU) < 0.2 * _share(unpadded > TISSUE_FROM_HU)
    if (has_air_in_hu and loses_body) or not highest - hu_offset > TISSUE_FROM_HU:
        raise _not_hu(f"Taking {hu_offset:g} off would leave no tissue. Is the image in HU already?")


def _is_offset(unpadded: NDArray[Any]) -> bool:
    """In true HU, some voxels lie between air and tissue, and far fewer than a quarter are bone."""
    return _share(unpadded < HIGHEST_AIR_HU) < 0.01 and _share(unpadded > _OFFSET_SOFT_TISSUE[0]) > 0.25


def _share(mask: NDArray[np.bool_]) -> float:
    return np.count_nonzero(mask) / max(mask.size, 1)


def _detect_offset(sample: NDArray[Any]) -> int:
    """Some exports store HU plus 1000 or 1024 with no intercept: air near 0, and tissue in a narrow band."""
    matter = sample[sample > _OFFSET_AIR_CEILING]
    if 0 < matter.size < sample.size and len(np.unique(sample)) >= _FEWEST_DISTINCT_VALUES:
        lower, median, upper = np.percentile(matter, [25, 50, 75])
        low, high = _OFFSET_SOFT_TISSUE
        if low <= median <= high and upper - lower < _OFFSET_TISSUE_SPREAD * median:
            return USUAL_OFFSET_HU
    raise _not_hu("The image is not in HU: it has no negative values. Is it MR or a label map?")


def _not_hu(cause: str) -> InputError:
    return InputError(
        cause, Code.NOT_HU, "If it is a CBCT stored with an offset, state the right one with --hu-offset."
    )
