"""The top of the review's page: which course is reviewed, and with what options."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import slicer

from ClearConeLib.panel.actions import Actions
from ClearConeLib.panel.controls import assign, set_items
from ClearConeLib.scene.sources import Folder, Source, captions_by_uid, database_patients
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.review import Options


class CourseForm:
    def __init__(self, ui: Any, logic: Logic, actions: Actions) -> None:
        self._ui, self._logic = ui, logic
        self._patients: dict[Source, str] = {}
        self._needed_choice = False
        self._connect(actions)

    @property
    def has_patients(self) -> bool:
        return bool(self._patients)

    def list_patients(self) -> None:
        self._patients = dict(database_patients().items())

    def fill(self) -> None:
        review = self._logic.review
        ui, options, files = self._ui, review.options if review else Options(), review.files if review else []
        sources = self._sources()
        chosen = [source for source, _ in sources].index(review.source if review else None)
        set_items(ui.sourceCombo, {str(number): text for number, (_, text) in enumerate(sources)}, str(chosen))
        if review and review.needs_choice and not self._needed_choice:
            ui.optionsSection.collapsed = False
        self._needed_choice = bool(review and review.needs_choice)
        set_items(ui.planCombo, {"": "The only one", **captions_by_uid(files, "RTPLAN")}, options.plan)
        set_items(ui.ctSeriesCombo, {"": "That of the structures", **captions_by_uid(files, "CT")}, options.ct_series)
        assign(ui.prescriptionBox, value=options.prescription_gy or 0)
        assign(ui.bonesCheck, checked=options.match_bones)
        assign(ui.coursePatientCheck, checked=options.same_patient)
        for widget in (ui.reviewButton, ui.optionsSection):
            assign(widget, enabled=bool(review and not review.task.is_busy))

    def _connect(self, actions: Actions) -> None:
        ui, logic = self._ui, self._logic
        actions.on_item(ui.sourceCombo, lambda key: logic.choose_source(self._sources()[int(key)][0]))
        actions.on_folder(ui.folderButton, lambda path: logic.choose_source(Folder(path)), "The folder of the export")
        actions.on_click(ui.reviewButton, logic.review_course)
        actions.on_item(ui.planCombo, partial(self._set_option, "plan"))
        actions.on_item(ui.ctSeriesCombo, partial(self._set_option, "ct_series"))
        actions.on(
            ui.prescriptionBox, "valueChanged(double)", lambda gy: self._set_option("prescription_gy", gy or None)
        )
        actions.on(ui.bonesCheck, "toggled(bool)", partial(self._set_option, "match_bones"))
        actions.on(ui.coursePatientCheck, "toggled(bool)", partial(self._set_option, "same_patient"))
        if database := getattr(slicer, "dicomDatabase", None):
            for signal in ("databaseChanged()", "opened()", "closed()"):
                actions.on(database, signal, self.list_patients)

    def _set_option(self, name: str, value: Any) -> None:
        if review := self._logic.review:
            review.set_options(replace(review.options, **{name: value}))

    def _sources(self) -> list[tuple[Source | None, str]]:
        sources: dict[Source | None, str] = {
            None: "Choose a patient" if self._patients else "None in the DICOM database"
        }
        sources.update(self._patients.items())
        if (review := self._logic.review) and (source := review.source) not in sources:
            sources[source] = (
                f"Folder {source.path.name}" if isinstance(source, Folder) else "No longer in the database"
            )
        return list(sources.items())
