"""The steps that the operations on a patient begin with: check the scans, translate the CBCT, register the CT."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.formats.transforms import read_registration
from clearcone.operations.options import (
    PlanningOptions,
    ScanOrImage,
    TranslationOptions,
    model_and_settings,
    start_translation,
)
from clearcone.operations.warm_up import expect_registration
from clearcone.progress import Progress, part_of
from clearcone.records.header import Header
from clearcone.records.pairing import PatientMatch, check_made_for, check_pair
from clearcone.records.registration import Method, Registration
from clearcone.records.scan import Scan
from clearcone.registration.resampling import in_hu
from clearcone.settings import Settings
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.translated_cbct import TranslatedCbct

Cbct: TypeAlias = ScanOrImage | TranslatedCbct  # the server keeps the last of these between requests
RegistrationChoice = str | Registration | Path  # a method, an earlier result, or its transform file


@dataclass(frozen=True)
class Pair:
    cbct: TranslatedCbct
    settings: Settings
    ct: RegisteredCt
    patient_match: PatientMatch
    ct_header: Header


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
    header = (cbct.source if isinstance(cbct, TranslatedCbct) else Scan.of(cbct)).header
    match = check_pair(header, planning_ct.header, same_patient=same_patient)
    if isinstance(how, Registration):
        check_made_for(how, header, planning_ct.header)
    if planning_ct.header.uneven_spacing:
        warnings.warn("The planning CT's slices are unevenly spaced, and were interpolated.", stacklevel=3)
    if not isinstance(cbct, TranslatedCbct):
        expect_registration(how)  # elastix loads while the scan is translated
    ct_hu = _planning_ct_in_hu(planning_ct, options.get("ct_hu_offset"))
    cbct, settings = translated(cbct, options, part_of(progress, 0, 0.15))
    return Pair(cbct, settings, cbct.registered(ct_hu, how, part_of(progress, 0.15, 1)), match, planning_ct.header)


def _planning_ct_in_hu(ct: Scan, hu_offset: float | None) -> sitk.Image:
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
