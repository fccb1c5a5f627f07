"""A synthetic CT for a planning system."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

import SimpleITK as sitk

from clearcone.formats.dicom.identity import KEPT_KEYWORDS, check_stated, restated
from clearcone.formats.dicom.writing import cautions
from clearcone.formats.site import Site
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import Cbct, Pair, RegistrationChoice, paired, translated
from clearcone.operations.options import PlanningOptions, ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.records.geometry import as_volume
from clearcone.records.pairing import PatientMatch
from clearcone.records.registration import Method
from clearcone.records.scan import Derivation, Scan
from clearcone.registration.resampling import on_square_axial_grid
from clearcone.synthesis.fill import fill
from clearcone.synthesis.findings import Finding, coverage_findings, registration_findings, value_findings


@dataclass(frozen=True, eq=False)
class Export(Result):
    sct: Scan
    series: Scan  # the same as it goes into DICOM: with the stated attributes, and on a square grid if asked
    origin: sitk.Image | None  # which scan each voxel comes from, if it was filled
    stated_keywords: list[str]
    findings: list[Finding]  # those that bear on a dose

    @property
    def notes(self) -> list[str]:
        return [*map(str, self.findings), *cautions(self.series)]

    @property
    def figures(self) -> Figures:
        return {
            "derivation": self.sct.derivation and self.sct.derivation.description,
            "notes": self.notes,
            # For a client that keeps the patient's identity to itself, and writes it into the files.
            "attributes_from_cbct": [keyword for keyword in KEPT_KEYWORDS if keyword not in self.stated_keywords],
        }

    def _write_files(self, folder: Path) -> None:
        write_volume(self.sct, folder / "sct.nii.gz")
        with warnings.catch_warnings(action="ignore"):  # they are in `notes`
            write_volume(self.series, folder / "dicom")
        if self.origin is not None:
            write_volume(self.origin, folder / "origin.nii.gz")


def export(
    cbct: Cbct,
    fill_from: ScanOrImage | None = None,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    identity: Mapping[str, str] | None = None,
    site: Site | Path | str | None = None,
    square_grid: bool | None = None,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Export:
    """Make a DICOM series of the synthetic CT, with what the CBCT did not see filled from a planning CT if given.

    `identity` states DICOM attributes by keyword. It and `square_grid` go over the site's.
    """
    site = Site.of(site)
    check_stated(stated := site.equipment.attributes | dict(identity or {}))
    if fill_from is None:
        cbct, settings = translated(cbct, options, part_of(progress, 0, 0.3))
        stack = cbct.sct(settings, part_of(progress, 0.3, 0.9))
        sct, origin, findings = cbct.as_scan(stack, settings), None, coverage_findings(cbct)
    else:
        pair = paired(cbct, fill_from, registration, same_patient, options, part_of(progress, 0, 0.6))
        cbct, stack = pair.cbct, pair.cbct.sct(pair.settings, part_of(progress, 0.6, 0.8))
        filled = fill(cbct, stack, pair.ct)
        sct, origin = cbct.source.derived(filled.image, _filled_derivation(pair)), filled.origin
        findings = [*filled.findings, *registration_findings(pair.ct.registration)]
        if pair.patient_match is not PatientMatch.SAME_ID:
            findings.append(Finding("patient", pair.patient_match.sentence))
    series = replace(sct, header=restated(sct.header, stated))
    if site.export.square_grid if square_grid is None else square_grid:
        series = replace(series, image=on_square_axial_grid(as_volume(series.image)))
    return Export(sct, series, origin, list(stated), [*findings, *value_findings(cbct, stack)])


def _filled_derivation(pair: Pair) -> Derivation:
    description = pair.cbct.translation.derivation(pair.settings).description
    description += f". Filled from a planning CT, registration {pair.ct.registration.method}."
    if pair.patient_match is not PatientMatch.SAME_ID:
        description += f" {pair.patient_match.sentence}"
    return Derivation(description, is_filled=True)
