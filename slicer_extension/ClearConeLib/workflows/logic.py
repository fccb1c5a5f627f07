"""All that the module does, without its panel and views. It needs MRML, and neither Qt nor the application.

Whoever drives it calls `wait` and `update` in turn while `is_busy`, and `update` after any change in the scene.
"""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from ClearConeLib.background import Lane, are_threads_running, let_threads_run
from ClearConeLib.errors import ExplainedError, UnreachableError, explain
from ClearConeLib.scene.parameters import Role, choices, chosen, set_choices, set_values
from ClearConeLib.scene.scratch import are_nodes_leaving, let_nodes_leave
from ClearConeLib.scene.sources import Source
from ClearConeLib.scene.volumes import Node, Scan
from ClearConeLib.server.client import Server
from ClearConeLib.server.connection import Connection
from ClearConeLib.server.planning import Planning
from ClearConeLib.server.settings import Catalogue, Model, Settings
from ClearConeLib.workflows import tasks
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.choosing import choose
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.patient_settings import PatientSettings
from ClearConeLib.workflows.previews import PreviewRequest
from ClearConeLib.workflows.review import Review

_TIDYING_SECONDS = 0.02  # in one turn


@dataclass(frozen=True)
class Message:
    text: str = ""
    is_error: bool = False
    code: str = ""


class Logic:
    def __init__(self, index_in_view: Callable[[Scan], int | None], patients: PatientSettings) -> None:
        self._index_in_view, self._patients = index_in_view, patients
        self.connection, self.message = Connection(self.fail), Message()
        self.case: Case | None = None
        self.review: Review | None = None
        self._closing = slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.StartCloseEvent, lambda *_: self._drop_all())

    def close(self) -> None:
        slicer.mrmlScene.RemoveObserver(self._closing)
        self.connection.lane.cancel()
        self._drop_all()
        let_nodes_leave(math.inf)

    @property
    def is_busy(self) -> bool:
        return are_threads_running() or are_nodes_leaving() or any(lane.is_busy for lane in self._lanes())

    def wait(self, seconds: float) -> bool:
        """Says whether there is news for `update`. Without any, the time also serves for tidying the scene."""
        let_threads_run(seconds)
        if any(lane.can_advance for lane in self._lanes()):
            return True
        let_nodes_leave(_TIDYING_SECONDS if seconds else 0)
        return False

    def update(self) -> None:
        self._follow_scene()  # first, so that no reply reaches a CBCT that has been replaced
        if ready := [lane for lane in self._lanes() if lane.can_advance]:
            for lane in ready:
                lane.advance()
            self._follow_scene()

    def fail(self, error: Exception) -> None:
        self.message = Message(
            explain(error), is_error=True, code=error.code if isinstance(error, ExplainedError) else ""
        )
        if isinstance(error, UnreachableError):
            self.connection.failure = error

    @property
    def model(self) -> Model | None:
        return self.connection.catalogue.models.get(choices().model) if self.connection.catalogue else None

    def settings(self) -> Settings:
        """Where the sliders stand."""
        settings = self._unanchored_settings()
        if not choices().is_anchored:
            return settings
        if not chosen(Role.PLANNING_CT):
            raise ExplainedError("Choose the planning CT to anchor to, or untick “Anchor”.")
        return settings.anchored_to(Planning.chosen(chosen(Role.CBCT)))

    def connect(self, server: Server) -> None:
        self.message = Message()
        self.connection.open(server)

    def choose(self, role: Role, node: Node) -> None:
        self.message = Message(choose(role, node, self._patients))
        if role is Role.STYLE_CT:
            self.change_settings()

    def change_settings(self, *, model: str | None = None, **values: Any) -> None:
        """A filled volume cannot follow the sliders, so the view leaves it."""
        before = choices()
        set_choices(model=model or before.model, shown="sct" if before.shown == "filled" else before.shown)
        set_values(**values)
        self.go_live()

    def go_live(self) -> None:
        """From now on, the slice in view follows the settings."""
        self._follow_scene()
        if self.case:
            self.case.is_live = True
            self.message = Message() if self.message.is_error else self.message
            self.case.previews.forget_request()
        if self.connection.problem and not self.connection.lane.is_busy:
            self.connection.open(self.connection.server)

    def translate(self) -> None:
        async def translate(case: Case, catalogue: Catalogue) -> str:
            news = await tasks.translate(case, settings := self.settings(), catalogue.version)
            self._patients.keep(case.cbct.node, settings)
            return news

        self._start(translate)

    def compare(self, site: Site) -> None:
        self._start(lambda case, _: tasks.compare(case, site))

    def tune(self) -> None:
        self._start(lambda case, _: tasks.tune(case, self._unanchored_settings()))

    def fill(self) -> None:
        self._start(lambda case, _: tasks.fill(case))

    def save_report(self, site: Site, parent: Path) -> None:
        self._start(lambda case, _: tasks.save_report(case, site, parent))

    def export_dicom(self, parent: Path) -> None:
        self._start(lambda case, _: tasks.export_dicom(case, parent))

    def inspect(self) -> None:
        if self.case and (sct := self.case.sct):
            self.case.inspection.start(sct)

    def show_finished_sct(self) -> None:
        """In place of any preview, until the next change of a setting."""
        set_choices(shown="sct")
        if self.case:
            self.case.is_live = False

    def choose_source(self, source: Source | None) -> None:
        if source != (self.review and self.review.source):
            if self.review:
                self.review.close()
            self.review, self.message = Review(source, self.fail) if source else None, Message()

    def review_course(self) -> None:
        async def run(review: Review) -> str:
            review.progress.report("Connecting")
            await self.connection.ready()
            return await review.run(self.connection.server)

        self.start_on_review(run)

    def start_on_review(self, task: Callable[[Review], Awaitable[str]]) -> None:
        async def run(review: Review) -> None:
            self.message = Message(await task(review))

        if self.review:
            self.message = Message()
            self.review.task.start(run(self.review))

    def cancel(self, work: Case | Review | None) -> None:
        if work:
            work.cancel()
            self.message = Message("Cancelled.")

    def _unanchored_settings(self) -> Settings:
        if not self.model:
            raise ExplainedError(f"The server has no model “{choices().model}”. Choose another.")
        return self.model.settings(choices().values, chosen(Role.STYLE_CT))

    def _start(self, task: Callable[[Case, Catalogue], Awaitable[str]]) -> None:
        async def run(case: Case) -> None:
            case.task_uses_ct = False
            case.progress.report("Connecting")
            self.message = Message(await task(case, await self.connection.ready()))

        self.go_live()
        if self.case:
            self.case.task.start(run(self.case))

    def _lanes(self) -> list[Lane]:
        return [self.connection.lane, *(lane for work in (self.case, self.review) if work for lane in work.lanes)]

    def _follow_scene(self) -> None:
        try:
            self._follow_cbct(chosen(Role.CBCT))
        except ExplainedError as error:
            self._drop_case()
            self.fail(error)
        if case := self.case:
            case.parent.update()
            case.index_in_view = self._index_in_view(case.cbct)
            if case.reference.drop_if_outdated() and case.task.is_busy and case.task_uses_ct:
                case.task.cancel()
                self.message = Message("Stopped, as the planning CT or the registration has changed.")
            case.reference.score(case.sct)
            case.previews.ask_for(self._preview_request(case))

    def _follow_cbct(self, node: Node) -> None:
        cbct, case, server = Scan.of(node) if node else None, self.case, self.connection.server
        if case and (case.cbct.node is not node or case.cbct != cbct or case.remote.server != server):
            self._drop_case()
        if cbct and not self.case:
            self.case = Case(cbct, server, self.fail)

    def _drop_all(self) -> None:
        self._drop_case()
        self.choose_source(None)

    def _drop_case(self) -> None:
        case, self.case = self.case, None
        if case:
            self.message = Message("Stopped, as the CBCT or the server has changed." if case.task.is_busy else "")
            case.close()

    def _preview_request(self, case: Case) -> PreviewRequest | None:
        """None if no preview can be shown, or if the whole volume in view has these very settings."""
        shown, whole = choices().shown, case.stream or case.sct
        if case.is_live and case.index_in_view is not None and not case.filled_in_view:
            with suppress(ExplainedError):
                settings = self.settings()
                output = shown if self.model and shown in self.model.outputs else "sct"
                settings = settings if output == "sct" else settings.anchored_to(None)
                if not (output == "sct" and whole and whole.settings == settings):
                    return PreviewRequest(settings, output, case.index_in_view)
        return None
