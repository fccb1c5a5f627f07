"""The review's page, on the self-test's small course."""

import json
import math
import os
import shutil
from itertools import combinations

import numpy as np
import pydicom
import pytest
import slicer
from courses import rewrite
from driving import array
from standin.mrml import ctkDICOMDatabase, rendered

from ClearConeLib.panel.drawn_course import LOST_MM, drawn_scan, write_course
from ClearConeLib.scene.layouts import REVIEW_LAYOUT, current_layout

PATIENT = {"PatientName": "<b>Müller^Jane", "PatientID": "ID-86420", "PatientBirthDate": "19510203"}


@pytest.fixture
def course(tmp_path):
    (folder := tmp_path / "Jane").mkdir()
    write_course(folder)
    rewrite(folder.iterdir(), SpecificCharacterSet="ISO_IR 100", **PATIENT)
    return folder


def files_of(folder, **wanted):
    files = map(pydicom.dcmread, folder.glob("*.dcm"))
    return [file for file in files if all(file.get(keyword) == value for keyword, value in wanted.items())]


def outlines():
    return {
        model.GetName(): model
        for model in slicer.util.getNodesByClass("vtkMRMLModelNode")
        if model.GetName()[-5:] != "Slice"
    }


def width_mm(model):
    return np.ptp(model.GetPolyData().GetBounds()[:2])


def test_a_patient_of_the_database_is_reviewed_shown_and_exported_without_being_named(
    open_panel, application, relay, course, tmp_path, monkeypatch
):
    monkeypatch.setattr(slicer, "dicomDatabase", ctkDICOMDatabase(course.iterdir()), raising=False)
    user = open_panel()
    user.select(user.sourceCombo, "<b>Müller Jane (ID-86420)")
    assert [one.path for one in relay.passed] == ["/info/"]
    user.click(user.reviewButton)
    assert user.messageLabel.text() == ""
    ((verdict, depth_mm, dose_percent, _),) = user.table("fractionTable").values()
    assert verdict == "Beyond" and float(depth_mm) == pytest.approx(-LOST_MM, abs=2) and float(dose_percent) > 1
    assert user.verdictLabel.text() == "2025-03-10 is beyond a limit. Not all could be checked."  # it has no dose file
    assert user.panel.review_page.views.logics[0].GetSliceNode().GetLayoutLabel() == "10 Mar"  # one CBCT of five
    assert "Müller, Jane (ID-86420). Plan One field" in user.courseLabel.text() and current_layout() == REVIEW_LAYOUT
    sent = b"".join(one.path.encode() + one.body for one in relay.passed)
    (plan,) = files_of(course, Modality="RTPLAN")
    private = ("Jane", "ller", "86420", "19510203", "One field", plan.SOPInstanceUID, plan.FrameOfReferenceUID)
    assert [word for word in private if word.encode() in sent] == []

    display, lines = user.panel.logic.review.display, outlines()
    assert width_mm(lines["Skin, planned"]) - width_mm(lines["Skin, today"]) == pytest.approx(2 * LOST_MM, abs=3)
    assert np.allclose(lines["PTV"].GetPolyData().GetCenter(), (-142.5, -142.5, 22.5), atol=3)
    assert width_mm(lines["50%, today"]) == pytest.approx(50, abs=8)
    assert np.mean((array(display.sct.node) > -500) == (drawn_scan(is_cbct=False, lost_mm=LOST_MM) > -500)) > 0.97
    user.select(user.overlayCombo, "Dose difference")
    assert "50%, today" not in outlines() and array(display.wash).max() > 2
    assert user.panel.review_page.views.logics[1].GetForegroundLayer().GetVolumeNode() is display.wash
    user.structureTable.item(0, 0).setCheckState(application.QtCore.Qt.Unchecked)
    user.wait()
    assert "PTV" not in outlines() and "no structure is ticked" in display.dvh.node.GetTitle()

    user.click(user.reviewReportButton, folder=tmp_path)
    (report,) = tmp_path.glob("ClearCone-review-*")
    page, figures = (report / "report.html").read_text("utf-8"), (report / "review.json").read_text("utf-8")
    assert "&lt;b&gt;Müller, Jane" in page and "1951-02-03" in page and "ALIAS0" not in page + figures
    assert json.loads(figures)["plan"]["uid"] == plan.SOPInstanceUID
    user.click(user.reviewExportButton, folder=tmp_path)
    (exported,) = tmp_path.glob("ClearCone-dicom-*")
    own = {**PATIENT, "SpecificCharacterSet": "ISO_IR 100", "FrameOfReferenceUID": plan.FrameOfReferenceUID}
    assert len(files_of(exported, **own, StudyInstanceUID=plan.StudyInstanceUID)) == 16 + 3
    (dose,) = files_of(exported, Modality="RTDOSE")
    assert dose.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID == plan.SOPInstanceUID
    user.click(user.sendButton)
    assert {pydicom.dcmread(path).PatientID for path in application.DICOMSendDialog.files} == {"ID-86420"}

    uploads = relay.count("PUT")
    user.click(user.reviewButton)
    assert relay.count("PUT") == uploads and user.fractionTable.rowCount() == 1
    user.click(user.bonesCheck)
    assert user.verdictLabel.text() == "" and current_layout() != REVIEW_LAYOUT and outlines() == {}
    user.select(user.sourceCombo, "Choose a patient")
    assert [relay.ask_server("GET", session)[0] for session in relay.sessions()] == [404]
    assert not any(map(os.path.exists, application.DICOMSendDialog.files))


@pytest.fixture
def reviewed(open_panel, course):
    user = open_panel()
    user.click(user.folderButton, folder=course)
    user.click(user.reviewButton)
    return user


def check_the_panel_fits_a_laptop_and_explains_itself(user):
    from PySide6 import QtCore, QtTest

    user.panel.widget.real.window().resize(455, 510)  # what 1366 by 768 pixels leave
    slicer.app.processEvents()
    assert user.reviewArea.verticalScrollBar().maximum() == 0
    table = user.fractionTable
    assert table.viewport().height() == table.rowHeight(0) and "CBCTs" in table.horizontalHeaderItem(0).text()
    assert "density table is generic" in user.densityLabel.text()
    verdict = table.item(0, 1)
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.LeftButton, pos=table.visualItemRect(verdict).center())
    user.wait()
    painted = (
        table.viewport().grab().toImage().pixelColor(table.visualItemRect(verdict).topLeft() + QtCore.QPoint(2, 2))
    )
    assert table.item(0, 0).isSelected() and painted.rgb() == verdict.background().color().rgb()


def check_each_line_has_its_own_colour_and_the_histograms_a_key(user):
    colours = {name: model.GetDisplayNode().GetColor() for name, model in outlines().items() if "planned" not in name}
    assert len(colours) == 7 and min(math.dist(*pair) for pair in combinations(colours.values(), 2)) > 0.3
    chart = user.panel.logic.review.display.dvh.node
    assert chart.GetLegendVisibility() and {chart.GetNthPlotSeriesNode(n).GetName() for n in range(2)} == {"", "PTV"}


def check_gamma_turns_red_at_one(user):
    user.select(user.overlayCombo, "Gamma")
    wash, view = user.panel.logic.review.display.wash, user.panel.review_page.views.logics[0]
    for gamma, fails in ((0.99, False), (1.01, True)):
        array(wash)[:] = gamma
        slicer.util.arrayFromVolumeModified(wash)
        red, green, blue = rendered(view)[200, 200].astype(int)
        assert (red > max(green, blue) + 100) == fails
    assert not slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(wash) and "Over 1 fails" in user.keyLabel.text()
    assert 'rgb(255,20,0)">■</span>&nbsp;1 ' in user.keyLabel.text()  # red has the figure at which it begins


def check_old_lines_vanish_at_once_and_leave_the_scene_later_with_each_model_first(user):
    lines = [(model, model.GetDisplayNode()) for model in outlines().values()]
    user.panel.logic.review.display.clear()
    assert all(model.GetScene() and not display.GetVisibility() for model, display in lines)
    orphaned = []
    observer = slicer.mrmlScene.AddObserver(
        slicer.vtkMRMLScene.NodeRemovedEvent,
        lambda *_: orphaned.extend(model for model, display in lines if model.GetScene() and not display.GetScene()),
    )
    user.panel.wake()
    user.wait()
    slicer.mrmlScene.RemoveObserver(observer)
    assert outlines() == {} and orphaned == []


def test_the_review_can_be_read(reviewed):
    """One review serves all checks, as it takes seconds."""
    check_the_panel_fits_a_laptop_and_explains_itself(reviewed)
    check_each_line_has_its_own_colour_and_the_histograms_a_key(reviewed)
    check_gamma_turns_red_at_one(reviewed)
    check_old_lines_vanish_at_once_and_leave_the_scene_later_with_each_model_first(reviewed)


def test_what_rounds_to_zero_has_no_sign(application):
    from ClearConeLib.panel.controls import figure_text

    assert [figure_text(value, "+.1f") for value in (-0.04, 0.04, -0.06, None)] == ["0.0", "0.0", "-0.1", "–"]


def test_a_figure_just_over_its_limit_does_not_read_as_the_limit(application):
    from ClearConeLib.panel.controls import figure_above

    assert [figure_above(value, 3) for value in (3.26, 3.04, 3.004)] == ["3.3", "3.04", "3.004"]


def test_the_chosen_fraction_stays_in_sight_when_the_list_gets_shorter(open_panel):
    from ClearConeLib.panel.controls import set_cells

    user = open_panel()
    set_cells(user.panel.ui.fractionTable, [[str(number)] for number in range(8)])
    user.reviewResults.show()
    (table := user.fractionTable).setFixedHeight(400)
    slicer.app.processEvents()
    table.blockSignals(True)  # as there is no review to follow the choice
    table.selectRow(7)
    table.setFixedHeight(120)
    slicer.app.processEvents()
    assert table.viewport().rect().contains(table.visualItemRect(table.item(7, 0)))


def test_the_goals_tab_counts_those_missed_today(application):
    from ClearConeLib.panel.review_captions import goals_tab

    goals = [{"today_met": True}, {"today_met": False}]
    assert [goals_tab({"goals": some}) for some in (goals, goals[:1])] == ["Goals (1 missed)", "Goals"]


def test_a_thai_name_is_listed_as_its_files_spell_it(open_panel, course, monkeypatch):
    rewrite(paths := sorted(course.iterdir())[:1], SpecificCharacterSet="ISO_IR 166", PatientName="นามสกุล^ชื่อ")
    monkeypatch.setattr(slicer, "dicomDatabase", ctkDICOMDatabase(paths), raising=False)
    assert open_panel().sourceCombo.itemText(1) == "นามสกุล ชื่อ (ID-86420)"


def test_several_plans_are_listed_by_their_own_names_and_a_review_can_be_cancelled(open_panel, relay, course):
    (plan,) = files_of(course, Modality="RTPLAN")
    rewrite([shutil.copy(plan.filename, course / "boost.dcm")], RTPlanLabel="Boost", SOPInstanceUID="1.2.3.4")
    user = open_panel()
    user.click(user.folderButton, folder=course)
    user.click(user.reviewButton)
    assert "'Boost' (no status, UID 1.2.3.4)" in user.messageLabel.text() and not user.optionsSection.collapsed
    user.select(user.planCombo, "Boost")
    relay.passed.clear()
    user.click(user.reviewButton, until=lambda: relay.count("GET"))
    assert user.cancelButton.isVisible() and json.loads(relay.passed[0].body)["plan"].startswith("2.25.")
    user.click(user.cancelButton)
    assert user.messageLabel.text() == "Cancelled." and "/jobs/" in relay.passed[-1].path and relay.count("DELETE") == 1


def test_a_folder_without_dicom_is_explained(open_panel, relay, tmp_path):
    (tmp_path / "empty").mkdir()
    user = open_panel()
    user.click(user.folderButton, folder=tmp_path / "empty")
    user.click(user.reviewButton)
    assert "no DICOM CT" in user.messageLabel.text() and relay.count("PUT") == 0
