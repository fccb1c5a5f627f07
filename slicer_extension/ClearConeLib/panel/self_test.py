"""A test for the real application. It works the panel on a drawn phantom, and leaves the scene as it found it."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import TestCase

import numpy as np
import pydicom
import slicer

from ClearConeLib.panel.drawn_course import LOST_MM, PATIENT_ID, SHAPE, SPACING_MM, drawn_scan, write_course
from ClearConeLib.panel.panel import REVIEW_PAGE, SYNTHESIS_PAGE, Panel
from ClearConeLib.scene.grid import SWAP_LPS_RAS, Grid
from ClearConeLib.scene.layout_keeper import layout_keeper
from ClearConeLib.scene.parameters import (
    CHOICES_PARAMETER,
    Role,
    chosen,
    clear_chosen,
    parameter_node,
    set_choices,
    set_chosen,
)
from ClearConeLib.scene.sources import Folder
from ClearConeLib.scene.volumes import Node, grid_of, image_of, new_volume, voxels_of

_GRID = Grid(SHAPE, SWAP_LPS_RAS @ np.diag([SPACING_MM, SPACING_MM, SPACING_MM, 1.0]))
_PATIENCE_SECONDS = 600


class SelfTest:
    def __init__(self, test: TestCase, panel: Panel) -> None:
        self._test, self._panel, self._ui, self._logic = test, panel, panel.ui, panel.logic

    def run(self) -> None:
        self._settle()
        with self._put_back():
            self._ui.pages.currentIndex = SYNTHESIS_PAGE
            self._translate_and_compare()
            self._ui.pages.currentIndex = REVIEW_PAGE
            with tempfile.TemporaryDirectory(prefix="clearcone-") as course, tempfile.TemporaryDirectory() as out:
                self._review(Path(course), Path(out))
        self._settle()

    def _translate_and_compare(self) -> None:
        test, ui = self._test, self._ui
        for role in (Role.CBCT, Role.PLANNING_CT):
            node = new_volume(f"Self-test {role.value}", image_of(drawn_scan(is_cbct=role is Role.CBCT)), _GRID)
            self._logic.choose(role, slicer.mrmlScene.AddNode(node))
        set_choices(registration="none")
        self._settle()
        test.assertIs(ui.cbctSelector.currentNode(), chosen(Role.CBCT))

        ui.viewsButton.click()
        ui.translateButton.click()
        self._settle()
        sct = chosen(Role.SCT)
        test.assertIs(_top_volume(self._panel.views.logics[1]), sct)
        test.assertIs(ui.sctSelector.currentNode(), sct)
        test.assertEqual(grid_of(sct), _GRID)

        ui.compareButton.click()
        self._settle()
        cbct_error_hu, sct_error_hu = (float(ui.errorTable.item(0, column).text()) for column in (1, 2))
        test.assertLess(sct_error_hu, cbct_error_hu)

        ui.etaSlider.value = 40
        self._settle()
        _, preview, _, difference = map(_top_volume, self._panel.views.logics)
        test.assertEqual(len(voxels_of(preview)), 1, "The preview is one slice.")
        test.assertFalse(preview.GetSaveWithScene())
        test.assertIsNotNone(slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(difference))

    def _review(self, course: Path, out: Path) -> None:
        test, ui, logic = self._test, self._ui, self._logic
        write_course(course)
        logic.choose_source(Folder(course))
        self._settle()
        ui.reviewButton.click()
        self._settle()
        test.assertEqual(ui.fractionTable.rowCount, 1)
        test.assertNotEqual(ui.fractionTable.item(0, 1).text(), "Within")
        test.assertAlmostEqual(float(ui.fractionTable.item(0, 2).text()), -LOST_MM, delta=SPACING_MM)
        test.assertEqual(ui.structureTable.item(0, 0).text(), "PTV")
        test.assertEqual([grid_of(_top_volume(view)) for view in self._panel.review_page.views.logics], [_GRID] * 3)
        assert logic.review and logic.review.display.dvh
        test.assertEqual(logic.review.display.dvh.node.GetNumberOfPlotSeriesNodes(), 2)

        logic.start_on_review(lambda review: review.export_dicom(out))
        self._settle()
        test.assertEqual({pydicom.dcmread(path).PatientID for path in out.glob("*/*.dcm")}, {PATIENT_ID})

    def _settle(self) -> None:
        logic, deadline = self._logic, time.monotonic() + _PATIENCE_SECONDS
        self._panel.wake()
        while not self._panel.is_idle:
            self._test.assertLess(time.monotonic(), deadline, "The work does not end.")
            slicer.app.processEvents()
        self._test.assertFalse(
            logic.connection.problem or logic.message.is_error, logic.connection.problem or logic.message
        )

    @contextmanager
    def _put_back(self) -> Iterator[None]:
        node, page, review = parameter_node(), self._ui.pages.currentIndex, self._logic.review
        stored, roles = node.GetParameter(CHOICES_PARAMETER), {role: chosen(role) for role in Role}
        others = set(slicer.util.getNodesByClass("vtkMRMLTransformableNode"))
        clear_chosen(*Role)
        node.SetParameter(CHOICES_PARAMETER, "")
        try:
            yield
        finally:
            self._logic.choose_source(review.source if review else None)
            node.SetParameter(CHOICES_PARAMETER, stored)
            for role, one in roles.items():
                set_chosen(role, one)
            self._logic.update()
            self._ui.pages.currentIndex = page
            layout_keeper().give_back()
            for one in set(slicer.util.getNodesByClass("vtkMRMLTransformableNode")) - others:
                if (one.GetName() or "").startswith("Self-test"):
                    slicer.mrmlScene.RemoveNode(one)


def _top_volume(logic: Node) -> Node:
    return logic.GetForegroundLayer().GetVolumeNode() or logic.GetBackgroundLayer().GetVolumeNode()
