"""A planning CT brought onto a CBCT's grid."""

import numpy as np
import SimpleITK as sitk

from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask
from clearcone.records.registration import Method, Registration
from clearcone.records.structures import Structures
from clearcone.registration.register import register
from clearcone.registration.resampling import moved
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.stack import Hu, Stack
from clearcone.units import AIR_HU


class RegisteredCt:
    def __init__(
        self, ct: sitk.Image, sct: sitk.Image, coverage: Coverage, how: Method | Registration, progress: Progress
    ) -> None:
        self._grid, self._coverage = as_volume(sct), coverage
        view = AxialView(self._grid)
        self.original = ct
        well_seen = view.to_image(coverage.well_seen.astype(np.uint8))
        self.registration = register(self._grid, well_seen, self.original, how, progress)
        hu = AxialView(moved(self.original, self._grid, self.registration.transform)).voxels.copy()
        self.known: Mask = ~np.isnan(hu)  # voxels with no CT behind them count in no figure
        np.copyto(hu, AIR_HU, where=~self.known)
        self.stack = Stack(np.rint(hu, out=hu), view.pixel_mm, view.slice_mm)
        if not (self.known & coverage.seen).any():
            raise InputError("The CT and the CBCT do not overlap. They need a registration.")

    def carry(self, labels: Structures) -> Structures:
        """Structures that were drawn on the CT, on the CBCT's grid."""
        if not any(_lies_on(layer, self.original) for layer in labels.layers):
            raise InputError("No labelled voxel lies within the planning CT. Was the label map drawn on another scan?")
        transform = self.registration.transform
        return labels.resampled(lambda layer: moved(as_volume(layer), self._grid, transform, nearest=True))

    def unblurred(self, part: tuple[slice, ...]) -> Hu:
        """`stack.hu[part]` from the CT's nearest voxels. Interpolating them lowers thin bone."""
        first, steps = zip(*((side.start, side.step) for side in part), strict=True)
        grid = AxialView(self._grid).grid(first, self.known[part].shape, steps)
        hu = sitk.GetArrayFromImage(moved(self.original, grid, self.registration.transform, nearest=True))
        return np.where(self.known[part], np.nan_to_num(hu, nan=AIR_HU), AIR_HU)

    def compared_region(self, sct: Stack) -> Mask:
        """The body in either scan, where the CBCT saw it well and the CT reaches."""
        region = (sct.body | self.stack.body) & self.known & self._coverage.well_seen
        if not region.any():
            raise InputError("The CT and the CBCT share no body.")
        return region


def _lies_on(labels: sitk.Image, ct: sitk.Image) -> bool:
    return bool(sitk.GetArrayFromImage(moved(as_volume(labels), ct, sitk.Transform(), nearest=True)).any())
