"""The panel's sentences, and its table, from the logic's state."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ClearConeLib.panel.layers import sct_in_view
from ClearConeLib.scene.dicom import header_of
from ClearConeLib.scene.parameters import Role, chosen
from ClearConeLib.server.connection import Connection
from ClearConeLib.server.settings import Model
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.results import Result

Caption = tuple[str, bool]  # and whether it is a warning

_SYMBOLS = {"eta": "η", "steps": "T̃"}


def connection_state(connection: Connection) -> str:
    if connection.lane.is_busy:
        return "connecting…"
    if connection.problem or not connection.catalogue:
        return "not connected"
    return "connected, unencrypted" if connection.server.is_overheard else "connected"


def connection_advice(connection: Connection) -> Caption:
    if connection.problem or not connection.catalogue:
        return connection.problem, True
    if connection.server.is_overheard:
        return "Scans and the token cross the network unencrypted. Use an https:// address.", True
    return f"ClearCone {connection.catalogue.version}. No name or ID is sent.", False


def next_step(case: Case | None) -> str:
    return "Ready." if case else "Choose the CBCT, and press the button."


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
        return f"Beyond the paper's range ({listed}).", True
    return (f"Green is the paper's range: {listed}." if limits else ""), False


def about_views(case: Case, are_open: bool) -> Caption:
    preview = case.previews.shown
    if not are_open:
        return "“Side by side” shows the linked views, in which the sliders work.", False
    if case.index_in_view is None:
        return (
            "The sliders preview only the CBCT's axial slices. Sagittal, coronal and tilted views show the whole "
            "volume as it was made. “Side by side” returns to axial."
        ), False
    if not preview:
        is_waiting = case.previews.lane.is_busy
        return (f"{case.previews.progress.text}…" if is_waiting else "Drag a slider to preview this slice."), False
    notes = [] if case.sct else preview.scale.notes
    text = "This slice is a preview, and cannot be saved. “Make synthetic CT” does the whole volume."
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
    if not (table := case.reference.table):
        return []
    section, index = sct_in_view(case), case.index_in_view
    in_slice = [None] * len(table.rows) if section is None or index is None else table.slice_mae_hu(section, index)
    return [
        [row.name, _hu(row.cbct_mae_hu), _hu(row.sct_mae_hu), _hu(row.sct_bias_hu, "+"), _hu(slice_hu)]
        for row, slice_hu in zip(table.rows, in_slice)
    ]


def verdict(case: Case) -> Caption:
    sct, comparison = case.sct, case.reference.comparison
    if not (sct and comparison):
        return ("" if sct and chosen(Role.PLANNING_CT) else "Comparing takes a finished sCT and a planning CT."), False
    if case.reference.lane.is_busy:
        return "Working out the table…", False
    if comparison.settings != sct.settings:
        return "Compare again to check this synthetic CT against the tolerances.", False
    missed = [
        f"{measure['name']}: {measure['value']:.1f} {measure['unit']}, over {measure['at_most']:g}."
        for measure in comparison.archive.figures["verdict"]
        if not measure["passed"]
    ]
    return ("\n".join(["Out of tolerance.", *missed]), True) if missed else ("Within all tolerances.", False)


def about_export(case: Case) -> Caption:
    if not (sct := case.sct):
        return "Only a finished synthetic CT can be exported.", False
    header = header_of(case.cbct.node)
    patient = " ".join(str(header.get(name) or "") for name in ("PatientName", "PatientID")).strip() if header else ""
    whose = f"The series is for {patient}." if patient else "The CBCT has no DICOM patient, so the series gets none."
    return f"These use the finished volume ({sct.settings}), wherever the sliders stand. {whose}", False


def export_button(case: Case | None) -> str:
    return "Export filled sCT as DICOM…" if case and case.filled_in_view else "Export DICOM…"


def _hu(value: float | None, sign: str = "") -> str:
    return "–" if value is None else f"{value:{sign}.1f}"
