"""Runs every check that the scans allow, over the sliders' range."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan
from clearcone.progress import Progress, silent
from clearcone.quality.commissioning.bolus import Bolus
from clearcone.quality.commissioning.cases import Case
from clearcone.quality.commissioning.catphan import CatPhan
from clearcone.quality.commissioning.check import Check
from clearcone.quality.commissioning.clean_ct import CleanCT
from clearcone.quality.commissioning.contrast import SLABS, KeptContrast
from clearcone.quality.commissioning.results import CheckedScans, ScanResult
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.commissioning.texture import Spectrum, Texture, ct_spectrum
from clearcone.quality.commissioning.whole_scan import Reference, WholeScan
from clearcone.records.pairing import check_pair
from clearcone.records.registration import Method
from clearcone.registration.resampling import in_hu
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation

_SLIDER_RANGE: list[dict[str, Any]] = [
    *({"eta": eta} for eta in (1, 25, 100)),
    *({"steps": steps} for steps in (1, 2, 5, 8)),
    {"eta": 25, "steps": 5},
    {"eta": 100, "steps": 8},
]


Translate = Callable[[], TranslatedCbct]
"""Translates a scan when it is first called, and gives the same translation after that."""


def check_scans(
    cases: Sequence[Case],
    model: Model,
    judged: Settings,
    check_further: Callable[[ScanResult, Translate], None],
    *,
    sweep: bool,
    progress: Progress,
) -> CheckedScans:
    """A scan that cannot be used is listed, and does not stop the rest.

    `check_further` adds the caller's own checks to each scan. They share its translation, and so its registration.
    """
    if model.stages.modality != "ct":
        raise InputError(f"The checks are for CT models, and {model.name} is not one.")
    model.check(judged)
    others = [updated(judged, change) for change in _SLIDER_RANGE if sweep and set(change) <= set(model.setting_names)]
    result = CheckedScans(model.name, list(dict.fromkeys([judged, *others])))
    ct_spectra: list[Spectrum] = []
    for done, case in enumerate(sorted(cases, key=lambda case: case.role is not Role.CT)):  # CT gives the spectra
        progress(done / len(cases))
        scan = ScanResult(case.scan.name, case.role, {settings: [] for settings in result.settings}, case.scan.header)
        translate = cache(partial(_translated, case.scan, model))
        by_default, as_judged = (partial(translate, model.corrects_shading(one)) for one in (None, judged.shading))
        try:
            for check in _checks(case, model, by_default, ct_spectra, scan.notes):
                for settings in reversed(result.settings):  # the judged ones last, as the pictures use their result
                    measures = check.measure(settings)
                    scan.measures[settings] += measures
                scan.pictures += check.pictures(judged) if measures else []
        except InputError as error:
            result.left_out.append(f"{scan.name}: {error}")
            continue
        result.scans.append(scan)
        try:
            check_further(scan, as_judged)
        except InputError as error:
            scan.notes.append(error.cause)
    if not result.scans:
        raise InputError(f"No scan could be checked. {result.left_out[0]}")
    result.scans.sort(key=lambda scan: list(Role).index(scan.role))
    return result


def _translated(scan: FoundScan, model: Model, shading: bool) -> TranslatedCbct:
    return TranslatedCbct(Translation(scan.read(), model, shading=shading))


def _checks(
    case: Case, model: Model, translate: Translate, ct_spectra: list[Spectrum], notes: list[str]
) -> Iterator[Check]:
    stack, reference = case.read()
    if not stack.body.any():
        raise InputError("It shows no body.")
    if case.role is Role.CT:
        if (spectrum := ct_spectrum(stack)) is not None:
            ct_spectra.append(spectrum)
        yield CleanCT(stack, model)
    elif case.role is Role.PHANTOM:
        yield CatPhan(stack, model)
    else:
        if case.planning_ct:
            try:
                check_pair(case.scan.header, case.planning_ct.header)
                reference = _registered(case.planning_ct, translate())
            except InputError as error:
                notes.append(f"Its planning CT is not used. {error.cause}")
        yield from cbct_checks(stack, reference, model, ct_spectra)


def _registered(planning_ct: FoundScan, cbct: TranslatedCbct) -> Reference:
    ct = cbct.registered(in_hu(planning_ct.read()), Method.DEFORMABLE, silent)
    return Reference(ct.stack.hu, ct.compared_region(ct.stack))


def cbct_checks(
    cbct: Stack, reference: Reference | None, model: Model, ct_spectra: list[Spectrum], slabs: int = SLABS
) -> Iterator[Check]:
    """`slabs` is the number of places along the body at which inserts are painted."""
    yield WholeScan(cbct, reference, model)
    yield KeptContrast(cbct, model, slabs=slabs)
    yield Bolus(cbct, model)
    yield Texture(cbct, ct_spectra, model)
