"""The user's choices. They live in the scene's parameter node, and so come back with a saved scene.

Saved scenes must open in every later release: add fields and roles, but never rename one or change its meaning
without a new `FORMAT`. The server's address and token are no part of a scene.
"""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, fields, replace
from enum import Enum
from functools import lru_cache
from typing import Any, TypeVar

import slicer

from ClearConeLib.scene.volumes import Node

Stored = TypeVar("Stored")

FORMAT = 1
CHOICES_PARAMETER = "Choices"
_MODULE = "ClearCone"


class Role(Enum):
    CBCT = "CBCT"
    SCT = "SCT"
    STYLE_CT = "StyleCT"
    PLANNING_CT = "PlanningCT"
    SEGMENTATION = "Segmentation"
    REGISTERED_CT = "RegisteredCT"
    TRANSFORM = "Transform"
    FILLED = "Filled"


@dataclass(frozen=True)
class Choices:
    model: str = "fgdm"
    values: dict[str, Any] = field(default_factory=dict)  # by the server's names; others take the model's defaults
    registration: str = "deformable"
    segments_on: str = "ct"  # or "cbct"
    shown: str = "sct"  # one of the server's outputs, or "filled"
    beside: str = "difference"  # the last view's map, or "expected_error"; "ct", of earlier scenes, counts as the first
    window: str = "soft_tissue"
    cbct_share: float = 0.0  # of the fade
    same_patient: bool = False  # said of the chosen CBCT and planning CT alone
    is_anchored: bool = False


def to_text(stored: Any) -> str:
    return json.dumps({"format": FORMAT, **asdict(stored)})


def from_text(kind: type[Stored], text: str | None) -> Stored | None:
    """None if there is none, or if it is damaged or in a later release's format."""
    try:
        stored = json.loads(text or "")
        known = {one.name for one in fields(kind)}  # type: ignore[arg-type]
        return kind(**{name: stored[name] for name in known & set(stored)}) if stored["format"] <= FORMAT else None
    except (ValueError, KeyError, TypeError):
        return None


def parameter_node() -> Node:
    node = slicer.mrmlScene.GetSingletonNode(_MODULE, "vtkMRMLScriptedModuleNode")
    if not node:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(_MODULE)
        node.SetName(_MODULE)
        node = slicer.mrmlScene.AddNode(node)
    return node


def choices() -> Choices:
    return _parsed_choices(parameter_node().GetParameter(CHOICES_PARAMETER))


@lru_cache(1)  # a redraw asks some forty times
def _parsed_choices(text: str) -> Choices:
    return from_text(Choices, text) or Choices()


def are_choices_unreadable() -> bool:
    text = parameter_node().GetParameter(CHOICES_PARAMETER)
    return bool(text) and not from_text(Choices, text)


def set_choices(**changes: Any) -> None:
    parameter_node().SetParameter(CHOICES_PARAMETER, to_text(replace(choices(), **changes)))


def set_values(**values: Any) -> None:
    set_choices(values={**choices().values, **values})


def chosen(role: Role) -> Node:
    return parameter_node().GetNodeReference(role.value)


def set_chosen(role: Role, node: Node) -> None:
    parameter_node().SetNodeReferenceID(role.value, node.GetID() if node else None)


def clear_chosen(*roles: Role) -> None:
    for role in roles:
        set_chosen(role, None)
