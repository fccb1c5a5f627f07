"""The foot of the panel: the verdict, what is going on, and what went wrong."""

from __future__ import annotations

from typing import Any, Protocol

from ClearConeLib.panel.controls import Caption, assign, say, set_visible
from ClearConeLib.scene.parameters import are_choices_unreadable
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.review import Review

_LATER_SCENE = "This scene's settings are from a later release of ClearCone, so the defaults are shown."
_MOST_CHARACTERS = 400  # more would push the panel out of a laptop's screen


class Page(Protocol):
    @property
    def work(self) -> Case | Review | None: ...

    def verdict(self) -> Caption: ...

    def next_step(self) -> str: ...


def show_status(ui: Any, logic: Logic, page: Page) -> None:
    progress = page.work.progress if page.work and page.work.task.is_busy else None
    connection = logic.connection
    say(ui.verdictLabel, *page.verdict())
    text, is_warning = _message(logic, f"{progress.text}…" if progress else "", page.next_step())
    say(ui.messageLabel, _shortened(text), is_warning)
    ui.startButton.setVisible(connection.can_start_server)
    set_visible(bool(progress) or connection.is_starting, ui.progressBar)
    set_visible(bool(progress), ui.cancelButton)
    share_done = progress.share_done if progress else None
    assign(ui.progressBar, maximum=0 if share_done is None else 100, value=round(100 * (share_done or 0)))


def _message(logic: Logic, doing: str, next_step: str) -> Caption:
    if logic.connection.is_starting:
        return "Starting the server…", False
    if logic.message.is_error:
        return logic.message.text, True
    if doing:
        return doing, False
    if logic.connection.problem:
        return logic.connection.problem, True
    if are_choices_unreadable():
        return _LATER_SCENE, True
    return logic.message.text or next_step, False


def _shortened(text: str) -> str:
    """A long list is cut in the middle, as the advice comes after it."""
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} … {text[-half:]}"
