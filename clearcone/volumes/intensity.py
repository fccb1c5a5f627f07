"""What a scan's stored values mean: HU, HU with an offset, or MR intensity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.units import AIR_HU, HU_PER_DENSITY
from clearcone.volumes.formats import MODALITY_KEY
from clearcone.volumes.geometry import AxialView

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", NDArray[np.float32], "Tensor")

USUAL_OFFSET_HU = 1024
_HIGHEST_AIR_HU = -200  # every real scan has air, lung or gas below this
_OFFSET_SOFT_TISSUE = (550, 1400)
_OFFSET_AIR_CEILING = 300
_OFFSET_TISSUE_SPREAD = 0.45  # between the quartiles, over the median: MR spreads wider
_FEWEST_DISTINCT_VALUES = 32
_MR_TOP_PERCENTILE, _MR_TOP_DENSITY = 99, 2.0
_SAMPLED_VOXELS = 500_000


@dataclass(frozen=True)
class Scale:
    """The stored value of air, and the step from air to water; and the result's value of air."""

    air: float
    per_density: float
    result_air: float
    notes: tuple[str, ...] = ()  # what the user should be told

    def to_density(self, stored: Values) -> Values:
        """Takes a float32 copy of the stored values, and uses it up. Padding and all else below air becomes air."""
        stored -= self.air
        stored *= 1 / self.per_density
        return stored.clip(min=0)


def scale_of(view: AxialView, modality: str, *, hu_offset: float | None = None) -> Scale:
    """The scale of a "ct" or "mr" scan. `hu_offset` is what was added to HU when the scan was stored."""
    stated = view.image.GetMetaData(MODALITY_KEY) if view.image.HasMetaDataKey(MODALITY_KEY) else modality
    if stated.strip().lower() != modality:
        raise InputError(f"The scan is {stated.strip()}, but the model is for {modality.upper()}.")
    voxels = view.voxels
    lowest, highest = float(voxels.min()), float(voxels.max())
    if not np.isfinite([lowest, highest, hu_offset or 0]).all():
        raise InputError("The image or its offset holds NaN or infinite values.")
    if voxels.dtype.itemsize == 1:
        raise InputError("The image has 8-bit voxels, which cannot hold a scan's range. Export it with 16 bits.")
    if modality == "mr":
        if lowest < _HIGHEST_AIR_HU:
            raise InputError(f"The model is for MR, but values down to {lowest:g} look like CT.")
        top = float(np.percentile(_sample(voxels), _MR_TOP_PERCENTILE))
        if top - lowest < _FEWEST_DISTINCT_VALUES or highest > np.iinfo(np.int16).max:
            raise InputError(
                f"MR from {lowest:g} to {highest:g} would not survive in int16. Scale it to about 0..1000."
            )
        return Scale(lowest, (top - lowest) / _MR_TOP_DENSITY, lowest)
    notes: tuple[str, ...] = ()
    if hu_offset is None and lowest >= 0:
        hu_offset = _detect_offset(voxels)
        notes = (f"The image has no negative values, so {hu_offset} was taken off to give HU.",)
    elif hu_offset is None and _is_offset_under_padding(voxels, lowest):
        raise InputError("Apart from its padding, the image looks like HU plus an offset. State that with --hu-offset.")
    hu_offset = hu_offset or 0
    if lowest - hu_offset > _HIGHEST_AIR_HU:
        raise InputError(
            f"The image holds no air, so is not in HU: its lowest value is {lowest - hu_offset:g}. See --hu-offset."
        )
    return Scale(AIR_HU + hu_offset, HU_PER_DENSITY, AIR_HU, notes)


def _sample(voxels: NDArray[Any]) -> NDArray[Any]:
    stride = max(1, int(np.sqrt(voxels.size / _SAMPLED_VOXELS)))
    return voxels[:, ::stride, ::stride].ravel()


def _is_offset_under_padding(voxels: NDArray[Any], lowest: float) -> bool:
    """In true HU, some voxels lie between air and tissue, and far fewer than a quarter are bone."""
    sample = _sample(voxels)
    inner = sample[sample > lowest]
    return bool(
        inner.size and (inner < _HIGHEST_AIR_HU).mean() < 0.01 and (inner > _OFFSET_SOFT_TISSUE[0]).mean() > 0.25
    )


def _detect_offset(voxels: NDArray[Any]) -> int:
    """Some exports store HU plus 1000 or 1024 with no intercept: air near 0, and tissue in a narrow band."""
    sample = _sample(voxels)
    matter = sample[sample > _OFFSET_AIR_CEILING]
    if 0 < matter.size < sample.size and len(np.unique(sample)) >= _FEWEST_DISTINCT_VALUES:
        lower, median, upper = np.percentile(matter, [25, 50, 75])
        low, high = _OFFSET_SOFT_TISSUE
        if low <= median <= high and upper - lower < _OFFSET_TISSUE_SPREAD * median:
            return USUAL_OFFSET_HU
    raise InputError(
        "The image is not in HU: it has no negative values. Is it MR or a label map? "
        "If it is a CBCT stored with an offset, state that with --hu-offset."
    )
