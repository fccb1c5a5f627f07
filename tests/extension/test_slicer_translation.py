"""Whole volumes and previews, on real MRML against the real server."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from driving import add_rigid, add_warp, array, edit, ijk_to_world, put_under, reoriented, volumes
from helpers import assert_equal_results, image_like, voxels
from standin.mrml import add_volume

import clearcone
from benchmarks.inputs import real_case
from benchmarks.timing import FIRST_ESTIMATE, SLIDER
from ClearConeLib.background import Lane
from ClearConeLib.panel.layers import layers_of
from ClearConeLib.progress import Progress
from ClearConeLib.scene.parameters import Role, choices, chosen, set_choices
from ClearConeLib.scene.volumes import Scan
from ClearConeLib.server.upload import Upload
from ClearConeLib.workflows.comparison import Site


@pytest.mark.parametrize(("axes", "degrees"), [("LPS", 0), ("LPI", 12), ("IRA", 0), ("PSR", 20)])
def test_any_orientation_gives_the_librarys_result_in_the_cbcts_place(logic, relay, small_pair, axes, degrees):
    image = reoriented(small_pair[0], axes, degrees)
    cbct = add_volume(image, "CBCT")
    put_under(add_rigid(degrees=25), cbct)
    sct = logic.make_sct(cbct)
    assert_equal_results(array(sct), voxels(clearcone.translate(image)))
    assert np.allclose(ijk_to_world(sct), ijk_to_world(cbct))
    assert (sct.GetDisplayNode().GetWindow(), sct.GetDisplayNode().GetLevel()) == (400, 40)
    assert [request["slices"] for request in relay.previews()] == [[1], [0, 2, 3, 4]]

    logic.change_settings(eta=30)
    logic.settle()
    preview, axis = logic.case.previews.volume.node, [letter in "SI" for letter in axes].index(True)
    assert_equal_results(array(preview), voxels(clearcone.translate(image, eta=30)).take([1], 2 - axis))
    assert np.allclose(ijk_to_world(preview)[:, 3], ijk_to_world(cbct) @ [*np.eye(3)[axis], 1])
    assert relay.count("PUT") == 1


def test_results_follow_the_cbct_to_a_new_parent_but_not_when_it_is_hardened(logic, cbct_node):
    put_under(add_warp((5, 0, 0)), cbct_node)
    sct = logic.make_sct(cbct_node)
    assert sct.GetParentTransformNode() is cbct_node.GetParentTransformNode()
    put_under(rigid := add_rigid(), cbct_node)
    logic.update()
    assert sct.GetParentTransformNode() is rigid
    cbct_node.HardenTransform()
    logic.update()
    assert np.allclose(ijk_to_world(sct), ijk_to_world(cbct_node))
    assert logic.case.sct is None
    sct.HardenTransform()
    assert logic.case.sct.node is sct


def test_a_second_run_leaves_the_first_and_each_brings_back_its_settings(logic, cbct_node):
    first = logic.make_sct(cbct_node)
    before = array(first).copy()
    logic.change_settings(eta=40, steps=2)
    second = logic.make_sct()
    assert np.array_equal(array(first), before) and not np.array_equal(array(second), before)
    assert second.GetName().endswith("sCT (fgdm, eta 40, T 2)")
    logic.choose(Role.SCT, first)
    assert str(logic.settings()) == "fgdm, η 10, T̃ 4"


@pytest.mark.parametrize(
    ("quick_seconds", "worthwhile_share", "expected"),
    [
        (0, 1000, [(3, "first_estimate"), (29, "first_estimate"), (29, "sct")]),
        (60, 1000, [(3, "sct"), (29, "sct")]),
        (0, 0.001, [(3, "sct"), (29, "sct")]),
    ],
)
def test_a_drag_skips_to_the_newest_value_with_first_estimates_only_if_they_save_time(
    logic, relay, cbct_node, monkeypatch, quick_seconds, worthwhile_share, expected
):
    monkeypatch.setattr("ClearConeLib.workflows.previews._QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr("ClearConeLib.workflows.previews._WORTHWHILE_SHARE", worthwhile_share)
    logic.choose(Role.CBCT, cbct_node)
    for eta in (30, 31, 32):
        logic.change_settings(eta=eta)
        logic.settle()
    relay.passed.clear()
    relay.gate.clear()
    for eta in range(3, 30):
        logic.change_settings(eta=eta)
        logic.update()
    relay.gate.set()
    logic.settle()
    asked = [(request["eta"], request["output"]) for request in relay.previews()]
    assert asked == expected and logic.case.previews.shown.is_final


@pytest.mark.parametrize(("output", "title"), [("high_pass", "High-pass"), ("low_band", "Low band")])
def test_the_guides_can_be_shown(logic, relay, cbct_node, output, title):
    logic.choose(Role.CBCT, cbct_node)
    set_choices(shown=output)
    logic.go_live()
    logic.settle()
    layer = layers_of(logic.case)[1]
    assert (layer.title, layer.is_sct, [request["output"] for request in relay.previews()]) == (title, False, [output])


def test_nothing_is_sent_before_the_user_asks(logic, relay, cbct_node, ct_node):
    logic.choose(Role.CBCT, cbct_node)
    logic.choose(Role.PLANNING_CT, ct_node)
    logic.settle()
    assert [one.path for one in relay.passed] == ["/info/"]


def test_a_half_done_volume_is_hidden_and_cancel_removes_it(logic, cbct_node):
    logic.choose(Role.CBCT, cbct_node)
    logic.translate()
    logic.settle(lambda: logic.case.stream and logic.case.stream.volume.node)
    (unfinished,) = set(volumes()) - {cbct_node}
    assert unfinished.GetHideFromEditors() and not unfinished.GetSaveWithScene()
    assert layers_of(logic.case)[1].title == "Unfinished" and logic.case.sct is None
    logic.cancel(logic.case)
    logic.settle()
    assert volumes() == [cbct_node]


@pytest.mark.parametrize("event", ["other patient", "edit", "delete", "close"])
def test_pending_replies_are_dropped(logic, relay, scene, cbct_node, ct_node, event):
    logic.choose(Role.CBCT, cbct_node)
    logic.change_settings(eta=20)
    logic.settle()
    relay.gate.clear()
    logic.translate()
    logic.change_settings(eta=21)
    logic.update()
    {
        "other patient": lambda: logic.choose(Role.CBCT, ct_node),
        "edit": lambda: edit(cbct_node),
        "delete": lambda: scene.RemoveNode(cbct_node),
        "close": lambda: scene.Clear(False),
    }[event]()
    relay.gate.set()
    logic.settle()
    assert set(volumes()) <= {cbct_node, ct_node}
    assert [relay.ask_server("GET", session)[0] for session in relay.sessions()] == [404]


def test_another_cbct_keeps_nothing_of_the_last_patient(logic, cbct_node, ct_node, small_pair):
    logic.choose(Role.CBCT, cbct_node)
    logic.choose(Role.PLANNING_CT, ct_node)
    logic.change_settings(hu_offset=1000, eta=12)
    logic.choose(Role.CBCT, add_volume(small_pair[0], "Roe"))
    assert (chosen(Role.PLANNING_CT), choices().values) == (None, {})


def test_a_scan_that_is_edited_while_it_is_sent_is_not_used(cbct_node):
    class EditingServer:
        def upload(self, pieces, _size_bytes):
            next(pieces)
            array(cbct_node)[-1] += 1
            return list(pieces)

    upload, failures = Upload(EditingServer(), Scan.of(cbct_node)), []
    (lane := Lane(failures.append)).start(upload.session(Progress()))
    while lane.is_busy:
        lane.advance()
    assert "edited in the meantime" in str(*failures)


def test_an_edited_cbct_is_sent_again_and_its_old_sct_is_not_exported(logic, relay, cbct_node, tmp_path):
    first = logic.make_sct(cbct_node)
    edit(cbct_node)
    logic.export_dicom(tmp_path)
    logic.settle(error="The CBCT has changed")
    second = logic.make_sct()
    assert relay.count("PUT") == 2 and not np.array_equal(array(first), array(second))
    edit(second)
    logic.export_dicom(tmp_path)
    logic.settle(error="has been edited")
    assert list(tmp_path.iterdir()) == []


def test_an_sct_is_not_taken_as_a_cbct(logic, cbct_node):
    logic.choose(Role.CBCT, logic.make_sct(cbct_node))
    logic.settle(error="Choose the CBCT itself")


def test_a_volume_without_voxels_is_explained(logic, scene):
    logic.choose(Role.CBCT, scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", "Empty"))
    logic.translate()
    logic.settle(error="holds no greyscale image")


def test_the_servers_refusal_names_the_panels_control(logic, small_pair):
    logic.choose(Role.CBCT, add_volume(sitk.Cast(small_pair[0], sitk.sitkFloat32) + 30000, "CBCT"))
    logic.translate()
    logic.settle(error="“HU offset” under Advanced")


def test_a_stated_offset_is_used_and_recorded(logic, small_pair):
    stored = image_like(voxels(small_pair[0]).astype(np.float64) + 30000, small_pair[0])
    logic.choose(Role.CBCT, add_volume(stored, "CBCT"))
    logic.change_settings(hu_offset=30000)
    assert_equal_results(array(logic.make_sct()), voxels(clearcone.translate(small_pair[0])))
    assert logic.case.sct.record.hu_offset == 30000


def test_the_benchmark_runs(scene, server, small_pair, tmp_path):
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "slicer_logic.py"))
    sitk.WriteImage(small_pair[0], path := tmp_path / "cbct.nrrd")
    figures = dict(benchmark["time_slicer"](real_case(path), server.url))
    assert {FIRST_ESTIMATE, SLIDER, "translate, fgdm"} <= set(figures)


def test_stylenet_takes_a_centre_or_a_ct(logic, relay, cbct_node, ct, tmp_path):
    logic.choose(Role.CBCT, cbct_node)
    logic.change_settings(model="stylenet")
    logic.change_settings(style=logic.model.styles[-1])
    by_centre = logic.make_sct()
    assert relay.previews()[-1]["style"] == logic.model.styles[-1] and "eta" not in relay.previews()[-1]
    logic.choose(Role.STYLE_CT, like := add_volume(ct[:, :, :1], "CT"))
    assert not np.array_equal(array(logic.make_sct()), array(by_centre))
    slicer.mrmlScene.RemoveNode(like)
    logic.index = None
    logic.export_dicom(tmp_path)
    logic.settle(error="The CT that gave the style")


@pytest.mark.filterwarnings("ignore:A scan has no patient ID")
def test_an_anchored_volume_is_the_librarys_and_holds_only_with_its_planning_ct(logic, cbct_node, small_pair, tmp_path):
    brighter = image_like(voxels(small_pair[1]) + np.int16(30) * (voxels(small_pair[1]) > -500), small_pair[1])
    logic.choose(Role.CBCT, cbct_node)
    set_choices(is_anchored=True, registration="none")
    logic.translate()
    logic.settle(error="Choose the planning CT")
    logic.choose(Role.PLANNING_CT, ct := add_volume(brighter, "CT"))
    sct = logic.make_sct()
    assert_equal_results(array(sct), voxels(clearcone.translate(small_pair[0], anchor=brighter, registration="none")))
    assert np.abs(array(sct) - voxels(clearcone.translate(small_pair[0]))).mean() > 5
    logic.export_dicom(tmp_path)
    logic.settle()
    logic.compare(Site())
    logic.settle(error="not scored")
    edit(ct)
    logic.export_dicom(tmp_path)
    logic.settle(error="another planning CT")
