"""Keeps the module's layouts up only while the module is, and gives the user's own back."""

from __future__ import annotations

from collections.abc import Container
from functools import cache

import slicer
import vtk

from ClearConeLib.scene.layouts import DESCRIPTIONS, current_layout, layout_node

_QUEUED_CALL = 43  # QEvent.MetaCall


class LayoutKeeper:
    """A scene can bring ours even if the module was never opened."""

    def __init__(self) -> None:
        self._is_module_open = False
        self._users = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView
        self._put_aside: int | None = None
        if node := layout_node():
            for layout, description in DESCRIPTIONS.items():
                node.AddLayoutDescription(layout, description)
            node.AddObserver(vtk.vtkCommand.ModifiedEvent, self._note_users)
            slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.EndImportEvent, self._after_import)
            slicer.mrmlScene.AddObserver(slicer.vtkMRMLScene.StartCloseEvent, lambda *_: self.give_back())
            self._note_users()
            self.give_back()

    def take(self, layout: int) -> None:
        if not self._is_module_open:
            self._put_aside = layout
        elif node := layout_node():
            node.RemoveAllMaximizedViewNodes()  # one would hide any layout
            node.SetViewArrangement(layout)
            slicer.app.sendPostedEvents(None, _QUEUED_CALL)  # a new view's slider has queued a move to 0

    def give_back(self, only: Container[int | None] = DESCRIPTIONS) -> None:
        if self._put_aside in only:
            self._put_aside = None
        if current_layout() in only:
            layout_node().RemoveAllMaximizedViewNodes()
            layout_node().SetViewArrangement(self._users)

    def enter_module(self) -> None:
        self._is_module_open = True
        layout, self._put_aside = self._put_aside, None
        if layout:
            self.take(layout)

    def leave_module(self) -> None:
        layout = current_layout()
        self.give_back()
        self._is_module_open, self._put_aside = False, layout if layout in DESCRIPTIONS else None

    def _after_import(self, *_: object) -> None:
        if not self._is_module_open and current_layout() in DESCRIPTIONS:
            self.leave_module()

    def _note_users(self, *_: object) -> None:
        kinds = slicer.vtkMRMLLayoutNode
        passing = (kinds.SlicerLayoutNone, kinds.SlicerLayoutDicomBrowserView)
        if (layout := current_layout()) not in (None, *passing, *DESCRIPTIONS):
            self._users = layout


@cache
def layout_keeper() -> LayoutKeeper:
    return LayoutKeeper()
