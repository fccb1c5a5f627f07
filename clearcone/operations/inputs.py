"""The steps that the operations on a patient begin with: check the scans, translate the CBCT, register the CT."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.formats.reading import read_labels
from clearcone.formats.transforms import read_registration
from clearcone.operations.options import (
    PlanningOptions,
    RegistrationChoice,
    ScanOrImage,
    TranslationOptions,
    model_and_settings,
    start_translation,
)
from clearcone.operations.warm_up import expect_registration
from clearcone.progress import Progress, part_of
from clearcone.records.contours import StructureSet
from clearcone.records.header import Header
from clearcone.records.pairing import PatientMatch, check_belongs_to, check_made_for, check_pair
from clearcone.records.rasterising import label_maps
from clearcone.records.registration import Method, Registration
from clearcone.records.scan import Scan
from clearcone.records.structures import Structures
from clearcone.registration.resampling import in_hu
from clearcone.settings import Settings
from clearcone.synthesis.findings import Finding, registration_findings
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.translated_cbct import TranslatedCbct

Cbct: TypeAlias = ScanOrImage | TranslatedCbct  # the server keeps the last of these between requests
Labels: TypeAlias = Structures | StructureSet | sitk.Image | Path | str


@dataclass(frozen=True)
class Pair:
    cbct: TranslatedCbct
    settings: Settings
    ct: RegisteredCt
    patient_match: PatientMatch
    ct_header: Header

    @property
    def findings(self) -> list[Finding]:
        is_sure = self.patient_match is PatientMatch.SAME_ID
        return [
            *registration_findings(self.ct.registration),
            *[Finding("patient", self.patient_match.sentence)] * (not is_sure),
        ]


def translated(cbct: Cbct, options: TranslationOptions, progress: Progress) -> tuple[TranslatedCbct, Settings]:
    if isinstance(cbct, TranslatedCbct):
        return cbct, model_and_settings({**options, "model": cbct.model})[1]
    translation, settings = start_translation(cbct, options, progress)
    return TranslatedCbct(translation), settings


def paired(
    cbct: Cbct,
    ct: ScanOrImage,
    registration: RegistrationChoice,
    same_patient: bool,
    options: PlanningOptions,
    progress: Progress,
) -> Pair:
    planning_ct, how = Scan.of(ct), _how_to_register(registration)
    header = _header_of(cbct)
    match = check_pair(header, planning_ct.header, same_patient=same_patient)
    if isinstance(how, Registration):
        check_made_for(how, header, planning_ct.header)
    if planning_ct.header.uneven_spacing:
        warnings.warn("The planning CT's slices are unevenly spaced, and were interpolated.", stacklevel=3)
    if not isinstance(cbct, TranslatedCbct):
        expect_registration(how)  # elastix loads while the scan is translated
    ct_hu = planning_ct_in_hu(planning_ct, options.get("ct_hu_offset"))
    cbct, settings = translated(cbct, options, part_of(progress, 0, 0.15))
    return Pair(cbct, settings, cbct.registered(ct_hu, how, part_of(progress, 0.15, 1)), match, planning_ct.header)


def structures_on(labels: Labels | None, cbct: Cbct, ct: ScanOrImage, same_patient: bool) -> Structures | None:
    labels = read_labels(labels) if isinstance(labels, str | Path) else labels
    if not isinstance(labels, StructureSet):
        return None if labels is None else Structures.of(labels)
    planning_ct = Scan.of(ct)
    check_belongs_to("structure set", labels.header, planning_ct.header, same_patient=same_patient)
    if labels.scan_uid and labels.scan_uid == _header_of(cbct).series_uid != planning_ct.header.series_uid:
        raise InputError("The structures were drawn on the CBCT. Give those of the planning CT.")
    return label_maps(labels, planning_ct)


def _header_of(cbct: Cbct) -> Header:
    return (cbct.source if isinstance(cbct, TranslatedCbct) else Scan.of(cbct)).header


def planning_ct_in_hu(ct: Scan, hu_offset: float | None) -> sitk.Image:
    try:
        return in_hu(ct, hu_offset)
    except InputError as error:
        cause = f"The planning CT cannot be used. {error.cause}"
        if error.code is not Code.NOT_HU:
            raise InputError(cause, error.code) from error
        advice = "If it is stored with an offset, state the right one with --ct-hu-offset."
        raise InputError(cause, Code.CT_NOT_HU, advice) from error


def _how_to_register(choice: RegistrationChoice) -> Method | Registration:
    if isinstance(choice, Registration):
        return choice
    if choice in list(Method):
        return Method(str(choice))
    if isinstance(choice, str) and not Path(choice).suffix:
        raise InputError(f"registration must be {', '.join(Method)} or a file, not {choice!r}.", Code.BAD_SETTING)
    return read_registration(Path(choice))
