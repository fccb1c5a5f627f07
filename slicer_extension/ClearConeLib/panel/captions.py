"""The panel's sentences, and its table, from the logic's state."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, repeat
from typing import Any

from ClearConeLib.panel.controls import Caption, figure_above, figure_text
from ClearConeLib.panel.layers import sct_in_view
from ClearConeLib.scene.dicom import header_of, missing_source
from ClearConeLib.scene.dicom_files import name_of, patient_text, text_of
from ClearConeLib.scene.parameters import Role, choices, chosen
from ClearConeLib.server.settings import Model
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.results import Result
from ClearConeLib.workflows.scores import Scores
from ClearConeLib.workflows.tasks import ANCHORED_IS_NOT_COMPARED

_SYMBOLS = {"eta": "η", "steps": "T̃"}


def density_warning(figures: Mapping[str, Any], advice: str) -> str:
    """`figures` are those of a review or a comparison."""
    return f"The density table is generic. {advice}" if figures["density_table"].startswith("generic,") else ""


def about_sct(case: Case) -> Caption:
    node = chosen(Role.SCT)
    if not (sct := Result.of(node)):
        return ("This synthetic CT is from a later release of ClearCone." if node else ""), True
    if fault := sct.fault(case.cbct):
        return fault, True
    return " ".join([f"Finished, with {sct.settings}.", *sct.record.notes]), bool(sct.record.notes)


def paper_range(model: Model, values: Mapping[str, Any]) -> Caption:
    limits = {name: model.parameters[name]["paper_maximum"] for name in _SYMBOLS if name in model.parameters}
    listed = ", ".join(f"{_SYMBOLS[name]} to {limit:g}" for name, limit in limits.items())
    if any(values[name] > limit for name, limit in limits.items()):
        return f"Beyond the paper's range ({listed}). Lesions can vanish here.", True
    return (f"Green is the paper's range: {listed}. Faint lesions can fade even there." if limits else ""), False


def about_views(case: Case, are_open: bool) -> Caption:
    preview = case.previews.shown
    if choices().is_anchored and not chosen(Role.PLANNING_CT):
        return "Choose the planning CT to anchor to.", True
    if not are_open:
        return "Drag a slider to preview a slice beside the CBCT.", False
    if case.index_in_view is None:
        return (
            "The sliders preview only the CBCT's axial slices. Sagittal, coronal and tilted views show the whole "
            "volume as it was made. “Side by side” under Views returns to axial."
        ), False
    if not preview:
        is_waiting = case.previews.lane.is_busy
        return (f"{case.previews.progress.text}…" if is_waiting else "Drag a slider to preview this slice."), False
    notes = [] if case.sct else preview.scale.notes
    text = f"This slice is a preview, with {preview.request.settings}. “Make synthetic CT” does the whole volume."
    return " ".join([text, *notes]), bool(notes)


def findings(case: Case) -> list[dict[str, Any]]:
    return (sct.record.findings or []) if (sct := case.sct) else []


def about_findings(case: Case) -> Caption:
    sct, inspection = case.sct, case.inspection
    if not sct:
        return "Findings appear here once the synthetic CT is finished.", False
    if inspection.sct_node is sct.node and inspection.problem:
        return inspection.problem, True
    if sct.record.findings is None:
        is_running = inspection.lane.is_busy and inspection.sct_node is sct.node
        return ("Inspecting…" if is_running else "This synthetic CT has not been inspected."), not is_running
    if not sct.record.findings:
        return "Nothing was found: no cut body, no metal, and no spot removed or added.", False
    has_places = any(finding["position_mm"] for finding in sct.record.findings)
    return ("Click a line with an arrow to go there." if has_places else ""), False


def table_rows(case: Case) -> list[list[str]]:
    scores, table, section, index = _scores(case), case.reference.table, sct_in_view(case), case.index_in_view
    rows = scores.rows if scores else []
    in_slice = table.slice_mae_hu(section, index) if table and section is not None and index is not None else []
    return [
        [name, figure_text(cbct_hu), figure_text(sct_hu), figure_text(bias_hu, "+.1f"), figure_text(slice_hu)]
        for (name, cbct_hu, sct_hu, bias_hu), slice_hu in zip(rows, chain(in_slice, repeat(None)))
    ]


def verdict(case: Case, site: Site | None) -> Caption:
    if not (scores := _scores(case)):
        return "", False
    if scores.verdict is None:
        return "Compare again to check this synthetic CT against the tolerances.", True
    if not site or site.checksum != scores.site_checksum:
        return "The tolerances or the density table have changed. Compare again.", True
    if missed := _missed(scores):
        return f"Out of tolerance in {len(missed)} of {len(scores.verdict)} figures.", True
    return "Within all tolerances.", False


def about_comparison(case: Case, site: Site | None) -> Caption:
    sct, scores = case.sct, _scores(case)
    if not (sct and chosen(Role.PLANNING_CT)):
        return "Comparing takes a finished sCT and a planning CT.", False
    if sct.settings.is_anchored:
        return ANCHORED_IS_NOT_COMPARED, False
    if not scores:
        return ("Working out the table…" if case.reference.lane.is_busy else ""), False
    missed = _missed(scores) if site and site.checksum == scores.site_checksum else []
    saved = [] if case.reference.table else ["This table was saved with the scene. Compare again for the difference."]
    comparison = case.reference.comparison
    generic = density_warning(comparison.archive.figures, "Choose yours under Advanced.") if comparison else ""
    return "\n".join(filter(None, [*missed, generic, *saved])), bool(missed or generic)


def about_export(case: Case) -> Caption:
    if not (sct := case.sct):
        return "Only a finished synthetic CT can be exported.", False
    if problem := missing_source(case.cbct.node):
        return problem, True
    header = header_of(case.cbct.node)
    patient = patient_text(name_of(header), text_of(header, "PatientID")) if header else ""
    whose = f"The series is for {patient}." if patient else "The CBCT has no DICOM patient, so the series gets none."
    return f"These use the finished volume ({sct.settings}), wherever the sliders stand. {whose}", False


def export_button(case: Case | None) -> str:
    return "Export filled sCT as DICOM…" if case and case.filled_in_view else "Export DICOM…"


def _scores(case: Case) -> Scores | None:
    sct, scores = case.sct, Scores.saved() if case.registered_ct else None
    return scores if sct and scores and scores.sct_checksum == sct.record.checksum else None


def _missed(scores: Scores) -> list[str]:
    return [
        f"{one['name']}: {figure_above(one['value'], one['at_most'])} {one['unit']}, over {one['at_most']:g}."
        for one in scores.verdict or ()
        if not one["passed"]
    ]
