"""The real panel and its .ui file, offscreen on the stand-in."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import slicer
import vtk
from driving import add_rigid, array, ijk_to_world, put_under, reoriented, volumes
from helpers import image_like, voxels
from standin.mrml import add_volume, covered, rendered

from ClearConeLib.scene.layouts import LAYOUT_BY_VIEW_COUNT, VIEW_NAMES, current_layout, layout_node
from ClearConeLib.scene.parameters import Role, chosen

SERVER_PAGE = 2
USERS_LAYOUT = slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpGreenSliceView


def top_volume(user, view):
    logic = user.panel.views.logics[view]
    return logic.GetForegroundLayer().GetVolumeNode() or logic.GetBackgroundLayer().GetVolumeNode()


def compare(user, ct):
    user.pick(user.ctSelector, ct)
    user.select(user.registrationCombo, "As they lie")
    user.click(user.compareButton)


def opacities(user):
    return [logic.GetSliceCompositeNode().GetForegroundOpacity() for logic in user.panel.views.logics]


def picture(user, view):
    return rendered(user.panel.views.logics[view]).astype(int)


def make_sct(user, cbct):
    user.pick(user.cbctSelector, cbct)
    user.click(user.translateButton)


def test_one_button_shows_the_sct_and_the_sliders_preview_a_tilted_scan(user, small_pair):
    assert not user.translateButton.isEnabled() and user.pages.tabText(SERVER_PAGE) == "Server: connected"
    put_under(add_rigid(degrees=15), cbct := add_volume(reoriented(small_pair[0], "ASR", 10), "CBCT"))
    make_sct(user, cbct)
    assert user.titles() == ["CBCT", "sCT"] and user.sctSelector.offered() == [top_volume(user, 1)]
    finished = picture(user, 1)
    assert np.abs(finished - picture(user, 0)).mean() > 1

    user.slide(user.etaSlider, 60)
    assert user.titles() == ["CBCT", "Preview"] and user.etaBox.value() == 60 and "Beyond" in user.rangeLabel.text()
    assert 0 < np.abs(picture(user, 1) - finished).mean() < np.abs(picture(user, 1) - picture(user, 0)).mean()
    assert top_volume(user, 1) not in user.cbctSelector.offered()

    index = user.panel.logic.case.previews.shown.request.index
    user.scroll(0, 3)
    assert abs(user.panel.logic.case.previews.shown.request.index - index) == 1 and user.titles()[1] == "Preview"
    user.slide(user.fadeSlider, 100)
    assert np.array_equal(picture(user, 1), picture(user, 0)) and user.titles()[1] == "Preview + CBCT"
    user.slide(user.fadeSlider, 0)

    for view in user.panel.views.slice_nodes:
        view.SetOrientationToSagittal()
    user.wait()
    assert user.titles()[1] == "sCT" and "Sagittal" in user.viewsLabel.text()
    user.click(user.viewsButton)
    user.slide(user.etaBox, 10)
    assert user.titles()[1] == "sCT" and "Sagittal" not in user.viewsLabel.text()


def test_comparing_fills_the_table_whose_last_column_follows_the_sliders(user, cbct_node, ct_node, tmp_path):
    make_sct(user, cbct_node)
    assert not user.compareButton.isEnabled()
    user.slide(user.maeBox, 1)
    compare(user, ct_node)
    assert user.titles() == ["CBCT", "sCT", "Planning CT", "sCT – CT, HU"] and "over 1." in user.toleranceLabel.text()
    assert "density table is generic" in user.toleranceLabel.text()
    for tolerance_hu, verdict in ((2, "have changed. Compare again"), (1, "Out of tolerance")):
        user.slide(user.maeBox, tolerance_hu)
        assert verdict in user.verdictLabel.text()
    before = user.table()["Body"]
    user.slide(user.stepsSlider, 8)
    after = user.table()["Body"]
    assert after[:3] == before[:3] and after[3] != before[3]
    difference = array(top_volume(user, 3))
    assert np.abs(difference[difference > -30000]).mean() == pytest.approx(float(after[3]), abs=0.1)
    colours = picture(user, 3)
    assert np.ptp(colours, axis=2).max() > 50
    assert (
        len(np.unique(colours[(np.ptp(colours, axis=2) == 0) & (colours.max(2) < 250)])) <= 2
    )  # no CBCT shows through

    cbct_node.GetDisplayNode().SetWindowLevel(900, 100)
    user.wait()
    assert top_volume(user, 1).GetDisplayNode().GetWindow() == 900
    user.select(user.windowCombo, "Lung")
    assert [node.GetDisplayNode().GetLevel() for node in (cbct_node, top_volume(user, 1))] == [-600, -600]

    user.click(user.exportButton, folder="")
    user.click(user.exportButton, folder=tmp_path)
    user.click(user.reportButton, folder=tmp_path)
    assert sorted(path.name.split("-")[1] for path in tmp_path.iterdir()) == ["dicom", "report"]
    user.densityTableEdit.setProperty("currentPath", str(tmp_path / "missing.csv"))
    user.click(user.compareButton)
    assert "Cannot read the density table" in user.messageLabel.text()
    user.densityTableEdit.edit.clear()
    user.wait()
    assert "Out of tolerance" in user.verdictLabel.text()


def test_a_comparison_brings_the_missed_tolerances_into_sight(user, cbct_node, ct_node):
    from PySide6 import QtTest

    user.pages.window().resize(455, 510)  # what 1366 by 768 pixels leave
    make_sct(user, cbct_node)
    user.tabs.setCurrentWidget(user.compareTab)
    user.slide(user.maeBox, 1)
    compare(user, ct_node)
    QtTest.QTest.qWait(400)
    assert user.toleranceLabel.visibleRegion().boundingRect() == user.toleranceLabel.rect()


def test_each_new_preview_is_drawn_at_once(user, cbct_node):
    user.pick(user.cbctSelector, cbct_node)
    user.slide(user.etaSlider, 20)
    view = slicer.app.layoutManager().sliceWidget(VIEW_NAMES[1]).sliceView().real
    before = view.forced_renders
    user.panel.wake()
    user.wait()
    assert view.forced_renders == before
    user.slide(user.etaSlider, 21)
    assert view.forced_renders > before


def test_a_blank_slice_of_the_cbct_is_named(user, cbct_node):
    array(cbct_node)[::2] = -1000
    user.pick(user.cbctSelector, cbct_node)
    user.click(user.viewsButton)
    titles = [user.titles()]
    user.scroll(0, 3)
    assert sorted([*titles, user.titles()]) == [["CBCT"] * 2, ["No CBCT here"] * 2]


def test_the_offset_is_told_and_a_click_on_a_finding_goes_there(user, small_pair):
    stored = voxels(small_pair[0]).clip(-1024) + 1024
    stored[3, 50:53, 45:48] = 9000
    put_under(add_rigid(degrees=5), cbct := add_volume(image_like(stored.astype(np.uint16), small_pair[0]), "CBCT"))
    make_sct(user, cbct)
    assert "1024 was taken off" in user.sctLabel.text() and cbct.GetDisplayNode().GetLevel() == 1064
    user.slide(user.etaSlider, 30)
    user.click_finding(next(row for row, line in enumerate(user.lines(user.findingsList)) if "Metal" in line))
    assert top_volume(user, 1) is chosen(Role.SCT)
    for view in user.panel.views.slice_nodes:
        centre_mm = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:, 3]
        assert np.linalg.solve(ijk_to_world(cbct), centre_mm)[:3] == pytest.approx((46, 51, 3), abs=1)
    user.select(user.besideCombo, "Risk of error")
    assert user.titles()[2] == "Risk of error"
    user.click(user.offsetCheck)
    user.slide(user.offsetBox, 1000)
    assert "offset 1000" in user.viewsLabel.text()


def test_each_view_keeps_its_own_opacity_and_colour_bar_and_all_stay_in_step(user, world, cbct_node, small_pair):
    make_sct(user, cbct_node)
    compare(user, add_volume(small_pair[1][:, :, :4], "CT"))
    user.slide(user.fadeSlider, 7)
    assert opacities(user) == pytest.approx([1, 0.07, 1, 1])
    for beside, ends in {"Risk of error": (0, 200), "Difference": (-200, 200)}.items():
        user.select(user.besideCombo, beside)
        assert [world.views[name].legends() for name in VIEW_NAMES] == [[], [], [], [("", ends)]]
    user.scroll(0, 12)
    assert user.titles()[2:] == ["No CT here", "Not compared"] and world.views[VIEW_NAMES[3]].legends() == []
    user.panel.views.logics[2].FitSliceToAll()
    user.wait()
    poses = [[*view.GetFieldOfView()[:2], view.GetSliceOffset()] for view in user.panel.views.slice_nodes]
    assert np.allclose(poses, poses[0]) and user.titles()[2] == "Planning CT"


def test_the_filled_volume_is_seen_beyond_the_cbct(user, cbct_node, ct):
    make_sct(user, cbct_node)
    user.pick(user.ctSelector, add_volume(ct, "CT"))
    user.select(user.registrationCombo, "As they lie")
    logic = user.panel.views.logics[1]
    logic.GetSliceCompositeNode().SetClipToBackgroundVolume(True)  # the default from Slicer 5.8 to 5.12.3
    user.click(user.fillButton)
    assert user.titles()[1] == "Filled sCT" and opacities(user) == [1, 1]
    assert picture(user, 1)[~covered(user.panel.views.logics[0])].mean() > 10
    tissue = picture(user, 1).max(2) > 50
    assert not (tissue[:, [0, -1]].any() or tissue[[0, -1]].any())  # the whole body is in view
    logic.GetSliceOffsetRangeResolution(range_mm := [0, 0], vtk.reference(0.0))
    assert np.ptp(range_mm) == pytest.approx(3 * (len(array(chosen(Role.FILLED))) - 1))
    user.slide(user.fadeSlider, 100)
    inside = covered(user.panel.views.logics[0])
    assert np.array_equal(picture(user, 1)[inside], picture(user, 0)[inside])


def test_no_corner_text_states_an_opacity(user, cbct_node):
    user.pick(user.cbctSelector, cbct_node)
    user.click(user.viewsButton)
    views = (slicer.app.layoutManager().sliceWidget(name).sliceView() for name in VIEW_NAMES[:2])
    assert not any(view.cornerAnnotation().GetVisibility() for view in views)


def test_a_small_window_has_its_data_probe_folded_while_the_module_is_open(open_panel, application):
    from standin.widgets import ctkCollapsibleButton

    window = application.QtWidgets.QWidget(objectName="qSlicerMainWindow")
    (probe := ctkCollapsibleButton(window)).setObjectName("DataProbeCollapsibleWidget")
    for height_px, is_folded in ((720, True), (1040, False)):
        window.resize(1366, height_px)
        user = open_panel()
        assert probe.collapsed == is_folded
        user.module.exit()
        assert not probe.collapsed
    window.setObjectName("")


def test_the_views_open_in_place_of_a_maximized_one(user, scene, cbct_node):
    layout_node().AddMaximizedViewNode(scene.GetNodeByID("vtkMRMLSliceNodeRed"))
    user.pick(user.cbctSelector, cbct_node)
    user.click(user.viewsButton)
    assert layout_node().GetNumberOfMaximizedViewNodes() == 0


def test_leaving_the_module_or_closing_the_scene_gives_the_users_layout_back(user, scene, cbct_node):
    layout_node().SetViewArrangement(USERS_LAYOUT)
    user.pick(user.cbctSelector, cbct_node)
    user.click(user.viewsButton)
    user.module.exit()
    user.wait()
    assert current_layout() == USERS_LAYOUT
    user.module.enter()
    user.wait()
    assert user.titles() == ["CBCT", "CBCT"]
    scene.Clear(False)
    assert current_layout() == USERS_LAYOUT


def test_the_status_stays_in_sight_in_a_laptops_panel(user, relay, cbct_node):
    user.pick(user.cbctSelector, cbct_node)
    relay.answer = 400, {}, json.dumps({"detail": "A long list. " * 200}).encode()
    user.click(user.translateButton)
    assert user.panel.widget.real.layout().minimumHeightForWidth(420) < 340  # what 1366 by 768 pixels leave


def test_quitting_ends_the_upload(user, relay, cbct_node):
    user.pick(user.cbctSelector, cbct_node)
    user.slide(user.etaSlider, 12)
    user.panel.close()
    assert relay.count("DELETE") == 1


def test_each_model_shows_its_own_controls(user):
    assert (user.etaSlider.maximum(), user.stepsSlider.maximum(), user.styleCombo.isVisible()) == (100, 8, False)
    user.select(user.modelCombo, "stylenet")
    assert user.styleCombo.isVisible() and user.styleCombo.count() > 2 and not user.etaSlider.isVisible()
    for model, has_low_band in (("fgdm", True), ("fgdm-paper", False)):
        user.select(user.modelCombo, model)
        assert (user.shownCombo.findData("low_band") >= 0) == has_low_band


def test_the_server_is_remembered_and_a_failure_is_told(open_panel, relay):
    user = open_panel()
    relay.answer = 401, {}, b""
    user.tokenEdit.setText(" secret ")
    user.click(user.connectButton)
    assert "refused the token" in user.messageLabel.text() and user.startButton.isHidden()
    relay.answer = None
    assert open_panel().pages.tabText(SERVER_PAGE) == "Server: connected"
    assert relay.passed[-1].headers["Authorization"] == "Bearer secret"


def test_foreign_text_stays_plain(user, relay, cbct_node):
    from PySide6 import QtCore, QtWidgets

    user.pick(user.cbctSelector, cbct_node)
    relay.answer = 400, {}, json.dumps({"detail": "<img src=x>"}).encode()
    user.click(user.translateButton)
    assert user.messageLabel.text() == "<img src=x>"
    labels = user.panel.widget.real.findChildren(QtWidgets.QLabel)
    written = [label for label in labels if (label.wordWrap() or not label.text()) and label is not user.keyLabel]
    assert user.messageLabel in written and {label.textFormat() for label in written} == {QtCore.Qt.PlainText}


def test_a_closed_scene_empties_the_panel_and_a_saved_one_fills_it(user, scene, cbct_node, ct_node, tmp_path):
    make_sct(user, cbct_node)
    compare(user, ct_node)
    table, verdict = {name: row[:3] for name, row in user.table().items()}, user.verdictLabel.text()
    user.slide(user.etaSlider, 22)
    user.scroll(0, 500)  # where Slicer can leave the views of a scene that it loads
    findings = user.tabs.tabText(0)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(False)
    user.wait()
    assert (user.cbctSelector.currentNode(), user.etaSlider.value(), volumes()) == (None, 10, [])
    user.module.exit()
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"))
    assert current_layout() not in LAYOUT_BY_VIEW_COUNT.values()
    user.module.enter()
    user.wait()
    assert {name: row[:3] for name, row in user.table().items()} == table and user.verdictLabel.text() == verdict
    assert (user.etaSlider.value(), user.tabs.tabText(0), user.titles()) == (
        22,
        findings,
        ["CBCT", "sCT", "Planning CT"],
    )
    assert top_volume(user, 1) is user.sctSelector.currentNode() is chosen(Role.SCT)


def test_the_self_test_passes_and_leaves_the_scene_as_it_was(user, cbct_node, monkeypatch):
    import ClearCone

    user.pick(user.cbctSelector, cbct_node)
    monkeypatch.setattr(slicer.util, "getModuleWidget", {"ClearCone": SimpleNamespace(panel=user.panel)}.get)
    monkeypatch.setattr(slicer.util, "selectModule", lambda _: None)
    (test := ClearCone.ClearConeTest()).runTest()
    assert test.last_message == "ClearCone works."
    assert volumes() == [cbct_node] and user.cbctSelector.currentNode() is cbct_node and user.titles() == []


def test_the_module_registers_its_layouts_at_start(application, scene):
    import ClearCone

    module = ClearCone.ClearCone(application.Wrapped(application.qSlicerScriptedLoadableModule()))
    slicer.app.real.startupCompleted.emit()
    assert module.parent.title == "ClearCone"
    assert "ClearConeResult" in scene.GetFirstNodeByClass("vtkMRMLLayoutNode").GetLayoutDescription(7453)


def test_the_stand_in_is_as_strict_as_pythonqt(user):
    from PySide6 import QtWidgets

    slider = user.panel.ui.etaSlider
    for mistake in (
        lambda: slider.sliderPositon,
        lambda: setattr(slider, "mine", 1),
        lambda: slider.connect("x()", id),
    ):
        with pytest.raises(AttributeError):
            mistake()
    with pytest.raises(TypeError):
        slider.value()
    slider.value = 12.9
    assert slider.value == 12
    widgets = user.panel.widget.real.findChildren(QtWidgets.QWidget)
    unknown = {bytes(name.data()) for widget in widgets for name in widget.dynamicPropertyNames()}
    assert [name for name in unknown if not name.startswith(b"_")] == []  # what the .ui file sets, but no class has


def test_a_redraw_without_a_change_paints_nothing(user, cbct_node):
    """A job's every poll brings one, and each painting takes processor time from a server on the same computer."""
    from PySide6 import QtCore

    painted = []

    class Spy(QtCore.QObject):
        def eventFilter(self, widget, event):
            if event.type() == QtCore.QEvent.Paint:
                painted.append(widget.metaObject().className())
            return False

    user.pick(user.cbctSelector, cbct_node)
    user.pages.window().show()
    QtCore.QCoreApplication.processEvents()
    QtCore.QCoreApplication.instance().installEventFilter(spy := Spy())
    user.panel.wake()
    user.wait()
    QtCore.QCoreApplication.instance().removeEventFilter(spy)
    assert painted == []
