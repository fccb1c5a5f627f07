"""The commissioning of a model before and after, on the patients who were held out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from clearcone.adaptation.archive import PastPatient
from clearcone.adaptation.matching import RegisteredPair, transform_file
from clearcone.adaptation.patient_slices import lone_parts
from clearcone.adaptation.pictures import before_and_after
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan
from clearcone.quality.commissioning.run import cbct_checks
from clearcone.quality.commissioning.whole_scan import Reference, WholeScan
from clearcone.quality.evaluation.features import HISTOGRAM_EDGES_HU, earth_movers_distance_hu
from clearcone.quality.measure import Measure
from clearcone.records.pictures import SliceRow
from clearcone.settings import DEFAULTS
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation

HISTOGRAM_DISTANCE = "Soft tissue's histogram, distance from the archive's CT"
_SLABS = 3  # half a commissioning's, as the verdict is on the mean of several patients
_SOFT_TISSUE_HU = (-250, 200)


@dataclass(frozen=True)
class HeldOut:
    about: str  # names nobody
    before: dict[str, Measure]
    after: dict[str, Measure]
    pictures: list[SliceRow]
    notes: list[str]

    @classmethod
    def of(
        cls,
        found: FoundScan,
        patient: PastPatient,
        models: tuple[Model, Model],
        cache: Path,
        ct_hu: Hu,
        *,
        is_lone: bool,
    ) -> Self:
        """`models` are the old and the new one. `ct_hu` is a sample of the archive's CT."""
        cbct = TranslatedCbct(Translation(found.read(), models[0]))
        part = slice(lone_parts(cbct)[1][0] if is_lone else 0, None)
        stack, notes = replace(cbct.measured, hu=cbct.measured.hu[part]), []
        try:
            if not (ct := patient.ct_of(found)):
                raise InputError("The archive has none.")
            pair = RegisteredPair.of(cbct, ct, transform_file(cache, found))
            reference = Reference(pair.ct.stack.hu[part], (pair.trusted & pair.ct.stack.body)[part])
        except InputError as error:
            reference = None
            notes.append(f"This scan is not compared with its planning CT. {error.cause}")
        region = reference.mask if reference else stack.body & cbct.coverage.well_seen[part]
        measures, results = [], []
        for model in models:
            own: list[Measure] = []
            for check in cbct_checks(stack, reference, model, [], _SLABS):
                own += check.measure(DEFAULTS)
                if isinstance(check, WholeScan):
                    results.append(check.result(DEFAULTS))
            own.append(Measure(HISTOGRAM_DISTANCE, _histogram_distance_hu(results[-1][region], ct_hu), "HU"))
            measures.append({measure.name: measure for measure in own})
        about = ", ".join(filter(None, (found.header.machine, found.header.protocol, found.header.caption)))
        return cls(about, measures[0], measures[1], before_and_after(stack, results, reference, region), notes)

    def both(self, name: str) -> list[tuple[Measure, Measure]]:
        """A figure before and after, or nothing unless both models have it."""
        return [(self.before[name], self.after[name])] if name in self.before and name in self.after else []


def _histogram_distance_hu(one: Hu, other: Hu) -> float:
    """Of soft tissue alone, as the share of lung and bone differs from person to person."""
    soft = (hu[(hu > _SOFT_TISSUE_HU[0]) & (hu < _SOFT_TISSUE_HU[1])] for hu in (one, other))
    return earth_movers_distance_hu(*(np.histogram(hu, HISTOGRAM_EDGES_HU)[0] for hu in soft))
