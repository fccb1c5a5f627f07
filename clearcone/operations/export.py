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
from clearcone.operations.anchored import anchored_sct
from clearcone.operations.inputs import Cbct, Pair, paired, translated
from clearcone.operations.options import PlanningOptions, RegistrationChoice, ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.records.geometry import as_volume
from clearcone.records.registration import Method
from clearcone.records.scan import Derivation, Scan
from clearcone.registration.resampling import on_square_axial_grid
from clearcone.synthesis.fill import fill
from clearcone.synthesis.findings import Finding, coverage_findings, value_findings
from clearcone.threads import beside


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
        (folder / "notes.txt").write_text("".join(f"{note}\n" for note in self.notes), "utf-8")
        with warnings.catch_warnings(action="ignore"):  # they are in `notes`
            write_volume(self.series, folder / "dicom")
        if self.origin is not None:
            write_volume(self.origin, folder / "origin.nii.gz")


def export(
    cbct: Cbct,
    fill_from: ScanOrImage | None = None,
    *,
    anchor: ScanOrImage | None = None,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    identity: Mapping[str, str] | None = None,
    site: Site | Path | str | None = None,
    square_grid: bool | None = None,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Export:
    """Make a DICOM series of the synthetic CT, with what the CBCT did not see filled from a planning CT if given.

    `anchor` is a planning CT whose HU it is to have. `identity` states DICOM attributes by keyword.
    It and `square_grid` go over the site's.
    """
    site = Site.of(site)
    check_stated(stated := site.equipment.attributes | dict(identity or {}))
    pairs: dict[str, Pair] = {}
    for role, ct in (("anchor", anchor), ("fill", fill_from)):
        if ct is not None:  # the second finds the first's translation and registration
            pairs[role] = paired(
                cbct, ct, registration, same_patient, options, silent if pairs else part_of(progress, 0, 0.6)
            )
            cbct = pairs[role].cbct
    cbct, settings = translated(cbct, options, part_of(progress, 0, 0.6))
    stack = cbct.sct(settings, part_of(progress, 0.6, 0.8))
    on_values, description = beside(value_findings, cbct, stack), cbct.translation.derivation(settings).description
    on_anchor: list[Finding] = []
    if "anchor" in pairs:
        stack, description, on_anchor = anchored_sct(pairs["anchor"], silent)
    image, origin, on_coverage = cbct.image(stack.hu), None, coverage_findings(cbct)
    if "fill" in pairs:
        filled = fill(cbct, stack, pairs["fill"].ct)
        image, origin, on_coverage = filled.image, filled.origin, filled.findings
        description += f". Filled from a planning CT, registration {pairs['fill'].ct.registration.method}."
    on_pairs = list(dict.fromkeys(finding for pair in pairs.values() for finding in pair.findings))
    description += "".join(f" {one.text}" for one in on_pairs if one.kind == "patient")
    sct = cbct.source.derived(image, Derivation(description, is_filled="fill" in pairs))
    series = replace(sct, header=restated(sct.header, stated))
    if site.export.square_grid if square_grid is None else square_grid:
        series = replace(series, image=on_square_axial_grid(as_volume(series.image)))
    return Export(sct, series, origin, list(stated), [*on_coverage, *on_pairs, *on_values.result(), *on_anchor])
