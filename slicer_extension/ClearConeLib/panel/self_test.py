"""A test for the real application. It works the panel on a drawn phantom, and leaves the scene as it found it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import TestCase

import numpy as np
import slicer

from ClearConeLib.panel.panel import Panel
from ClearConeLib.scene.grid import SWAP_LPS_RAS, Grid
from ClearConeLib.scene.layouts import layout_node
from ClearConeLib.scene.parameters import (
    CHOICES_PARAMETER,
    Role,
    chosen,
    clear_chosen,
    parameter_node,
    set_choices,
    set_chosen,
)
from ClearConeLib.scene.volumes import AIR_HU, Node, grid_of, new_volume, voxels_of

_GRID = Grid((6, 128, 128), SWAP_LPS_RAS @ np.diag([2.0, 2.0, 3.0, 1.0]))
_BODY_RADIUS_PX, _CUPPING_HU, _NOISE_HU = 50, 150, 20
_PATIENCE_SECONDS = 300


def run_self_test(test: TestCase, panel: Panel) -> None:
    ui, logic = panel.ui, panel.logic

    def settle() -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not panel.is_idle:
            test.assertLess(time.monotonic(), deadline, "The work does not end.")
            slicer.app.processEvents()
        test.assertFalse(logic.connection.problem or logic.message.is_error, logic.connection.problem or logic.message)

    def shown(view: int) -> Node:
        return slicer.mrmlScene.GetNodeByID(panel.views.logics[view].GetSliceCompositeNode().GetForegroundVolumeID())

    settle()
    with _scene_put_back():
        cbct, ct = _phantoms()
        logic.choose(Role.CBCT, cbct)
        logic.choose(Role.PLANNING_CT, ct)
        set_choices(registration="none")
        settle()
        test.assertIs(ui.cbctSelector.currentNode(), cbct)

        ui.viewsButton.click()
        ui.translateButton.click()
        settle()
        sct = chosen(Role.SCT)
        test.assertIs(shown(1), sct)
        test.assertIs(ui.sctSelector.currentNode(), sct)
        test.assertEqual(grid_of(sct), _GRID)

        ui.compareButton.click()
        settle()
        cbct_error_hu, sct_error_hu = (float(ui.errorTable.item(0, column).text()) for column in (1, 2))
        test.assertLess(sct_error_hu, cbct_error_hu)

        ui.etaSlider.value = 40
        set_choices(beside="difference")
        settle()
        test.assertEqual(len(voxels_of(shown(1))), 1, "The preview is one slice.")
        test.assertFalse(shown(1).GetSaveWithScene())
        test.assertIsNotNone(slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(shown(2)))
    settle()


def _phantoms() -> list[Node]:
    """A water cylinder as a CBCT with cupping and noise, and as a CT."""
    rows, columns = np.indices(_GRID.shape)[1:] - _GRID.shape[1] / 2
    depth = 1 - (rows**2 + columns**2) / _BODY_RADIUS_PX**2
    scans = {"CBCT": np.random.default_rng(0).normal(-_CUPPING_HU * depth, _NOISE_HU), "CT": 0 * depth}
    return [
        slicer.mrmlScene.AddNode(
            new_volume(f"Self-test {name}", np.where(depth > 0, hu, AIR_HU).astype(np.int16), _GRID)
        )
        for name, hu in scans.items()
    ]


@contextmanager
def _scene_put_back() -> Iterator[None]:
    node, layout = parameter_node(), layout_node().GetViewArrangement()
    stored, roles = node.GetParameter(CHOICES_PARAMETER), {role: chosen(role) for role in Role}
    others = set(slicer.util.getNodesByClass("vtkMRMLTransformableNode"))
    clear_chosen(*Role)
    node.SetParameter(CHOICES_PARAMETER, "")
    try:
        yield
    finally:
        node.SetParameter(CHOICES_PARAMETER, stored)
        for role, one in roles.items():
            set_chosen(role, one)
        layout_node().SetViewArrangement(layout)
        for one in set(slicer.util.getNodesByClass("vtkMRMLTransformableNode")) - others:
            if (one.GetName() or "").startswith("Self-test"):
                slicer.mrmlScene.RemoveNode(one)
