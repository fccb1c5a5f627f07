"""What one patient of an archive adds to the slice cache."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from clearcone.adaptation.archive import PastPatient, digest_of
from clearcone.adaptation.matching import RegisteredPair, transform_file
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan
from clearcone.synthesis.calibration import normalising_gain
from clearcone.synthesis.catphan import is_catphan
from clearcone.synthesis.model import Model
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.training.prepare import check_is_calibrated
from clearcone.training.slicing import CentredSlices, centred_slices

_LONE_TRAINING_SHARE, _LONE_GAP_MM = 0.55, 10.0

LeftOut = Callable[[FoundScan, str], None]


def lone_parts(cbct: TranslatedCbct) -> tuple[list[int], list[int]]:
    """Where an archive has one patient: the lower slices to learn from and, after a gap, the upper ones to check on."""
    sound = np.flatnonzero(cbct.coverage.sound_slices).tolist()
    end = round(_LONE_TRAINING_SHARE * len(sound))
    lower, upper = sound[:end], sound[end + round(_LONE_GAP_MM / cbct.view.slice_mm) :]
    if not (lower and upper):
        raise InputError("It is the archive's only CBCT, and too short both to learn from and to check on.")
    return lower, upper


class PatientSlicer:
    def __init__(self, patient: PastPatient, model: Model, paired: bool, is_lone: bool) -> None:
        self._patient, self._model, self._paired, self._is_lone = patient, model, paired, is_lone
        self._highest_ct_mm = np.inf  # above it lies what a lone patient is checked on

    def store(self, cache: Path, left_out: LeftOut) -> dict[str, dict[str, Any] | None]:
        """What the index says of each scan, by its digest. It is None for a scan that cannot be used."""
        cbcts = self._patient.cbcts[: 1 if self._is_lone else None]
        planned = map(self._patient.ct_of, cbcts) if cbcts else self._patient.cts[:1]
        cts = {digest_of(ct): ct for ct in planned if ct}
        entries: dict[str, dict[str, Any] | None] = {}
        for scan in (*cbcts, *cts.values()):
            name, is_cbct = digest_of(scan), scan in cbcts
            try:
                slices = self._of_cbct(scan, cache) if is_cbct else self._of_ct(scan)
                entries[name] = slices.store(cache, name) | {"is_cbct": is_cbct}
            except InputError as error:
                entries[name] = None
                left_out(scan, error.cause)
        return entries

    def _of_cbct(self, found: FoundScan, cache: Path) -> CentredSlices:
        model, ct = self._model, self._patient.ct_of(found)
        if self._paired and not ct:
            raise InputError("Its patient has no planning CT here.")
        cbct = TranslatedCbct(Translation(found.read(), model))
        if is_catphan(cbct.measured):
            raise InputError("It shows a phantom.")
        numbers = lone_parts(cbct)[0] if self._is_lone else np.flatnonzero(cbct.coverage.sound_slices).tolist()
        is_registered = self._paired or self._is_lone
        pair = RegisteredPair.of(cbct, ct, transform_file(cache, found)) if ct and is_registered else None
        if pair and self._is_lone:
            last_mm = cbct.view.position_mm([numbers[-1], *np.divide(pair.trusted.shape[1:], 2)])
            self._highest_ct_mm = pair.ct.registration.transform.TransformPoint(last_mm)[2]
        scan = cbct.translation.scan
        target = (pair.ct.stack.hu, pair.trusted) if pair and self._paired else None
        useful = [number for number in numbers if number in scan.rank_of and (not target or target[1][number].any())]
        slices = centred_slices(scan, scan.grid(), useful, target, is_cbct=True)
        with torch.inference_mode():  # the network is to learn the scan as it will be shown it
            gain = normalising_gain(scan, scan.grid(), model.run_shading, model.runtime)
        return replace(slices, slices=gain * slices.slices)

    def _of_ct(self, found: FoundScan) -> CentredSlices:
        check_is_calibrated(ct := found.read())
        scan = WorkingScan(ct, "ct", torch.device("cpu"))
        numbers = [
            number for number in scan.occupied if scan.view.position_mm([number, 0, 0])[-1] <= self._highest_ct_mm
        ]
        return centred_slices(scan, scan.grid(), numbers, None, is_cbct=False)
