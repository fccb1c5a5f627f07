"""The clinician's page: a patient's course, each fraction's verdict, and the chosen fraction in the views."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import qt

from ClearConeLib.panel import review_captions as words
from ClearConeLib.panel.actions import Actions
from ClearConeLib.panel.controls import (
    Caption,
    assign,
    fit_rows,
    say,
    set_cells,
    set_items,
    set_lines,
    set_tab_text,
    set_ticks,
    ticks_of,
)
from ClearConeLib.panel.course_form import CourseForm
from ClearConeLib.panel.review_views import ReviewViews
from ClearConeLib.scene.layouts import REVIEW_LAYOUT
from ClearConeLib.scene.volumes import Node
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.review import Review
from ClearConeLib.workflows.reviewed import Reviewed
from ClearConeLib.workflows.trend import FIGURES

_OVERLAYS = {"isodoses": "Isodoses", "difference": "Dose difference", "gamma": "Gamma", "nothing": "No dose"}
_LEAST_FRACTION_ROWS = 4
_GOALS_TAB = 1


class ReviewPage:
    def __init__(self, ui: Any, logic: Logic, actions: Actions) -> None:
        self._ui, self._logic, self.views = ui, logic, ReviewViews()
        self.course = CourseForm(ui, logic, actions)
        self._trend_figure = next(iter(FIGURES))
        self._result: Reviewed | None = None
        self._sender: Any = None
        for table in (ui.fractionTable, ui.goalTable, ui.structureTable):
            table.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        self._connect_results(actions)

    @property
    def work(self) -> Review | None:
        return self._logic.review

    @property
    def coming_layout(self) -> int | None:
        return REVIEW_LAYOUT if self.work and self.work.task.is_busy else None

    def verdict(self) -> Caption:
        return (
            words.verdict(self.work.result, self.work.display.number) if self.work and self.work.result else ("", False)
        )

    def next_step(self) -> str:
        if self.work:
            return "" if self.work.result else "Press “Review”."
        if self.course.has_patients:
            return "Choose the patient, or a folder."
        return "Choose a folder, or import the patient's DICOM."

    def bring_views(self) -> None:
        if self.work and self.work.result:
            self.views.open()

    def close(self) -> None:
        self.views.show(None, self._trend_figure)

    def redraw(self, *, is_in_front: bool) -> list[Node]:
        """Returns the nodes whose changes call for another."""
        review = self.work
        before, self._result = self._result, review.result if review else None
        if is_in_front and self._result is not before:
            self.bring_views()
        self.course.fill()
        say(self._ui.courseLabel, words.about_course(self._result) if self._result else "")
        self._ui.reviewResults.setVisible(bool(self._result))
        if review and self._result:
            self._fill_results(review, self._result)
        self.views.show(review, self._trend_figure)
        return self.views.nodes

    def _connect_results(self, actions: Actions) -> None:
        ui, start = self._ui, self._logic.start_on_review
        actions.on(ui.fractionTable, "itemSelectionChanged()", self._with_review(self._choose_fraction))
        actions.on(ui.fractionTable, "clicked(QModelIndex)", lambda _: self.bring_views())
        ui.fractionTable.verticalScrollBar().connect("rangeChanged(int,int)", self._scroll_to_fraction)
        actions.on(ui.structureTable, "itemChanged(QTableWidgetItem*)", self._with_review(self._tick_structures))
        actions.on_item(ui.overlayCombo, self._with_review(lambda review, key: review.display.set_overlay(key)))
        actions.on_item(ui.trendCombo, partial(setattr, self, "_trend_figure"))
        actions.on_folder(ui.reviewReportButton, lambda parent: start(lambda review: review.save_report(parent)))
        actions.on_folder(ui.reviewExportButton, lambda parent: start(lambda review: review.export_dicom(parent)))
        actions.on_click(ui.sendButton, lambda: start(lambda review: review.send_dicom(self._open_sender)))

    def _with_review(self, action: Callable[..., None]) -> Callable[..., None]:
        return lambda *values: action(self.work, *values) if self.work else None

    def _choose_fraction(self, review: Review) -> None:
        if (row := self._ui.fractionTable.currentRow()) >= 0:
            review.choose_fraction(row)

    def _scroll_to_fraction(self, *_range: int) -> None:
        """The list gets its height only after the row has been chosen."""
        table = self._ui.fractionTable
        if item := table.item(table.currentRow(), 0):
            table.scrollToItem(item)

    def _tick_structures(self, review: Review, _item: object) -> None:
        review.display.tick(ticks_of(self._ui.structureTable))

    def _open_sender(self, paths: list[Path]) -> None:
        """Slicer's own dialog, which knows DICOM's network protocol and DICOMweb, and remembers the receiver."""
        import DICOMLib  # type: ignore[import-not-found]

        self._sender = DICOMLib.DICOMSendDialog([str(path) for path in paths])

    def _fill_results(self, review: Review, result: Reviewed) -> None:
        ui, display = self._ui, review.display
        figures, structures = result.fractions[display.number], display.fraction.structures if display.fraction else []
        set_cells(ui.fractionTable, words.fraction_rows(result))
        fit_rows(ui.fractionTable, _LEAST_FRACTION_ROWS)
        say(ui.densityLabel, *words.about_density(result))
        if ui.fractionTable.currentRow() != display.number or not ui.fractionTable.item(display.number, 0).isSelected():
            ui.fractionTable.selectRow(display.number)
        has_dose = figures["target_dose_change_percent"] is not None
        set_items(ui.overlayCombo, _OVERLAYS, display.overlay if has_dose else "nothing")
        assign(ui.overlayCombo, enabled=has_dose)
        trends = {name: text for name, text in FIGURES.items() if figures[name] is not None}
        self._trend_figure = self._trend_figure if self._trend_figure in trends else next(iter(trends))
        set_items(ui.trendCombo, trends, self._trend_figure)
        say(ui.keyLabel, words.key(display, result))
        set_lines(ui.reasonsList, words.reasons(result, display.number))
        for button in (ui.reviewReportButton, ui.reviewExportButton, ui.sendButton):
            assign(button, enabled=not review.task.is_busy)
        set_cells(ui.goalTable, words.goal_rows(figures))
        set_tab_text(ui.fractionTabs, _GOALS_TAB, words.goals_tab(figures))
        say(ui.goalsLabel, words.about_goals(result, figures))
        if display.fraction:  # or the table would empty and lose its place between two fractions
            set_cells(ui.structureTable, words.structure_rows(figures, structures))
            set_ticks(ui.structureTable, [display.colours.get(one.name) for one in structures])
