"""The module's panel: three pages over a status that never scrolls away. It redraws them all from the logic."""

from __future__ import annotations

from collections.abc import Callable

import qt
import slicer

from ClearConeLib.background import let_threads_finish, let_threads_run
from ClearConeLib.panel.actions import Actions
from ClearConeLib.panel.preferences import Preferences, patient_settings
from ClearConeLib.panel.review_page import ReviewPage
from ClearConeLib.panel.room import Room
from ClearConeLib.panel.server_page import ServerPage
from ClearConeLib.panel.status import show_status
from ClearConeLib.panel.synthesis_page import SynthesisPage
from ClearConeLib.panel.views import Views
from ClearConeLib.scene.layout_keeper import layout_keeper
from ClearConeLib.scene.layouts import layout_node, prepare_view
from ClearConeLib.scene.parameters import Role, chosen, parameter_node
from ClearConeLib.scene.watch import Watch
from ClearConeLib.workflows.logic import Logic

REVIEW_PAGE, SYNTHESIS_PAGE, SERVER_PAGE = range(3)
_THREADS_TURN_SECONDS = 0.008  # between two turns of Qt's event loop
_HEAD_START_SECONDS = 0.003  # for a new request to leave, so that the server works while Slicer draws
_FAREWELL_SECONDS = 2


class Panel:
    def __init__(self, resource_path: Callable[[str], str]) -> None:
        self.widget = slicer.util.loadUI(resource_path("UI/ClearCone.ui"))
        frame = slicer.util.childWidgetVariables(self.widget)
        frame.reviewArea.setWidget(slicer.util.loadUI(resource_path("UI/Review.ui")))
        frame.synthesisArea.setWidget(slicer.util.loadUI(resource_path("UI/Synthesis.ui")))
        self.ui = ui = slicer.util.childWidgetVariables(self.widget)
        self.views, preferences = Views(), Preferences.load()
        self.logic = logic = Logic(self.views.index_in_view, patient_settings())
        self._actions, self._watch = Actions(logic.fail, self._follow_action), Watch(self.wake)
        self.review_page = ReviewPage(ui, logic, self._actions)
        self._synthesis_page = SynthesisPage(ui, logic, self._actions, preferences, self.views)
        self._server_page = ServerPage(ui, logic, self._actions, preferences)
        ui.pages.currentIndex = SYNTHESIS_PAGE if chosen(Role.CBCT) else REVIEW_PAGE
        self._page = self._chosen_page()
        self._is_stale, self._room = True, Room()
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._tick)
        self._actions.on(ui.pages, "currentChanged(int)", self._turn_to)
        self._actions.on_click(ui.cancelButton, lambda: logic.cancel(self._page.work))
        logic.connect(preferences.server)
        self.wake()

    @property
    def is_idle(self) -> bool:
        return not self._timer.isActive()

    def enter(self) -> None:
        layout_keeper().enter_module()
        self._room.take()
        self.review_page.course.list_patients()
        self.wake()

    def exit(self) -> None:
        layout_keeper().leave_module()
        self._room.give_back()

    def close(self) -> None:
        self._watch.only([])
        self._timer.stop()
        self.review_page.close()
        self._synthesis_page.close()
        self.logic.close()
        let_threads_finish(_FAREWELL_SECONDS)  # or Slicer would quit before the server is told to forget the scans
        self.logic.connection.stop_server()

    def wake(self) -> None:
        """All work waits for the timer, so none is done inside one of the scene's events."""
        self._is_stale = True
        if self.is_idle:
            self._timer.start(0)

    def _follow_action(self) -> None:
        """Qt paints the control before the next turn, and no thread runs meanwhile."""
        let_threads_run(_HEAD_START_SECONDS)
        self.wake()

    def _chosen_page(self) -> ReviewPage | SynthesisPage:
        return self.review_page if self.ui.pages.currentIndex == REVIEW_PAGE else self._synthesis_page

    def _turn_to(self, index: int) -> None:
        """The server's page has no views or status of its own, so those of the page before it stay."""
        if index != SERVER_PAGE and self._chosen_page() is not self._page:
            self._page = self._chosen_page()
            layout_keeper().give_back()
            self._page.bring_views()

    def _tick(self) -> None:
        if self._actions.are_muted:
            return
        has_news = self.logic.wait(0 if self._is_stale else _THREADS_TURN_SECONDS)
        if not slicer.mrmlScene.IsBatchProcessing():
            if has_news or self._is_stale:
                self._redraw()
            elif (layout := self._page.coming_layout) and prepare_view(layout):
                self.wake()
            elif not self.logic.is_busy:
                self._timer.stop()

    def _redraw(self) -> None:
        self._is_stale = False
        with self._actions.muted():
            self.logic.update()
            let_threads_run(_HEAD_START_SECONDS)
            if self.views.are_open and self._page is self.review_page:  # a scene has brought them
                self.ui.pages.currentIndex, self._page = SYNTHESIS_PAGE, self._synthesis_page
            shown = self._synthesis_page.redraw()
            shown += self.review_page.redraw(is_in_front=self._page is self.review_page)
            self._server_page.redraw()
            show_status(self.ui, self.logic, self._page)
            self._watch.only([slicer.mrmlScene, parameter_node(), layout_node(), *map(chosen, Role), *shown])
