"""Runs every check that the scans allow, over the sliders' range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.progress import Progress, silent
from clearcone.quality.commissioning.bolus import Bolus
from clearcone.quality.commissioning.cases import Case
from clearcone.quality.commissioning.check import Check
from clearcone.quality.commissioning.constancy import CatPhan, CleanCT
from clearcone.quality.commissioning.contrast import SLABS, KeptContrast
from clearcone.quality.commissioning.phantom_qa import PhantomQa
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.commissioning.texture import Spectrum, Texture, ct_spectrum
from clearcone.quality.commissioning.whole_scan import Reference, WholeScan
from clearcone.quality.measure import Measure
from clearcone.records.header import Header
from clearcone.records.pictures import Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Stack

_SLIDER_RANGE: list[dict[str, Any]] = [
    *({"eta": eta} for eta in (1, 25, 100)),
    *({"steps": steps} for steps in (1, 2, 5, 8)),
    {"eta": 25, "steps": 5},
    {"eta": 100, "steps": 8},
]


@dataclass
class ScanResult:
    name: str
    role: Role
    measures: dict[Settings, list[Measure]]
    header: Header
    pictures: list[Picture] = field(default_factory=list)
    phantom: PhantomQa | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def about(self) -> dict[str, str]:
        when = self.header.acquired
        return {
            "machine": self.header.machine,
            "protocol": self.header.protocol,
            "date": f"{when:%Y-%m-%d}" if when else "",
        }


@dataclass
class CheckedScans:
    model: str
    settings: list[Settings]  # the first is the one that is judged
    scans: list[ScanResult] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def judged(self) -> list[tuple[ScanResult, Measure]]:
        return [(scan, measure) for scan in self.scans for measure in scan.measures[self.settings[0]]]

    def missing(self) -> list[str]:
        """What the folder lacked for a full commissioning."""
        names = " ".join(measure.name for _, measure in self.judged())
        needs = {
            "Lesions": "a patient's CBCT",
            "Error against the CT": "a CBCT with a registered CT",
            "Lung nodules": "a thorax CBCT",
            "clean CT": "a clean CT",
            "rods": "a CatPhan scan",
            "plan's high dose": "a CBCT with its plan",
        }
        return [need for name, need in needs.items() if name not in names]


def check_scans(
    cases: Sequence[Case],
    model: Model,
    judged: Settings,
    *,
    sweep: bool = True,
    progress: Progress = silent,
) -> CheckedScans:
    """A scan that cannot be used is listed, and does not stop the rest."""
    if model.stages.modality != "ct":
        raise InputError(f"The checks are for CT models, and {model.name} is not one.")
    model.check(judged)
    others = [updated(judged, change) for change in _SLIDER_RANGE if sweep and set(change) <= set(model.setting_names)]
    result = CheckedScans(model.name, list(dict.fromkeys([judged, *others])))
    ct_spectra: list[Spectrum] = []
    for done, case in enumerate(sorted(cases, key=lambda case: case.role is not Role.CT)):  # CT gives the spectra
        progress(done / len(cases))
        scan = ScanResult(case.scan.name, case.role, {settings: [] for settings in result.settings}, case.scan.header)
        try:
            for check in _checks(case, model, ct_spectra, scan.notes):
                for settings in reversed(result.settings):
                    measures = check.measure(settings)
                    scan.measures[settings] += measures
                scan.pictures += check.pictures(judged) if measures else []
        except InputError as error:
            result.left_out.append(f"{scan.name}: {error}")
        else:
            result.scans.append(scan)
    if not result.scans:
        raise InputError(f"No scan could be checked. {result.left_out[0]}")
    result.scans.sort(key=lambda scan: list(Role).index(scan.role))
    return result


def _checks(case: Case, model: Model, ct_spectra: list[Spectrum], notes: list[str]) -> Iterator[Check]:
    try:
        stack, reference = case.read(model)
    except InputError as error:
        if not case.planning_ct:
            raise
        stack, reference = case.read()
        notes.append(f"Its planning CT is not used. {error.cause}")
    if not stack.body.any():
        raise InputError("It shows no body.")
    if case.role is Role.CT:
        if (spectrum := ct_spectrum(stack)) is not None:
            ct_spectra.append(spectrum)
        yield CleanCT(stack, model)
    elif case.role is Role.PHANTOM:
        yield CatPhan(stack, model)
    else:
        yield from cbct_checks(stack, reference, model, ct_spectra)


def cbct_checks(
    cbct: Stack, reference: Reference | None, model: Model, ct_spectra: list[Spectrum], slabs: int = SLABS
) -> Iterator[Check]:
    """`slabs` is the number of places along the body at which inserts are painted."""
    yield WholeScan(cbct, reference, model)
    yield KeptContrast(cbct, model, slabs=slabs)
    yield Bolus(cbct, model)
    yield Texture(cbct, ct_spectra, model)
