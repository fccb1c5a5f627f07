"""A real CT, changed in known ways, and a simulated CBCT of it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import SimpleITK as sitk
import torch
from numpy.typing import NDArray
from scipy import ndimage

import clearcone
from clearcone.records.body import body_mask
from clearcone.registration.resampling import in_hu, on_grid_of
from clearcone.simulation.config import ScannerConfig
from clearcone.simulation.phantom import scanned
from clearcone.synthesis.stack import Hu
from clearcone.units import AIR_HU, CANVAS_PX, HU_PER_ATTENUATION, WORKING_PIXEL_MM

SLICE_MM, CBCT_LENGTH_MM = 3.0, 120.0
# Any scanner of the simulator's with a wide field, but no calibrated one and no implant that the CT lacks.
SCANNER = ScannerConfig(
    small_field_chance=0,
    large_field_mm=(460, 475),
    calibrated_chance=0,
    perfect_chance=0,
    cone_end_chance=0,
    metal_chance=0,
    sparse_chance=0,
)


class Patient:
    def __init__(self, path: str, target_mm: Sequence[float]) -> None:
        source = in_hu(clearcone.read_scan(path))
        source = on_grid_of(source, np.nan_to_num(sitk.GetArrayViewFromImage(source), nan=AIR_HU))
        body = body_mask(sitk.GetArrayViewFromImage(source), source.GetSpacing()[1::-1])
        middle_mm = np.array(source.TransformContinuousIndexToPhysicalPoint(ndimage.center_of_mass(body)[::-1]))
        spacing_mm = np.array([WORKING_PIXEL_MM, WORKING_PIXEL_MM, SLICE_MM])
        size = np.array([CANVAS_PX, CANVAS_PX, (source.GetDepth() - 1) * source.GetSpacing()[2] // SLICE_MM + 1], int)
        origin_mm = [*(middle_mm - spacing_mm * size / 2)[:2], source.GetOrigin()[2]]
        grid = (size.tolist(), sitk.Transform(), sitk.sitkLinear, origin_mm, spacing_mm.tolist(), np.eye(3).ravel())
        self.ct = sitk.Resample(source, *grid, AIR_HU, sitk.sitkInt16)
        self.hu: Hu = sitk.GetArrayFromImage(self.ct).astype(np.float32)
        self.body, self.target_mm = body_mask(self.hu, (WORKING_PIXEL_MM,) * 2), np.array(target_mm, float)
        self._target = np.array(self.ct.TransformPhysicalPointToContinuousIndex(self.target_mm.tolist()))[::-1]
        reach = CBCT_LENGTH_MM / 2 / SLICE_MM
        self.seen = slice(max(round(self._target[0] - reach), 0), round(self._target[0] + reach))

    def image(self, hu: Hu) -> sitk.Image:
        return on_grid_of(self.ct, np.rint(hu).astype(np.int16))

    def cbct(self, hu: Hu, seed: int) -> sitk.Image:
        attenuation = torch.from_numpy((hu[self.seen, None] - AIR_HU) / HU_PER_ATTENUATION)
        cbct = scanned(attenuation, seed, SCANNER, noise=0)[0][:, 0].numpy() * HU_PER_ATTENUATION + AIR_HU
        return on_grid_of(self.ct[:, :, self.seen], np.rint(cbct).astype(np.int16))

    def ball(self, offset_mm: Sequence[float], radius_mm: float) -> NDArray[np.bool_]:
        """Beside the target, by an offset in LPS."""
        z, y, x = (
            (index - at) * mm
            for index, at, mm in zip(
                np.ogrid[*map(slice, self.hu.shape)], self._target, self.ct.GetSpacing()[::-1], strict=True
            )
        )
        return (x - offset_mm[0]) ** 2 + (y - offset_mm[1]) ** 2 + (z - offset_mm[2]) ** 2 < radius_mm**2

    def stripped(self, lost_mm: float) -> Hu:
        """At the front and flanks. The back lies on the couch."""
        depth_mm = np.array([ndimage.distance_transform_edt(section, WORKING_PIXEL_MM) for section in self.body])
        rows = np.flatnonzero(self.body.any((0, 2)))
        taper = np.interp(np.arange(CANVAS_PX), np.percentile(rows, (60, 85)), (1, 0))[:, None]
        kept = ((depth_mm - lost_mm * taper) / WORKING_PIXEL_MM).clip(0, 1)
        near = ndimage.maximum_filter(self.body, (1, 5, 5)) & (taper > 0)
        return np.where(near, AIR_HU + (self.hu - AIR_HU) * kept, self.hu).astype(np.float32)

    def with_gas(self) -> Hu:
        return np.where(self.ball((0, -38, 0), 20) & (np.abs(self.hu) < 200), np.float32(AIR_HU), self.hu)

    def with_collapsed_lobe(self) -> Hu:
        return np.where(self.ball((0, -25, 0), 55) & self.body & (self.hu < -100), np.float32(20), self.hu)

    @property
    def changes(self) -> dict[str, Callable[[], Hu]]:
        return {
            "unchanged": lambda: self.hu,
            "lost5": partial(self.stripped, 5),
            "lost10": partial(self.stripped, 10),
            "gas": self.with_gas,
            "lobe": self.with_collapsed_lobe,
            "shift": lambda: self.hu,
        }
