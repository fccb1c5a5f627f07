"""A planning CT brought onto a CBCT's grid."""

import numpy as np
import SimpleITK as sitk

from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask
from clearcone.records.registration import Method, Registration
from clearcone.records.scan import Scan
from clearcone.registration.register import register
from clearcone.registration.resampling import in_hu, moved
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.stack import Stack
from clearcone.units import AIR_HU


class RegisteredCt:
    def __init__(
        self, ct: Scan, sct: sitk.Image, coverage: Coverage, how: Method | Registration, progress: Progress
    ) -> None:
        self._grid, self._coverage = as_volume(sct), coverage
        view = AxialView(self._grid)
        self.original = in_hu(ct)
        well_seen = view.to_image(coverage.well_seen.astype(np.uint8))
        self.registration = register(self._grid, well_seen, self.original, how, progress)
        hu = AxialView(moved(self.original, self._grid, self.registration.transform)).voxels.copy()
        self.known: Mask = ~np.isnan(hu)  # voxels with no CT behind them count in no figure
        self.stack = Stack(np.rint(np.nan_to_num(hu, copy=False, nan=AIR_HU)), view.pixel_mm, view.slice_mm)
        if not (self.known & coverage.seen).any():
            raise InputError("The CT and the CBCT do not overlap. They need a registration.")

    def carry(self, labels: sitk.Image) -> sitk.Image:
        """A label map that was drawn on the CT, on the CBCT's grid."""
        values = sitk.GetArrayViewFromImage(labels)
        if labels.GetNumberOfComponentsPerPixel() > 1 or values.min() < 0 or (values % 1).any():
            raise InputError("A label map holds one whole number from 0 up in each voxel, and this image does not.")
        return moved(as_volume(labels), self._grid, self.registration.transform, is_labels=True)

    def compared_region(self, sct: Stack) -> Mask:
        """The body in either scan, where the CBCT saw it well and the CT reaches."""
        region = (sct.body | self.stack.body) & self.known & self._coverage.well_seen
        if not region.any():
            raise InputError("The CT and the CBCT share no body.")
        return region
