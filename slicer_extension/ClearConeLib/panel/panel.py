"""The module's panel. It hands the user's actions to the logic, and redraws itself and the views from the logic."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt
import slicer

from ClearConeLib.background import let_threads_finish
from ClearConeLib.errors import ExplainedError
from ClearConeLib.panel import captions
from ClearConeLib.panel.form import SELECTORS, TOLERANCE_BOXES, Form
from ClearConeLib.panel.layers import layers_of
from ClearConeLib.panel.preferences import Preferences
from ClearConeLib.panel.views import Views
from ClearConeLib.scene.layouts import layout_node
from ClearConeLib.scene.parameters import Role, chosen, parameter_node, set_choices
from ClearConeLib.scene.volumes import Node
from ClearConeLib.scene.watch import Watch
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.results import KIND_ATTRIBUTE, SCT_KIND

_THREADS_TURN_SECONDS = 0.008  # between two turns of Qt's event loop
_FAREWELL_SECONDS = 2


class Panel:
    def __init__(self, ui_path: str) -> None:
        self.widget = slicer.util.loadUI(ui_path)
        self.ui = slicer.util.childWidgetVariables(self.widget)
        self.views, self._preferences = Views(), Preferences.load()
        self.logic = Logic(self.views.index_in_view)
        self._form, self._watch = Form(self.ui, self.logic), Watch(self._wake)
        self._is_stale, self._is_drawing = True, False
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._tick)
        self._prepare_widgets()
        self._connect_tasks()
        self._connect_settings()
        self._connect_views()
        self._connect_preferences()
        self.logic.connect(self._preferences.server)
        self._wake()

    @property
    def is_idle(self) -> bool:
        return not self._timer.isActive()

    def close(self) -> None:
        self._watch.only([])
        self._timer.stop()
        self.logic.close()
        let_threads_finish(_FAREWELL_SECONDS)  # or Slicer would quit before the server is told to forget the scans

    def _prepare_widgets(self) -> None:
        ui, preferences = self.ui, self._preferences
        ui.sctSelector.addAttribute("vtkMRMLScalarVolumeNode", KIND_ATTRIBUTE, SCT_KIND)
        for name in SELECTORS:
            getattr(ui, name).setMRMLScene(slicer.mrmlScene)
        ui.errorTable.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        ui.addressEdit.text, ui.tokenEdit.text = preferences.address, preferences.token
        ui.densityTableEdit.currentPath = preferences.density_table_path

    def _connect_tasks(self) -> None:
        ui, logic = self.ui, self.logic
        for name, role in SELECTORS.items():  # not currentNodeChanged, which also fires when a node is deleted
            self._on(getattr(ui, name), "nodeActivated(vtkMRMLNode*)", partial(self._choose, role))
        self._on(ui.translateButton, "clicked()", logic.translate, opens_views=True)
        self._on(ui.cancelButton, "clicked()", logic.cancel)
        self._on(ui.inspectButton, "clicked()", logic.inspect)
        self._on(ui.compareButton, "clicked()", lambda: logic.compare(self._preferences.site()), opens_views=True)
        self._on(ui.tuneButton, "clicked()", logic.tune, opens_views=True)
        self._on(ui.fillButton, "clicked()", logic.fill, opens_views=True)
        self._on(ui.reportButton, "clicked()", lambda: self._save(partial(logic.save_report, self._preferences.site())))
        self._on(ui.exportButton, "clicked()", lambda: self._save(logic.export_dicom))
        self._on_item(ui.registrationCombo, lambda key: set_choices(registration=key))
        self._on(ui.samePatientCheck, "toggled(bool)", lambda is_same: set_choices(same_patient=is_same))
        self._on_item(ui.segmentsOnCombo, lambda key: set_choices(segments_on=key))

    def _connect_settings(self) -> None:
        ui = self.ui
        numbers = {"eta": (ui.etaSlider, ui.etaBox), "steps": (ui.stepsSlider, ui.stepsBox), "seed": (ui.seedBox,)}
        for name, widgets in numbers.items():
            for widget in widgets:
                self._on(widget, "valueChanged(int)", partial(self._set, name), opens_views=True)
        self._on_item(ui.modelCombo, partial(self._set, "model"), opens_views=True)
        self._on_item(ui.styleCombo, partial(self._set, "style"), opens_views=True)
        self._on(ui.shadingCheck, "toggled(bool)", partial(self._set, "shading"), opens_views=True)
        self._on(ui.offsetCheck, "toggled(bool)", self._state_offset)
        self._on(ui.offsetBox, "valueChanged(int)", self._state_offset)

    def _connect_views(self) -> None:
        ui = self.ui
        self._on(ui.viewsButton, "clicked()", self._open_views)
        self._on_item(ui.shownCombo, self._show, opens_views=True)
        self._on_item(ui.besideCombo, lambda key: set_choices(beside=key), opens_views=True)
        self._on_item(ui.windowCombo, self.views.choose_window)
        self._on(ui.fadeSlider, "valueChanged(int)", lambda percent: set_choices(cbct_share=percent / 100))
        for signal in ("itemClicked(QListWidgetItem*)", "itemActivated(QListWidgetItem*)"):
            self._on(ui.findingsList, signal, lambda _: self._go_to_finding(), opens_views=True)

    def _connect_preferences(self) -> None:
        ui = self.ui
        self._on(ui.connectButton, "clicked()", self._connect_to_server)
        for edit in (ui.addressEdit, ui.tokenEdit):
            self._on(edit, "returnPressed()", self._connect_to_server)
        self._on(ui.densityTableEdit, "currentPathChanged(QString)", lambda path: self._prefer(density_table_path=path))
        for box, name in TOLERANCE_BOXES.items():
            self._on(getattr(ui, box), "valueChanged(double)", partial(self._set_tolerance, name))

    def _on(self, widget: Any, signal: str, action: Callable[..., None], *, opens_views: bool = False) -> None:
        def act(*values: Any) -> None:
            if self._is_drawing:
                return
            try:
                if opens_views and not self.views.are_open:
                    self._open_views()
                action(*values)
            except ExplainedError as error:
                self.logic.fail(error)
            self._wake()

        widget.connect(signal, act)

    def _on_item(self, combo: Any, action: Callable[[str], None], *, opens_views: bool = False) -> None:
        self._on(combo, "activated(int)", lambda row: action(combo.itemData(row)), opens_views=opens_views)

    def _choose(self, role: Role, node: Node) -> None:
        cbct = chosen(Role.CBCT)
        self.logic.choose(role, node)
        if chosen(Role.CBCT) is not cbct and self.views.are_open:
            self._open_views()

    def _set(self, name: str, value: Any) -> None:
        self.logic.change_settings(**{name: value})

    def _state_offset(self, _: object) -> None:
        self._set("hu_offset", self.ui.offsetBox.value if self.ui.offsetCheck.checked else None)

    def _show(self, key: str) -> None:
        set_choices(shown=key)
        self.logic.go_live()

    def _open_views(self) -> None:
        self.logic.update()
        if self.logic.case:
            self.views.open(self.logic.case.cbct)

    def _go_to_finding(self) -> None:
        case, row = self.logic.case, self.ui.findingsList.currentRow
        if case and (position_mm := captions.findings(case)[row]["position_mm"]):
            self.views.jump_to(case.cbct, position_mm)

    def _save(self, task: Callable[[Path], None]) -> None:
        if parent := qt.QFileDialog.getExistingDirectory(self.widget, "Where to put the new folder"):
            task(Path(parent))

    def _connect_to_server(self) -> None:
        self._prefer(address=self.ui.addressEdit.text.strip(), token=self.ui.tokenEdit.text.strip())
        self.logic.connect(self._preferences.server)

    def _set_tolerance(self, name: str, value: float) -> None:
        self._prefer(tolerances={**self._preferences.tolerances, name: value})

    def _prefer(self, **changes: Any) -> None:
        self._preferences = self._preferences.changed(**changes)

    def _wake(self) -> None:
        """All work waits for the timer, so none is done inside one of the scene's events."""
        self._is_stale = True
        if self.is_idle:
            self._timer.start(0)

    def _tick(self) -> None:
        if self._is_drawing:
            return
        has_news = self.logic.wait(0 if self._is_stale else _THREADS_TURN_SECONDS)
        if (has_news or self._is_stale) and not slicer.mrmlScene.IsBatchProcessing():
            self._is_stale, self._is_drawing = False, True
            try:
                self._redraw()
            finally:
                self._is_drawing = False
        if not (self._is_stale or self.logic.is_busy):
            self._timer.stop()

    def _redraw(self) -> None:
        logic, views = self.logic, self.views
        logic.update()
        if logic.case:
            views.zoom_if_new(logic.case.cbct)
        layers = layers_of(logic.case) if logic.case else []
        views.show(layers)
        self._form.fill(self._preferences, views.are_open)
        shown = (layer.node for layer in layers)
        self._watch.only([slicer.mrmlScene, parameter_node(), layout_node(), *map(chosen, Role), *shown, *views.nodes])
