"""Registration, the table of errors, tuning and filling."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
import vtk
from driving import add_rigid, add_warp, array, edit, ijk_to_world, put_under, reoriented
from standin.mrml import add_segment, add_volume

from ClearConeLib.scene.frames import placement
from ClearConeLib.scene.parameters import Role, choices, chosen, set_choices
from ClearConeLib.scene.volumes import grid_of
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.registration import transform_node


def box(volume, *sides):
    mask = np.zeros(array(volume).shape, bool)
    mask[sides] = True
    return mask


def region_of(logic):
    return logic.case.reference.comparison.archive.volume("compared_region.nii.gz")[0] > 0


def add_segmentation(volume, **masks):
    segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    for name, mask in masks.items():
        add_segment(segmentation, volume, name, mask)
    return segmentation


def test_the_table_agrees_with_the_server_and_scores_overlapping_segments(logic, small_pair):
    cbct, ct = (add_volume(reoriented(image, "IRA", 10), "scan") for image in small_pair)
    sct = logic.make_sct(cbct)
    masks = {"large": box(ct, np.s_[20:80], np.s_[5:40]), "inner": box(ct, np.s_[30:60], np.s_[8:20], np.s_[1:3])}
    logic.choose(Role.SEGMENTATION, segmentation := add_segmentation(ct, **masks))
    segmentation.GetSegmentation().AddEmptySegment("empty", "empty")
    logic.compare_with(ct)
    rows, figures = logic.rows(), logic.case.reference.comparison.archive.figures
    for name, served in {"body": figures["sct"], **figures["sct"]["tissues"]}.items():
        row = rows[name.capitalize()]
        assert (row.sct_mae_hu, row.sct_bias_hu) == pytest.approx((served["mae_hu"], served["mean_error_hu"]), abs=0.1)
    assert rows["Body"].cbct_mae_hu == pytest.approx(figures["cbct"]["mae_hu"], abs=0.1)

    error_hu, region = np.abs(array(sct) - array(ct).astype(float)), region_of(logic)
    in_slice = dict(zip(rows, logic.case.reference.table.slice_mae_hu(array(sct)[..., 2:3], 2), strict=True))
    for name, mask in masks.items():
        assert rows[name].sct_mae_hu == pytest.approx(error_hu[mask & region].mean(), abs=0.1)
        assert in_slice[name] == pytest.approx(error_hu[..., 2][(mask & region)[..., 2]].mean(), abs=0.1)
    assert rows["empty"].sct_mae_hu is None


def test_parent_transforms_count_as_the_views_show_them(logic, cbct_node, ct_node):
    two_columns_mm = ijk_to_world(ct_node)[:3, 0] * 2
    put_under(shared := add_warp((7, 8, 9)), cbct_node)
    put_under(shared, shift := add_rigid(two_columns_mm))
    put_under(shift, ct_node)
    logic.make_sct(cbct_node)
    logic.compare_with(ct_node)
    assert np.array_equal(array(chosen(Role.REGISTERED_CT))[..., 2:], array(ct_node)[..., :-2])

    mask = box(ct_node, np.s_[1:4], np.s_[20:70], np.s_[20:45])
    segmentation = add_segmentation(ct_node, box=mask)
    logic.choose(Role.SEGMENTATION, segmentation)
    put_under(shared, warp := add_warp(2 * two_columns_mm))
    for parent, columns in ((shift, 2), (warp, 4)):
        put_under(parent, segmentation)
        expected = np.flatnonzero(np.roll(mask, columns, 2)[region_of(logic)])
        assert expected.size and np.array_equal(logic.rows()["box"].members, expected)

    put_under(warp, ct_node)
    logic.compare(Site())
    logic.settle(error="bends or shears")
    assert logic.case.reference.table is None and chosen(Role.REGISTERED_CT) is None


def test_the_transform_node_puts_the_ct_and_its_segments_on_the_cbct(logic, relay, cbct, ct):
    cbct_node, ct_node = (add_volume(image[::2, ::2, :], "scan") for image in (cbct, ct))
    ct_node.SetOrigin(np.add(ct_node.GetOrigin(), (40, -10, 0)))
    put_under(add_rigid((5, 5, 5)), cbct_node)
    put_under(dragged := add_rigid((-20, 0, 5)), ct_node)
    mask = box(ct_node, np.s_[:], np.s_[85:115], np.s_[60:100])
    put_under(dragged, segmentation := add_segmentation(ct_node, box=mask))
    logic.make_sct(cbct_node)
    logic.choose(Role.SEGMENTATION, segmentation)
    logic.compare_with(ct_node, "deformable")
    members, true_members = logic.rows()["box"].members, np.flatnonzero(mask[region_of(logic)])
    assert len(np.intersect1d(members, true_members)) > 0.85 * max(len(members), len(true_members))

    transform, table = chosen(Role.TRANSFORM), logic.case.reference.table
    assert not transform.IsLinear()
    put_under(transform, ct_node, segmentation)
    from_world, ijk = vtk.vtkGeneralTransform(), [96, 120, 3, 1]
    transform.GetTransformFromWorld(from_world)
    ct_node.GetIJKToRASMatrix(matrix := vtk.vtkMatrix4x4())
    found_mm = from_world.TransformPoint((ijk_to_world(cbct_node) @ ijk)[:3])
    assert found_mm == pytest.approx(matrix.MultiplyPoint(ijk)[:3], abs=3)
    assert np.array_equal(logic.rows()["box"].members, members) and logic.case.reference.table is not table

    logic.fill()
    logic.settle()
    assert logic.case.filled_in_view.record.registration == "deformable" and relay.count("PUT") == 2


def test_a_rigid_registration_undoes_a_known_shift_and_turn(logic, cbct, ct):
    cbct_node, ct_node = (add_volume(image[::2, ::2, :], "scan") for image in (cbct, ct))
    true_to_world, move = ijk_to_world(ct_node), vtk.vtkTransform()
    move.Translate(14, -9, 0)
    move.RotateZ(3)
    ct_node.ApplyTransformMatrix(move.GetMatrix())
    put_under(parent := add_rigid(degrees=20), cbct_node, ct_node)
    logic.make_sct(cbct_node)
    logic.compare_with(ct_node, "rigid")
    put_under(transform := chosen(Role.TRANSFORM), ct_node)
    assert transform.IsA("vtkMRMLLinearTransformNode")
    places = np.array([(60, 100, 2, 1), (140, 100, 2, 1), (100, 70, 3, 1)]).T
    true_mm = slicer.util.arrayFromTransformMatrix(parent) @ true_to_world @ places
    assert np.linalg.norm(ijk_to_world(ct_node) @ places - true_mm, axis=0).max() < 2
    assert logic.rows()["Body"].sct_mae_hu < logic.rows()["Body"].cbct_mae_hu


def test_a_linear_registration_is_one_matrix_and_is_not_added_twice(logic, cbct_node, ct_node):
    put_under(add_rigid((2, 1, 0), degrees=1), ct_node)
    placed = ijk_to_world(ct_node)
    logic.make_sct(cbct_node)
    logic.compare_with(ct_node)
    put_under(transform := chosen(Role.TRANSFORM), ct_node)
    assert transform.IsA("vtkMRMLLinearTransformNode") and np.allclose(ijk_to_world(ct_node), placed)
    logic.compare_with(ct_node)
    assert chosen(Role.TRANSFORM) is transform


def test_the_transform_node_is_the_registration_after_the_placement(scene, cbct_node, ct_node):
    put_under(add_rigid((5, 6, 7), degrees=-20), cbct_node)
    put_under(add_rigid(degrees=30), inner := add_rigid((-40, 0, 9), degrees=50))
    put_under(inner, ct_node)
    ijk, to_cbct = [9, 20, 3, 1], ijk_to_world(cbct_node) @ np.linalg.inv(grid_of(cbct_node).ijk_to_ras)
    placed_lps_mm = (np.linalg.solve(to_cbct, ijk_to_world(ct_node) @ ijk) * (-1, -1, 1, 1))[:3]
    registration = sitk.Euler3DTransform((1, 2, 3), 0.3, -0.2, 0.4, (10, 20, -30))
    put_under(scene.AddNode(transform_node(registration, placement(ct_node, cbct_node))), ct_node)
    landed_lps_mm = (ijk_to_world(ct_node) @ ijk)[:3] * (-1, -1, 1)
    assert registration.TransformPoint(landed_lps_mm) == pytest.approx(placed_lps_mm, abs=1e-3)


def test_an_edited_ct_stops_its_comparison_and_is_sent_again(logic, relay, cbct_node, ct_node):
    logic.make_sct(cbct_node)
    logic.compare_with(ct_node)
    logic.compare(Site())
    edit(ct_node)
    logic.settle()
    assert "Stopped" in logic.message.text and logic.case.reference.table is None
    logic.compare_with(ct_node)
    assert np.array_equal(array(chosen(Role.REGISTERED_CT)), array(ct_node)) and relay.count("PUT") == 3


def test_auto_tune_sets_the_sliders_to_the_servers_best(logic, relay, cbct, ct):
    logic.index = None
    logic.choose(Role.CBCT, add_volume(cbct[130:260, 150:250, 2:3], "CBCT"))
    logic.choose(Role.PLANNING_CT, add_volume(ct[130:260, 150:250, 2:3], "CT"))
    set_choices(registration="none")
    logic.tune()
    logic.settle()
    job = next(one.path for one in relay.passed if "/jobs/" in one.path)
    best = json.loads(relay.ask_server("GET", job)[2])["result"]["best"]
    assert (choices().values["eta"], choices().values["steps"]) == (best["eta"], best["steps"])
