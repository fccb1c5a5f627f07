"""What both pages do to one of the module's slice views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import slicer

from ClearConeLib.scene.volumes import Node


def claim_view(logic: Any, title: str, colour: Sequence[float], group: int) -> None:
    """The title stands in for Slicer's corner text, in which a layer's opacity reads as a result."""
    view = logic.GetSliceNode()
    _widget_of(logic).cornerAnnotation().VisibilityOff()
    view.SetLayoutLabel(title)
    view.SetLayoutColor(*colour)
    view.SetViewGroup(group)
    logic.GetSliceCompositeNode().SetDoPropagateVolumeSelection(False)


def set_layers(logic: Any, below: Node, above: Node, opacity: float, labels: Node = None) -> None:
    """A layer that cannot be seen is left out: when Slicer loads a scene, it passes one view's opacity on to all."""
    composite = logic.GetSliceCompositeNode()
    below_id, above_id, labels_id = (node.GetID() if node else None for node in (below, opacity and above, labels))
    composite.SetLabelVolumeID(labels_id)
    composite.SetForegroundOpacity(opacity or 1)
    if (composite.GetBackgroundVolumeID(), composite.GetForegroundVolumeID()) != (below_id, above_id):
        logic.StartSliceCompositeNodeInteraction(composite.ForegroundVolumeFlag)  # colour bars follow no other change
        composite.SetBackgroundVolumeID(below_id)
        composite.SetForegroundVolumeID(above_id)
        logic.EndSliceCompositeNodeInteraction()


def draw_now(logic: Any) -> None:
    """Left to itself, Slicer first paints the panel and the other views."""
    _widget_of(logic).forceRender()


def _widget_of(logic: Any) -> Any:
    return slicer.app.layoutManager().sliceWidget(logic.GetSliceNode().GetLayoutName()).sliceView()
