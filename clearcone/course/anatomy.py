"""The patient as the beams meet them, in the plan's frame: skin, density, and what the plan adds to that."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.records.contours import Roi
from clearcone.records.density_table import DensityTable
from clearcone.records.geometry import corners_mm
from clearcone.records.masks import box_around
from clearcone.registration.resampling import averaged, on_grid_of, upright_grid
from clearcone.units import AIR_HU

Voxels = NDArray[np.float32]
Shapes = Mapping[Roi, sitk.Image]  # the share of each voxel that a structure fills

VOXEL_MM = 2.0
_MATTER_FROM_HU, _SKIN_HU = -800, -100
_ROOM_MM = 30.0  # for a patient who has grown, or lies elsewhere
_THINNEST_EDIT_VOXELS = 3


@dataclass(frozen=True, eq=False)
class Anatomy:
    """All on one coarse grid."""

    body: sitk.Image  # the share of each voxel that lies within the skin
    density: sitk.Image
    boluses: dict[int, sitk.Image]  # by ROI number: the density that each adds, for the beams that use it


class Room:
    """What stays as the plan has it: the couch, immobilisation and bolus. The treatment room's own do not count."""

    def __init__(self, ct: sitk.Image, shapes: Shapes, bolus_numbers: Sequence[int], table: DensityTable) -> None:
        self._table, self._bolus_numbers = table, bolus_numbers
        self.grid = _grid_around(ct, [shares for roi, shares in shapes.items() if roi.is_equipment])
        hu = self.sampled(ct, AIR_HU)
        self._planned_body = _body(hu)
        self._external = next((self.sampled(shares) for roi, shares in shapes.items() if roi.is_external), None)
        apart = ndimage.maximum_filter(self._planned_body, 3, axes=(1, 2)) == 0
        self._surroundings = self._density(hu) * apart * (1 if self._external is None else self._external)
        self.planned = self._anatomy(hu, self._planned_body, shapes)

    def holding(self, sct: sitk.Image, deformed_ct: sitk.Image, shapes: Shapes) -> tuple[Anatomy, Anatomy]:
        """The room with each scan's patient in it. Both get the sCT's skin, as a deformation follows that in part."""
        own_hu, other_hu = (self.sampled(scan, AIR_HU) for scan in (sct, deformed_ct))
        with ThreadPoolExecutor() as pool:
            body, other_body = pool.map(_body, (own_hu, other_hu))
        other_hu = np.where(np.minimum(body, other_body) == 1, other_hu, own_hu)
        return self._anatomy(own_hu, body, shapes), self._anatomy(other_hu, body, shapes)

    def _anatomy(self, hu: Voxels, body: Voxels, shapes: Shapes) -> Anatomy:
        """Smaller density overrides go over larger ones, as a couch's core over its shell."""
        density = np.where(body > 0, self._density(hu), self._surroundings)
        overrides = [
            (body if roi.is_external else self.sampled(shares) * (1 - body * roi.is_equipment), roi.density)
            for roi, shares in shapes.items()
            if roi.density is not None and not self._is_bolus(roi)
        ]
        for shares, value in sorted(overrides, key=lambda override: -override[0].sum()):
            density += shares * (value - density)
        # A bolus that was on the patient during the CBCT is there already.
        boluses = {
            roi.number: self._image(((roi.density or 1) * self.sampled(shares) - density).clip(min=0))
            for roi, shares in shapes.items()
            if roi.number in self._bolus_numbers
        }
        return Anatomy(self._image(body), self._image(density), boluses)

    def external_of(self, anatomy: Anatomy) -> sitk.Image:
        """The anatomy's skin, with what the planner added to the external contour or cut from it."""
        body = sitk.GetArrayFromImage(anatomy.body)
        if self._external is not None:
            added, cut = (
                ndimage.grey_opening((sign * (self._external - self._planned_body)).clip(min=0), _THINNEST_EDIT_VOXELS)
                for sign in (1, -1)
            )
            body = (body + added - ndimage.grey_dilation(cut, _THINNEST_EDIT_VOXELS)).clip(0, 1)
        return self._image(body)

    def sampled(self, image: sitk.Image, outside: float = 0) -> Voxels:
        if image.GetPixelID() == sitk.sitkFloat32:  # averaging drops what fills no whole voxel
            image = sitk.ConstantPad(image, (0, 0, 0), [round(VOXEL_MM / mm) for mm in image.GetSpacing()])
        return sitk.GetArrayFromImage(sitk.Resample(averaged(image, VOXEL_MM), self.grid, defaultPixelValue=outside))

    def _is_bolus(self, roi: Roi) -> bool:
        return roi.kind == "BOLUS" or roi.number in self._bolus_numbers

    def _density(self, hu: Voxels) -> Voxels:
        return self._table(hu).astype(np.float32)

    def _image(self, voxels: Voxels) -> sitk.Image:
        return on_grid_of(self.grid, voxels.astype(np.float32, copy=False))


def _body(hu: Voxels) -> Voxels:
    """The body's share of each voxel, which places the skin finer than the grid."""
    mask = body_mask(hu, (VOXEL_MM, VOXEL_MM))
    inner, near = (extreme(mask, 3, axes=(1, 2)) for extreme in (ndimage.minimum_filter, ndimage.maximum_filter))
    return np.maximum(inner, near * ((hu - AIR_HU) / (_SKIN_HU - AIR_HU)).clip(0, 1))


def _grid_around(ct: sitk.Image, equipment: list[sitk.Image]) -> sitk.Image:
    """In the CT's own slices, unless they are thinner than it needs."""
    matter = corners_mm(ct[box_around(sitk.GetArrayViewFromImage(ct) > _MATTER_FROM_HU)[::-1]])
    room_mm = np.array([_ROOM_MM, _ROOM_MM, 0])
    points_mm = np.concatenate([matter - room_mm, matter + room_mm, *map(corners_mm, equipment)])
    points_mm[:, 2] = points_mm[:, 2].clip(matter[:, 2].min(), matter[:, 2].max())
    slice_mm = ct.GetSpacing()[2]
    return upright_grid(points_mm, (VOXEL_MM, VOXEL_MM, slice_mm * max(int(1.1 * VOXEL_MM / slice_mm), 1)))
