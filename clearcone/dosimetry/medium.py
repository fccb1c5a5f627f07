"""What a beam meets in a scan that has no structures: the patient and what lies on them, without the CT's couch."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from clearcone.dosimetry.frames import down_of
from clearcone.errors import InputError
from clearcone.records.body import body_mask
from clearcone.records.density_table import DensityTable
from clearcone.records.geometry import AxialView
from clearcone.records.levels import HIGHEST_AIR_HU
from clearcone.records.masks import Mask, window_px
from clearcone.units import AIR_HU

_SKIN_MM = 4.0  # the body's outline is no more exact than this
_AIR_DENSITY = 0.06  # noise in air would add up to mm of water on the way to the skin
_MATTER_DENSITY = 0.15  # as in a planning system, the air around the body is given no dose
_MASK_PIXEL_MM = 2.0
_MM3_PER_CC = 1000
_DRAWN_MATERIALS, _DRAWN_SHARE, _LOWEST_AIR_HU = 8, 0.9, -1100


@dataclass(frozen=True, eq=False)
class DoseMedium:
    """All on the scan's grid."""

    density: sitk.Image
    body: sitk.Image
    matter: sitk.Image  # 1 where a dose means something: in the body, and in what else was kept
    couch_cc: float  # the water that what was left out amounts to
    is_cut: bool  # whether the body meets the edge of what was scanned, at a side

    @classmethod
    def of(cls, hu: sitk.Image, table: DensityTable, patient_position: str, *, keep_couch: bool) -> "DoseMedium":
        """`hu` is NaN where nothing was scanned."""
        view = AxialView(hu)
        steps = [max(1, int(_MASK_PIXEL_MM / mm + 0.1)) for mm in view.pixel_mm]
        sparse, pixel_mm = view.voxels[:, :: steps[0], :: steps[1]], tuple(np.multiply(view.pixel_mm, steps))
        body = body_mask(np.nan_to_num(sparse, nan=AIR_HU), pixel_mm)
        if not body.any():
            raise InputError("The scan shows no patient or phantom to calculate a dose in.")
        near = ndimage.maximum_filter(body, [3, *window_px(_SKIN_MM, pixel_mm)])
        under = np.zeros_like(body) if keep_couch else _under(near, patient_position)
        unseen = np.pad(np.isnan(sparse) & ~view.is_blank[:, None, None], ((0,), (1,), (1,)), constant_values=True)
        is_cut = bool((ndimage.maximum_filter(unseen, (1, 3, 3))[:, 1:-1, 1:-1] & body).any())

        def in_full(mask: Mask) -> Mask:
            rows, columns = (
                np.minimum((np.arange(side) + step // 2) // step, count - 1)
                for side, step, count in zip(view.voxels.shape[1:], steps, mask.shape[1:], strict=True)
            )
            return mask.take(rows, 1).take(columns, 2)

        density = np.empty(view.voxels.shape, np.float32)
        for section, values in zip(density, view.voxels, strict=True):
            section[:] = np.nan_to_num(table(values))
        near, under = in_full(near), in_full(under)
        density[~near & (density < _AIR_DENSITY)] = 0
        couch_cc = float(density.sum(where=under) * np.prod(hu.GetSpacing()) / _MM3_PER_CC)
        density[under] = 0
        body = in_full(body)
        body_image, matter = (view.to_image(one.view(np.uint8)) for one in (body, body | (density > _MATTER_DENSITY)))
        return cls(view.to_image(density), body_image, matter, couch_cc, is_cut)


def drawn_hu(image: sitk.Image, hu_offset: float | None) -> sitk.Image | None:
    """A digital phantom's HU, or None for a measured scan. Its even water is no padding, even at the image's edge."""
    values = sitk.GetArrayViewFromImage(image)[:, ::3, ::3].astype(np.float32) - (hu_offset or 0)
    counts = np.sort(np.unique(values[values > HIGHEST_AIR_HU], return_counts=True)[1])
    shows_its_scale = hu_offset is not None or not values.any() or ((values < 0) & (values > _LOWEST_AIR_HU)).any()
    if not (shows_its_scale and counts[-_DRAWN_MATERIALS:].sum() > _DRAWN_SHARE * counts.sum()):
        return None
    return sitk.Cast(image, sitk.sitkFloat32) - (hu_offset or 0)


def _under(body: Mask, patient_position: str) -> Mask:
    """In axial slices: all under the patient, and beside the patient all under their middle."""
    down = down_of(patient_position)
    turns = {(0, 1): 0, (-1, 0): 1, (0, -1): 2, (1, 0): 3}[int(down[0]), int(down[1])]
    upright = np.rot90(body, turns, (1, 2))
    rows = np.arange(upright.shape[1])[:, None]
    middle = np.average(rows[:, 0], weights=upright.sum((0, 2)))
    lowest = np.where(upright.any(1), len(rows) - 1 - upright[:, ::-1].argmax(1), middle)
    return np.rot90(rows > lowest[:, None], -turns, (1, 2))
