"""The physicist's page: one CBCT, its synthetic CT, and the comparison with the planning CT."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import qt
import slicer

from ClearConeLib.errors import ExplainedError
from ClearConeLib.panel import captions
from ClearConeLib.panel.actions import Actions
from ClearConeLib.panel.controls import Caption
from ClearConeLib.panel.form import SELECTORS, TOLERANCE_BOXES, Form
from ClearConeLib.panel.layers import layers_of
from ClearConeLib.panel.preferences import Preferences
from ClearConeLib.panel.slice_view import draw_now
from ClearConeLib.panel.views import Views
from ClearConeLib.scene.layouts import LAYOUT_BY_VIEW_COUNT
from ClearConeLib.scene.parameters import Role, chosen, set_choices
from ClearConeLib.scene.volumes import Node
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.error_table import ErrorTable
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.previews import Preview
from ClearConeLib.workflows.results import KIND_ATTRIBUTE, SCT_KIND

_LAYOUT_MS = 200  # for Qt to make room for new rows


class SynthesisPage:
    def __init__(self, ui: Any, logic: Logic, actions: Actions, preferences: Preferences, views: Views) -> None:
        self._ui, self._logic, self._actions, self._preferences, self._views = ui, logic, actions, preferences, views
        self._form = Form(ui, logic)
        self._site: Site | None = None  # None while the density table cannot be read
        self._preview: Preview | None = None
        self._table: ErrorTable | None = None
        self._scroll_timer = qt.QTimer()
        self._scroll_timer.connect("timeout()", self._scroll_to_table)
        self._prefer()
        ui.sctSelector.addAttribute("vtkMRMLScalarVolumeNode", KIND_ATTRIBUTE, SCT_KIND)
        for name in SELECTORS:
            getattr(ui, name).setMRMLScene(slicer.mrmlScene)
        ui.errorTable.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        ui.densityTableEdit.currentPath = preferences.density_table_path
        self._connect_tasks()
        self._connect_settings()
        self._connect_views()

    @property
    def work(self) -> Case | None:
        return self._logic.case

    @property
    def coming_layout(self) -> int | None:
        return LAYOUT_BY_VIEW_COUNT[4 if chosen(Role.PLANNING_CT) else 2] if self.work else None

    def verdict(self) -> Caption:
        return captions.verdict(self.work, self._site) if self.work else ("", False)

    def next_step(self) -> str:
        return "" if self.work else "Load the CBCT into Slicer, choose it, and press “Make synthetic CT”."

    def bring_views(self) -> None:
        if self.work and (self.work.is_live or self.work.sct):
            self._views.reopen(self.work.cbct)

    def close(self) -> None:
        self._scroll_timer.stop()

    def redraw(self) -> list[Node]:
        """Returns the nodes whose changes call for another."""
        case, views = self.work, self._views
        layers = layers_of(case) if case and views.are_open else []
        if not views.show(case.cbct if case else None, layers):
            self._actions.afterwards()
        elif layers and case and case.previews.shown is not self._preview:
            self._preview = case.previews.shown
            draw_now(views.logics[1])
        self._form.fill(self._preferences, self._site, views.are_open)
        before, self._table = self._table, case.reference.table if case else None
        if self._table and self._table is not before:
            self._scroll_timer.start(_LAYOUT_MS)
        return [*(layer.node for layer in layers), *views.nodes]

    def _scroll_to_table(self) -> None:
        """With the tolerances that were missed, which end the page."""
        self._scroll_timer.stop()
        bar = self._ui.synthesisArea.verticalScrollBar()
        bar.value = bar.maximum

    def _connect_tasks(self) -> None:
        ui, logic, actions = self._ui, self._logic, self._actions
        for name, role in SELECTORS.items():  # not currentNodeChanged, which also fires when a node is deleted
            actions.on(getattr(ui, name), "nodeActivated(vtkMRMLNode*)", partial(self._choose, role))
        actions.on_click(ui.translateButton, self._in_views(logic.translate))
        actions.on_click(ui.inspectButton, logic.inspect)
        actions.on_click(ui.compareButton, self._in_views(lambda: logic.compare(self._read_site())))
        actions.on_click(ui.tuneButton, self._in_views(logic.tune))
        actions.on_click(ui.fillButton, self._in_views(logic.fill))
        actions.on_folder(ui.reportButton, lambda parent: logic.save_report(self._read_site(), parent))
        actions.on_folder(ui.exportButton, logic.export_dicom)
        actions.on_item(ui.registrationCombo, lambda key: self._set_for_anchor(registration=key))
        actions.on(ui.samePatientCheck, "toggled(bool)", lambda is_same: self._set_for_anchor(same_patient=is_same))
        actions.on_item(ui.segmentsOnCombo, lambda key: set_choices(segments_on=key))
        actions.on_path(ui.densityTableEdit, lambda path: self._prefer(density_table_path=path))
        for box, name in TOLERANCE_BOXES.items():
            actions.on(getattr(ui, box), "valueChanged(double)", partial(self._set_tolerance, name))

    def _connect_settings(self) -> None:
        ui, actions = self._ui, self._actions
        numbers = {"eta": (ui.etaSlider, ui.etaBox), "steps": (ui.stepsSlider, ui.stepsBox), "seed": (ui.seedBox,)}
        for name, widgets in numbers.items():
            for widget in widgets:
                actions.on(widget, "valueChanged(int)", self._setter(name))
        actions.on_item(ui.modelCombo, self._setter("model"))
        actions.on_item(ui.styleCombo, self._setter("style"))
        actions.on(ui.shadingCheck, "toggled(bool)", self._setter("shading"))
        actions.on(ui.anchorCheck, "toggled(bool)", self._in_views(self._anchor))
        actions.on(ui.offsetCheck, "toggled(bool)", self._state_offset)
        actions.on(ui.offsetBox, "valueChanged(int)", self._state_offset)

    def _connect_views(self) -> None:
        ui, actions = self._ui, self._actions
        actions.on_click(ui.viewsButton, self._open_views)
        actions.on_item(ui.shownCombo, self._in_views(self._show))
        actions.on_item(ui.besideCombo, self._in_views(lambda key: set_choices(beside=key)))
        actions.on_item(ui.windowCombo, self._views.window.choose)
        actions.on(ui.fadeSlider, "valueChanged(int)", lambda percent: set_choices(cbct_share=percent / 100))
        for signal in ("itemClicked(QListWidgetItem*)", "itemActivated(QListWidgetItem*)"):
            actions.on(ui.findingsList, signal, self._in_views(lambda _: self._go_to_finding()))

    def _in_views(self, action: Callable[..., None]) -> Callable[..., None]:
        def act(*values: Any) -> None:
            if not self._views.are_open:
                self._open_views()
            action(*values)

        return act

    def _setter(self, name: str) -> Callable[..., None]:
        return self._in_views(lambda value: self._logic.change_settings(**{name: value}))

    def _choose(self, role: Role, node: Node) -> None:
        cbct = chosen(Role.CBCT)
        self._logic.choose(role, node)
        if chosen(Role.CBCT) is not cbct and self._views.are_open:
            self._open_views()

    def _anchor(self, is_anchored: bool) -> None:
        set_choices(is_anchored=is_anchored)
        self._logic.change_settings()

    def _set_for_anchor(self, **changes: Any) -> None:
        """A preview that was refused is asked for again."""
        set_choices(**changes)
        if self.work:
            self.work.previews.forget_request()

    def _state_offset(self, _: object) -> None:
        self._logic.change_settings(hu_offset=self._ui.offsetBox.value if self._ui.offsetCheck.checked else None)

    def _show(self, key: str) -> None:
        set_choices(shown=key)
        self._logic.go_live()

    def _open_views(self) -> None:
        self._logic.update()
        if self.work:
            self._views.open(self.work.cbct)

    def _go_to_finding(self) -> None:
        case, row = self.work, self._ui.findingsList.currentRow
        if case and (position_mm := captions.findings(case)[row]["position_mm"]):
            self._logic.show_finished_sct()
            self._views.jump_to(case.cbct, position_mm)

    def _set_tolerance(self, name: str, value: float) -> None:
        """One that is set back to the server's own follows the server again."""
        catalogue, tolerances = self._logic.connection.catalogue, {**self._preferences.tolerances, name: value}
        if catalogue and catalogue.default_tolerances.get(name) == value:
            del tolerances[name]
        self._prefer(tolerances=tolerances)

    def _prefer(self, **changes: Any) -> None:
        self._preferences.change(**changes)
        with suppress(ExplainedError):  # it is told when the table is needed
            self._read_site()

    def _read_site(self) -> Site:
        self._site = None
        self._site = self._preferences.site()
        return self._site
