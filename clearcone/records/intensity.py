"""What a scan's stored values mean: HU, HU with an offset or a wrong gain, or MR intensity."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import Code, InputError
from clearcone.records import levels
from clearcone.records.geometry import AxialView
from clearcone.records.padding import padding_mask, padding_values
from clearcone.records.scan import Scan
from clearcone.units import AIR_HU, HU_PER_ATTENUATION

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", NDArray[np.float32], "Tensor")

PADDING_BELOW_AIR = 200  # what lies further below air is not known to be air
_AIR_SPREAD_HU = 200
_USUAL_TISSUE_ATTENUATION, _CORRECTED_TISSUE_ATTENUATION = (0.7, 1.15), (0.15, 2.6)
_CALIBRATED_TISSUE_ATTENUATION = (0.8, 1.2)  # from a fat patient to an acrylic phantom
_HAZE_ATTENUATION = 0.04  # a scan of air alone has no more
_MR_TOP_PERCENTILE, _MR_TOP_ATTENUATION = 99, 2.0
_MR_SAMPLED_VOXELS = 500_000


@dataclass(frozen=True)
class Scale:
    """The stored value of air, and the step from air to water; and the result's value of air."""

    air: float
    per_attenuation: float
    result_air: float
    gain: float = 1.0  # that brings a scanner's uncalibrated values near HU
    notes: tuple[str, ...] = ()  # what the user should be told

    @property
    def hu_offset(self) -> float:
        return self.air - self.result_air

    def to_attenuation(self, stored: Values) -> Values:
        """Takes a float32 copy of the stored values, and uses it up. Padding and all else below air becomes air."""
        stored -= self.air
        stored *= self.gain / self.per_attenuation
        return stored.clip(min=0)


def interpret(
    scan: Scan, modality: str = "ct", *, hu_offset: float | None = None, is_calibrated: bool = False
) -> tuple[AxialView, Scale]:
    """The voxels of a "ct" or "mr" scan, with any padding below air, and their scale.

    `hu_offset` is what was added to HU when the scan was stored. A scan that `is_calibrated` gets no gain.
    """
    if scan.header.modality.lower() not in ("", modality):
        cause = f"The scan is {scan.header.modality}, but the model is for {modality.upper()}."
        raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
    view = AxialView(scan.image)
    lowest, highest = float(view.slice_ranges[0].min()), float(view.slice_ranges[1].max())
    if not np.isfinite([lowest, highest]).all():
        raise InputError("The image holds NaN or infinite values.")
    if view.voxels.dtype.itemsize == 1:
        raise InputError("The image has 8-bit voxels, which cannot hold a scan's range. Export it with 16 bits.")
    if modality == "mr":
        return view, _mr_scale(view, lowest, highest)
    padding = padding_values(view.voxels[~view.is_blank] if view.is_blank.any() else view.voxels)
    scale = _ct_scale(levels.Sample(view, padding), lowest, highest, hu_offset, is_calibrated)
    if like_matter := [value for value in padding if value > scale.air + _AIR_SPREAD_HU]:
        voxels = view.voxels.astype(np.float32, order="C")
        voxels[padding_mask(view.voxels, like_matter, scale.air + _AIR_SPREAD_HU)] = scale.air - 2 * PADDING_BELOW_AIR
        view = AxialView(view.to_image(voxels))
    return view, scale


def to_hu(view: AxialView, scale: Scale) -> NDArray[np.float32]:
    """A whole CT or CBCT, with padding and blank slices as air."""
    hu = np.empty(view.voxels.shape, np.float32)
    for section, stored in zip(hu, view.voxels, strict=True):  # a slice stays in the processor's cache
        section[:] = scale.to_attenuation(stored.astype(np.float32)) * HU_PER_ATTENUATION + AIR_HU
    hu[view.is_blank] = AIR_HU
    return hu


def _mr_scale(view: AxialView, lowest: float, highest: float) -> Scale:
    if lowest < levels.HIGHEST_AIR_HU:
        raise InputError(f"The model is for MR, but values down to {lowest:g} look like CT.", Code.WRONG_KIND_OF_SCAN)
    stride = max(1, int(np.sqrt(view.voxels.size / _MR_SAMPLED_VOXELS)))
    top = float(
        np.percentile(view.voxels[~view.is_blank | view.is_blank.all(), ::stride, ::stride], _MR_TOP_PERCENTILE)
    )
    if top - lowest < levels.FEWEST_DISTINCT_VALUES or highest > np.iinfo(np.int16).max:
        raise InputError(f"MR from {lowest:g} to {highest:g} would not survive in int16. Scale it to about 0..1000.")
    return Scale(lowest, (top - lowest) / _MR_TOP_ATTENUATION, lowest)


def _ct_scale(
    sample: levels.Sample,
    lowest: float,
    highest: float,
    hu_offset: float | None,
    is_calibrated: bool,
) -> Scale:
    notes, is_stated = [], hu_offset is not None
    if not is_stated:
        levels.check_not_sunken(sample)
    if hu_offset:
        levels.check_stated_offset(sample, highest, hu_offset)
    elif not is_stated and (hu_offset := levels.evident_offset(sample, lowest)):
        hu_offset = levels.calibrated_offset(sample) if is_calibrated else hu_offset
        notes.append(f"The image's air lies near 0, so {hu_offset} was taken off to give HU.")
    elif lowest >= 0:
        raise levels.not_hu("The image is not in HU: it has no negative values. Is it MR or a label map?")
    hu_offset = hu_offset or 0
    if lowest - hu_offset > levels.HIGHEST_AIR_HU:
        raise levels.not_hu(f"The image holds no air, so is not in HU: its lowest value is {lowest - hu_offset:g}.")
    air, gain = AIR_HU + hu_offset, 1.0
    level = levels.soft_tissue_level((sample.cells - air) / HU_PER_ATTENUATION)
    found = f"The scan's soft tissue lies near {level * HU_PER_ATTENUATION + AIR_HU:.0f} HU"
    least, most = _CALIBRATED_TISSUE_ATTENUATION if is_calibrated else _CORRECTED_TISSUE_ATTENUATION
    if least < level < most:
        if not is_calibrated and not _USUAL_TISSUE_ATTENUATION[0] < level < _USUAL_TISSUE_ATTENUATION[1]:
            gain = levels.NORMAL_TISSUE_ATTENUATION / level
            notes.append(f"{found}, so its values were scaled by {gain:.2f}.")
    elif level > _HAZE_ATTENUATION and not is_stated:
        raise levels.not_hu(f"{found}, so its values are not HU.")
    return Scale(air, HU_PER_ATTENUATION, AIR_HU, gain, tuple(notes))
