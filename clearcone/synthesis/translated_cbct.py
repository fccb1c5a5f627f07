"""One CBCT under one model. What several operations need of it is worked out once."""

import copy
import hashlib
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.progress import Progress, part_of
from clearcone.records.header import Header
from clearcone.records.registration import Method, Registration
from clearcone.records.scan import Scan
from clearcone.settings import DEFAULTS, Settings
from clearcone.synthesis.coverage import Coverage
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translation import Output, Translation
from clearcone.threads import beside


class TranslatedCbct:
    """Arrays are axial, on the CBCT's grid. It keeps the last synthetic CT, and the last registration."""

    def __init__(self, translation: Translation) -> None:
        if translation.model.stages.modality != "ct":
            cause = f"This needs a CT model, and {translation.model.name} is not one."
            raise InputError(cause, Code.WRONG_KIND_OF_SCAN)
        self.translation, self.model, self.view = translation, translation.model, translation.scan.view
        self.source = translation.source
        self._last_sct: dict[Settings, Stack] = {}
        self._last_ct: dict[object, RegisteredCt] = {}

    def with_header(self, header: Header) -> Self:
        """The same voxels as somebody's. All work is shared with this one, which stays as it is."""
        other = copy.copy(self)
        other.source, other.measured, other.coverage = replace(self.source, header=header), self.measured, self.coverage
        return other

    @cached_property
    def measured(self) -> Stack:
        return Stack.of_view(self.view, self.translation.scan.scale)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.measured)

    def result(self, settings: Settings, progress: Progress, output: Output = Output.SCT) -> Stack:
        hu = self.translation.slices(range(len(self.view.voxels)), settings, output, progress)
        return Stack(hu.astype(np.float32), self.view.pixel_mm, self.view.slice_mm)

    def sct(self, settings: Settings, progress: Progress) -> Stack:
        settings = settings.model_copy(update={"shading": None})  # the translation has settled that
        if settings not in self._last_sct:
            self._last_sct.clear()
            self._last_sct[settings] = self.result(settings, progress)
        return self._last_sct[settings]

    def registered(self, ct: sitk.Image, how: Method | Registration, progress: Progress) -> RegisteredCt:
        """`ct` comes from `in_hu`. What it is registered to does not depend on the sliders, so it holds for all."""
        key = (
            hashlib.sha256(sitk.GetArrayViewFromImage(ct)).digest(),
            ct.GetOrigin(),
            ct.GetSpacing(),
            ct.GetDirection(),
            how,
        )
        if key not in self._last_ct:
            self._last_ct.clear()
            # Once the shading is gone, the translator changes nothing that a registration would notice.
            output = Output.CORRECTED if self.translation.corrects_shading else Output.SCT
            coverage = beside(lambda: self.coverage)
            sct = self.translation.volume(DEFAULTS, output, part_of(progress, 0, 0.2)).image
            self._last_ct[key] = RegisteredCt(ct, sct, coverage.result(), how, part_of(progress, 0.2, 1))
        return self._last_ct[key]

    def image(self, hu: Hu) -> sitk.Image:
        """int16 on the CBCT's own grid."""
        return self.view.to_image(np.rint(hu, out=np.empty(hu.shape, np.int16), casting="unsafe"))

    def as_scan(self, sct: Stack, settings: Settings) -> Scan:
        return self.source.derived(self.image(sct.hu), self.translation.derivation(settings))
