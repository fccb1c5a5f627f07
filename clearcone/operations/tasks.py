"""The physicist's tasks, for the command line and the server alike. Each writes files and returns its figures."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from clearcone.quality import filling, findings, tuning
from clearcone.quality.comparison import charts
from clearcone.quality.comparison.compare import Comparison, Options
from clearcone.quality.comparison.metrics import FREQUENCY_EDGES_PER_MM
from clearcone.synthesis.expected_error import expected_error_hu
from clearcone.reports.pages import render
from clearcone.synthesis.translated_cbct import Patient, PlanningCT
from clearcone.config import write_json
from clearcone.errors import InputError
from clearcone.reports.pictures import png
from clearcone.synthesis.translation import Output
from clearcone.progress import Progress, part_of
from clearcone.settings import Settings
from clearcone.formats.writing import write_volume

Figures = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Request:
    patient: Patient
    settings: Settings
    planning: PlanningCT | None = None
    options: Options = field(default_factory=Options)
    identity: Mapping[str, str] = field(default_factory=dict)

    @property
    def ct(self) -> PlanningCT:
        if not self.planning:
            raise InputError("This task needs a planning CT.")
        return self.planning


def register(request: Request, folder: Path, progress: Progress) -> Figures:
    """Register the planning CT to the synthetic CT."""
    ct, labels = request.ct, request.options.labels
    write_volume(request.patient.image(ct.stack.hu), folder / "registered_ct.nii.gz")
    sitk.WriteTransform(ct.registration.transform, str(folder / "transform.h5"))
    if labels is not None:
        write_volume(ct.carry(labels), folder / "registered_labels.nii.gz")
    write_json(folder / "registration.json", ct.registration.about)
    return ct.registration.about


def compare(request: Request, folder: Path, progress: Progress) -> Figures:
    """Report how right the synthetic CT is, against the planning CT."""
    patient = request.patient
    sct = patient.sct(request.settings, part_of(progress, 0, 0.3))
    comparison = Comparison(patient, sct, request.ct, request.options, part_of(progress, 0.3, 0.7))
    verdict = comparison.verdict()
    figures = comparison.figures | {
        "passed": all(measure.passed for measure in verdict),
        "verdict": [asdict(measure) | {"passed": measure.passed} for measure in verdict],
        "findings": [str(finding) for finding in findings.find(patient, sct)],
        "derivation": patient.model.derivation(request.settings),
        "registration": register(request, folder, progress),
        "point_mm": comparison.point_mm,
        "density_table": request.options.table.name,
        "frequency_edges_per_mm": FREQUENCY_EDGES_PER_MM.round(3).tolist(),
    }
    progress(0.85)
    pictures = {"planes": [png(plane) for plane in charts.planes(comparison)], "curves": png(charts.curves(comparison))}
    (folder / "report.html").write_text(
        render("comparison.html", figures=figures, verdict=verdict, **pictures), "utf-8"
    )
    write_json(folder / "metrics.json", figures)
    write_volume(patient.image(sct.hu), folder / "sct.nii.gz")
    write_volume(patient.view.to_image(comparison.region.astype(np.uint8)), folder / "compared_region.nii.gz")
    return figures


def tune(request: Request, folder: Path, progress: Progress) -> Figures:
    """Find the η and T̃ that suit this patient."""
    candidates = tuning.tune(request.patient, request.ct, request.settings, progress)
    table = [asdict(candidate) for candidate in candidates]
    figures = {"best": table[0] if candidates[0].allowed else None, "table": table}
    write_json(folder / "tuning.json", figures)
    (folder / "tuning.png").write_bytes(png(tuning.heat_map(candidates)))
    return figures


def inspect(request: Request, folder: Path, progress: Progress) -> Figures:
    """Say where to distrust the synthetic CT, without a planning CT."""
    patient = request.patient
    sct = patient.sct(request.settings, part_of(progress, 0, 0.5))
    corrected = patient.result(request.settings, part_of(progress, 0.5, 0.6), Output.CORRECTED)
    write_volume(patient.image(sct.hu), folder / "sct.nii.gz")
    write_volume(patient.image(expected_error_hu(patient.cbct, corrected, sct)), folder / "expected_error.nii.gz")
    progress(0.8)
    coverage = patient.coverage
    write_volume(patient.view.to_image(coverage.seen.astype(np.uint8) + coverage.well_seen), folder / "coverage.nii.gz")
    figures = {"findings": [asdict(finding) for finding in findings.find(patient, sct)]}
    write_json(folder / "findings.json", figures)
    return figures


def export(request: Request, folder: Path, progress: Progress) -> Figures:
    """Write the synthetic CT as a DICOM series, with what the CBCT did not see filled from the planning CT if given."""
    patient = request.patient
    sct = patient.sct(request.settings, part_of(progress, 0, 0.6))
    image, figures = patient.image(sct.hu), {"derivation": patient.model.derivation(request.settings)}
    if request.planning:
        image, origin = filling.fill(patient, sct, request.planning)
        write_volume(origin, folder / "origin.nii.gz")
        figures["derivation"] += f". Filled from a planning CT, registration {request.ct.registration.about['method']}"
    progress(0.8)
    write_volume(image, folder / "sct.nii.gz")
    write_volume(image, folder / "dicom", identity=request.identity, derivation=figures["derivation"])
    return figures


Task = Callable[[Request, Path, Progress], Figures]
TASKS: dict[str, Task] = {task.__name__: task for task in (register, compare, tune, inspect, export)}
