"""Parent transforms. The server works in the CBCT's own frame, and results go under the CBCT's parent."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import numpy as np
import slicer
import vtk

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.grid import Matrix
from ClearConeLib.scene.volumes import SOURCE_ROLE, Node, Scan, grid_of

PLACEMENT_ATTRIBUTE = "ClearCone.Placement"  # on a registration's node: the CT's placement when it was registered


def between(source: Node, target: Node) -> Any:
    """The VTK transform from one node's own frame to another's. None stands for the world."""
    transform = vtk.vtkGeneralTransform()
    parents = (node.GetParentTransformNode() if node else None for node in (source, target))
    slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(*parents, transform)
    return transform


def as_matrix(transform: Any) -> Matrix | None:
    """None unless all of its parts are linear."""
    linear = vtk.vtkTransform()
    is_linear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(transform, linear)
    return slicer.util.arrayFromVTKMatrix(linear.GetMatrix()) if is_linear else None


def before_registration(node: Node, cbct: Node) -> Any:
    """From a node's frame to the CBCT's, without a registration made here, which would otherwise count twice."""
    parent = node.GetParentTransformNode()
    if not (parent and parent.GetAttribute(PLACEMENT_ATTRIBUTE) and parent.GetNodeReference(SOURCE_ROLE) is cbct):
        return between(node, cbct)
    transform = vtk.vtkTransform()
    transform.SetMatrix(np.ravel(json.loads(parent.GetAttribute(PLACEMENT_ATTRIBUTE))))
    return transform


def placement(ct: Node, cbct: Node) -> Matrix:
    """From the CT's frame to the CBCT's, as the views show them before a registration."""
    matrix = as_matrix(before_registration(ct, cbct))
    if matrix is None or grid_of(ct).moved(matrix).is_sheared:
        raise ExplainedError("A transform bends or shears the planning CT against the CBCT. Resample the CT first.")
    return matrix


def placed(ct: Node, cbct: Node) -> Scan:
    scan = Scan.of(ct)
    return replace(scan, grid=scan.grid.moved(placement(ct, cbct)))


class ParentFollower:
    """Keeps what was made of a CBCT under the CBCT's parent, unless the user has put it elsewhere."""

    def __init__(self, cbct: Node) -> None:
        self._cbct, self._parent_id = cbct, cbct.GetTransformNodeID()

    def update(self) -> None:
        old_id, self._parent_id = self._parent_id, self._cbct.GetTransformNodeID()
        if old_id == self._parent_id:
            return
        for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode"):
            if node.GetNodeReference(SOURCE_ROLE) is self._cbct and node.GetTransformNodeID() == old_id:
                node.SetAndObserveTransformNodeID(self._parent_id)
