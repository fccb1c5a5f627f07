"""Writes the logic's state into the widgets of the synthetic CT's page."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ClearConeLib.errors import DIFFERENT_PATIENTS
from ClearConeLib.panel import captions
from ClearConeLib.panel.controls import (
    Caption,
    assign,
    fit_rows,
    say,
    set_cells,
    set_items,
    set_lines,
    set_slider,
    set_tab_text,
    set_visible,
)
from ClearConeLib.panel.preferences import Preferences
from ClearConeLib.scene.dicom import missing_source
from ClearConeLib.scene.parameters import Role, choices, chosen
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.logic import Logic

SELECTORS = {
    "cbctSelector": Role.CBCT,
    "sctSelector": Role.SCT,
    "styleCtSelector": Role.STYLE_CT,
    "ctSelector": Role.PLANNING_CT,
    "segmentationSelector": Role.SEGMENTATION,
}
TOLERANCE_BOXES = {
    "maeBox": "mae_hu",
    "softTissueBox": "soft_tissue_hu",
    "meanThicknessBox": "mean_thickness_mm",
    "thicknessP95Box": "thickness_p95_mm",
}
_OUTPUTS = {
    "sct": "Synthetic CT",
    "corrected": "Shading correction alone",
    "high_pass": "High-pass image (η)",
    "low_band": "Kept low band (T̃)",
}
_WINDOWS = {"soft_tissue": "Soft tissue", "lung": "Lung", "bone": "Bone"}
_REGISTRATIONS = {"deformable": "Deformable", "rigid": "Rigid", "none": "As they lie"}
_LEAST_ERROR_ROWS = 8
_SEGMENTS_ON = {"ct": "on the planning CT", "cbct": "on the CBCT"}


class Form:
    def __init__(self, ui: Any, logic: Logic) -> None:
        self._ui, self._logic = ui, logic

    def fill(self, preferences: Preferences, site: Site | None, are_views_open: bool) -> None:
        for name, role in SELECTORS.items():
            if (selector := getattr(self._ui, name)).currentNode() is not chosen(role):
                selector.setCurrentNode(chosen(role))
        self._caption(self._ui.sctLabel, captions.about_sct)
        self._settings()
        self._views(are_views_open)
        self._assessment(site)
        self._tolerances(preferences)
        self._buttons()

    def _settings(self) -> None:
        ui, catalogue, model = self._ui, self._logic.connection.catalogue, self._logic.model
        parameters, values = (model.parameters, model.values(choices().values)) if model else ({}, {})
        set_items(ui.modelCombo, {name: name for name in (catalogue.models if catalogue else ())}, choices().model)
        say(ui.modelLabel, model.description if model else "")
        for name in ("eta", "steps"):
            label, slider, box = (getattr(ui, f"{name}{part}") for part in ("Label", "Slider", "Box"))
            set_visible(name in parameters, label, slider, box)
            if name in parameters:
                set_slider(slider, box, parameters[name], values[name])
        say(ui.rangeLabel, *(captions.paper_range(model, values) if model else ("", False)))
        styles = model.styles if model else []
        set_visible(bool(styles), ui.styleLabel, ui.styleCombo, ui.styleCtLabel, ui.styleCtSelector)
        set_items(ui.styleCombo, {style: style for style in styles}, values.get("style", ""))
        assign(ui.styleCombo, enabled=not chosen(Role.STYLE_CT))
        assign(ui.seedBox, enabled="seed" in values, value=values.get("seed", 0))
        assign(ui.shadingCheck, enabled="shading" in values, checked=values.get("shading", False))
        assign(ui.anchorCheck, checked=choices().is_anchored)
        offset_hu = choices().values.get("hu_offset")
        assign(ui.offsetCheck, checked=offset_hu is not None)
        assign(
            ui.offsetBox, enabled=offset_hu is not None, **({} if offset_hu is None else {"value": round(offset_hu)})
        )

    def _views(self, are_views_open: bool) -> None:
        ui, case, model, now = self._ui, self._logic.case, self._logic.model, choices()
        shown = {output: _OUTPUTS[output] for output in (model.outputs if model else ["sct"])}
        if case and case.filled:
            shown["filled"] = "Filled synthetic CT"
        set_items(ui.shownCombo, shown, now.shown if now.shown in shown else "sct")
        maps = {"difference": "Difference" if case and case.reference.comparison else "None"}
        maps.update({"expected_error": "Risk of error"} if case and case.expected_error else {})
        set_items(ui.besideCombo, maps, now.beside if now.beside in maps else "difference")
        set_items(ui.windowCombo, _WINDOWS, now.window)
        assign(ui.fadeSlider, value=round(100 * now.cbct_share))
        self._caption(ui.viewsLabel, lambda case: captions.about_views(case, are_views_open))

    def _assessment(self, site: Site | None) -> None:
        ui, case = self._ui, self._logic.case
        findings = captions.findings(case) if case else []
        set_lines(ui.findingsList, [("→ " if one["position_mm"] else "") + one["text"] for one in findings])
        set_tab_text(ui.tabs, 0, f"Findings ({len(findings)})" if findings else "Findings")
        set_items(ui.registrationCombo, _REGISTRATIONS, choices().registration)
        assign(ui.samePatientCheck, checked=choices().same_patient)
        ui.samePatientCheck.setVisible(choices().same_patient or self._logic.message.code == DIFFERENT_PATIENTS)
        set_items(ui.segmentsOnCombo, _SEGMENTS_ON, choices().segments_on)
        set_cells(ui.errorTable, captions.table_rows(case) if case else [])
        fit_rows(ui.errorTable, _LEAST_ERROR_ROWS)
        assign(ui.exportButton, text=captions.export_button(case))
        self._caption(ui.findingsLabel, captions.about_findings)
        self._caption(ui.toleranceLabel, lambda case: captions.about_comparison(case, site))
        self._caption(ui.exportLabel, captions.about_export)

    def _tolerances(self, preferences: Preferences) -> None:
        catalogue = self._logic.connection.catalogue
        tolerances = {**(catalogue.default_tolerances if catalogue else {}), **preferences.tolerances}
        for box, name in TOLERANCE_BOXES.items():
            assign(getattr(self._ui, box), enabled=name in tolerances, value=tolerances.get(name, 0))

    def _buttons(self) -> None:
        ui, case, model = self._ui, self._logic.case, self._logic.model
        is_free, has_ct = bool(case and not case.task.is_busy), bool(chosen(Role.PLANNING_CT))
        has_sct = is_free and bool(case and case.sct)
        assign(ui.translateButton, enabled=is_free)
        assign(ui.viewsButton, enabled=bool(case))
        assign(ui.inspectButton, enabled=has_sct and not (case and case.inspection.lane.is_busy))
        assign(ui.tuneButton, enabled=is_free and bool(model and "steps" in model.parameters))
        assign(ui.exportButton, enabled=has_sct and not (case and missing_source(case.cbct.node)))
        assign(ui.fillButton, enabled=has_sct and has_ct)
        for button in (ui.compareButton, ui.reportButton):
            assign(button, enabled=has_sct and has_ct and not (case and case.sct and case.sct.settings.is_anchored))

    def _caption(self, label: Any, caption: Callable[[Case], Caption]) -> None:
        say(label, *(caption(self._logic.case) if self._logic.case else ("", False)))
