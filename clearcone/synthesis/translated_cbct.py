"""One patient's CBCT under one model, with or without a planning CT. What several tasks need is worked out once."""

from functools import cached_property

import numpy as np
import SimpleITK as sitk

from clearcone.synthesis.coverage import Coverage
from clearcone.registration.process import start_ahead
from clearcone.registration.register import Method, Registration, register
from clearcone.registration.resampling import in_hu, moved
from clearcone.synthesis.stack import Hu, Stack
from clearcone.errors import InputError
from clearcone.synthesis.translation import Output, Translation
from clearcone.progress import Progress, part_of
from clearcone.settings import Settings
from clearcone.units import AIR_HU
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask


class Patient:
    """Arrays are axial, on the CBCT's grid."""

    def __init__(self, translation: Translation) -> None:
        if translation.model.stages.modality != "ct":
            raise InputError(f"This needs a CT model, and {translation.model.name} is not one.")
        self.translation, self.model, self.view = translation, translation.model, translation.scan.view
        self._last: tuple[Settings, Stack] | None = None

    @cached_property
    def cbct(self) -> Stack:
        return Stack.of(self.view.image, self.translation.scan.scale.air - AIR_HU)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.cbct)

    def result(self, settings: Settings, progress: Progress, output: Output = Output.SCT) -> Stack:
        hu = self.translation.slices(range(len(self.view.voxels)), settings, output, progress)
        return Stack(hu.astype(np.float32), self.view.pixel_mm, self.view.slice_mm)

    def sct(self, settings: Settings, progress: Progress) -> Stack:
        if not self._last or self._last[0] != settings:
            self._last = settings, self.result(settings, progress)
        return self._last[1]

    def image(self, hu: Hu) -> sitk.Image:
        """int16 on the CBCT's own grid."""
        return self.view.to_image(np.rint(hu).astype(np.int16))


class PlanningCT:
    """A planning CT brought onto a patient's CBCT. It is registered to the default sCT, whatever the sliders say."""

    def __init__(self, patient: Patient, ct: sitk.Image, how: Method | Registration, progress: Progress) -> None:
        if how in (Method.RIGID, Method.DEFORMABLE):
            start_ahead()  # elastix loads while the scan is translated
        self._grid = as_volume(patient.view.image)
        self.original = in_hu(as_volume(ct))
        sct = patient.image(patient.sct(Settings(), part_of(progress, 0, 0.2)).hu)
        seen = patient.view.to_image(patient.coverage.well_seen.astype(np.uint8))
        self.registration = register(as_volume(sct), as_volume(seen), self.original, how, part_of(progress, 0.2, 1))
        hu = AxialView(moved(self.original, self._grid, self.registration.transform)).voxels.copy()
        self.known: Mask = ~np.isnan(hu)  # voxels with no CT behind them count in no figure
        self.stack = Stack(
            np.rint(np.nan_to_num(hu, copy=False, nan=AIR_HU)), patient.view.pixel_mm, patient.view.slice_mm
        )
        if not (self.known & patient.coverage.seen).any():
            raise InputError("The CT and the CBCT do not overlap. They need a registration.")

    def carry(self, labels: sitk.Image) -> sitk.Image:
        """A label map that was drawn on the CT, on the CBCT's grid."""
        values = sitk.GetArrayViewFromImage(labels)
        if labels.GetNumberOfComponentsPerPixel() > 1 or values.min() < 0 or (values % 1).any():
            raise InputError("A label map holds one whole number from 0 up in each voxel, and this image does not.")
        return moved(as_volume(labels), self._grid, self.registration.transform, is_labels=True)

    def compared_region(self, patient: Patient, sct: Stack) -> Mask:
        """The body in either scan, where the CBCT saw it well and the CT reaches."""
        region = (sct.body | self.stack.body) & self.known & patient.coverage.well_seen
        if not region.any():
            raise InputError("The CT and the CBCT share no body.")
        return region
