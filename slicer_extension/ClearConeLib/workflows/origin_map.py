"""The label map that says which scan each voxel of a filled volume comes from."""

from __future__ import annotations

import slicer

from ClearConeLib.scene.colour_maps import colour_table
from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import Image, Node, new_volume
from ClearConeLib.workflows.results import add_beside

ORIGINS = (  # by the server's labels, each with its colour and an opacity that leaves the image visible
    ("Neither scan", (0.0, 0.0, 0.0, 0.0)),
    ("Synthetic CT", (0.3, 0.8, 0.4, 0.15)),
    ("Blended", (1.0, 0.8, 0.2, 0.3)),
    ("Planning CT", (0.35, 0.55, 1.0, 0.2)),
    ("Badly seen by the CBCT", (1.0, 0.25, 0.2, 0.3)),
)


def add_origin_map(origin: Image, grid: Grid, cbct: Node) -> None:
    table = colour_table(ORIGINS)
    table.SetName(slicer.mrmlScene.GenerateUniqueName("Origins of filled voxels"))
    labels = new_volume("origin of filled voxels", origin, grid, kind="vtkMRMLLabelMapVolumeNode")
    add_beside(labels, cbct)
    labels.CreateDefaultDisplayNodes()
    labels.GetDisplayNode().SetAndObserveColorNodeID(slicer.mrmlScene.AddNode(table).GetID())
