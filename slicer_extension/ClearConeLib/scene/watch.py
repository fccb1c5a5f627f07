"""Notices any change in a set of VTK objects."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import vtk


class Watch:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._tags: dict[Any, int] = {}

    def only(self, objects: Iterable[Any]) -> None:
        wanted = {one for one in objects if one is not None}
        for one in self._tags.keys() - wanted:
            one.RemoveObserver(self._tags.pop(one))
        for one in wanted - self._tags.keys():
            self._tags[one] = one.AddObserver(vtk.vtkCommand.AnyEvent, lambda *_: self._on_change())
