"""A registration as nodes: the CT on the CBCT's grid, and a transform under which the CT itself lies there."""

from __future__ import annotations

import json
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene import frames
from ClearConeLib.scene.grid import SWAP_LPS_RAS, Matrix
from ClearConeLib.scene.parameters import Role, chosen, set_chosen
from ClearConeLib.scene.volumes import Node, load_volume, voxels_of
from ClearConeLib.server.planning import Planning
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Comparison
from ClearConeLib.workflows.results import Record, Result, add_beside


async def add_registration(case: Case, comparison: Comparison, planning: Planning) -> None:
    """The server keeps a registration for all later settings, so most comparisons bring no new one."""
    before, cbct, method = case.registered_ct, case.cbct, planning.method
    voxels = comparison.registered_ct
    if before and chosen(Role.TRANSFORM) and await in_thread(np.array_equal, voxels_of(before.node), voxels):
        return
    transform = transform_node(comparison.transform, frames.placement(planning.ct.node, cbct.node))
    volume = await load_volume(f"registered CT ({method})", voxels, cbct.grid)
    Result.add(volume, "registered CT", cbct, Record(cbct.checksum, registration=method))
    set_chosen(Role.REGISTERED_CT, volume)
    transform.SetName(f"registration ({method})")
    add_beside(transform, cbct.node)
    transform.CreateDefaultDisplayNodes()
    set_chosen(Role.TRANSFORM, transform)


def transform_node(registration: sitk.Transform, placement: Matrix) -> Node:
    """The server saw the CT at its placement, which the node must undo to reach the CT's own frame."""
    undo = SWAP_LPS_RAS @ np.linalg.inv(placement) @ SWAP_LPS_RAS
    whole = sitk.CompositeTransform([sitk.AffineTransform(undo[:3, :3].ravel().tolist(), undo[:3, 3].tolist())])
    whole.AddTransform(registration)
    whole.FlattenTransform()
    node, storage = slicer.vtkMRMLTransformNode(), slicer.vtkMRMLTransformStorageNode()
    with tempfile.TemporaryDirectory(prefix="clearcone-") as folder:
        storage.SetFileName(str(Path(folder, "registration.h5")))
        sitk.WriteTransform(whole, storage.GetFileName())
        if not storage.ReadData(node):
            raise ExplainedError("Slicer cannot read the registration. Its error log has the cause.")
    if (matrix := frames.as_matrix(node.GetTransformToParent())) is not None:
        node = slicer.vtkMRMLLinearTransformNode()  # one matrix, which the Transforms module can show and edit
        node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    node.SetAttribute(frames.PLACEMENT_ATTRIBUTE, json.dumps(placement.tolist()))
    return node
