"""Properties that hold for any geometry and any values. The examples are seeded."""

import itertools

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from helpers import voxels
from hypothesis import given, settings
from hypothesis import strategies as st

from clearcone import Scan, read_volume, write_volume
from clearcone.records.geometry import AxialView
from clearcone.records.intensity import interpret, to_hu
from clearcone.synthesis.grid import WorkingGrid

seeded = settings(max_examples=30, deadline=None, derandomize=True)


@st.composite
def scans(draw):
    """Random HU on any order and flip of axes, tilted a little."""
    shape = draw(st.tuples(*[st.integers(41, 50)] * 3))
    hu = np.random.default_rng(draw(st.integers(0, 99))).integers(-1000, 3072, shape, dtype=np.int16)
    image = sitk.GetImageFromArray(hu)
    image.SetSpacing(draw(st.tuples(*[st.floats(0.2, 3)] * 3)))
    image.SetOrigin(draw(st.tuples(*[st.floats(-1500, 1500)] * 3)))
    axes = np.eye(3)[draw(st.permutations(range(3)))] * draw(st.tuples(*[st.sampled_from([-1, 1])] * 3))
    tilt = sitk.Euler3DTransform((0, 0, 0), *draw(st.tuples(*[st.floats(-0.2, 0.2)] * 3))).GetMatrix()
    image.SetDirection((np.reshape(tilt, (3, 3)) @ axes).ravel())
    return image


@seeded
@given(scans())
def test_the_axial_view_is_the_scan_turned_to_lps_and_turns_back(image):
    view, turned = AxialView(image), sitk.DICOMOrient(image, "LPS")
    assert np.array_equal(view.voxels, voxels(turned))
    assert np.array_equal(voxels(view.to_image(view.voxels)), voxels(image))
    assert view.position_mm((3, 5, 7)) == pytest.approx(turned.TransformIndexToPhysicalPoint((7, 5, 3)), abs=1e-6)
    assert view.axial_index(view.position_mm((3, 5, 7))) == pytest.approx((3, 5, 7))


@pytest.mark.filterwarnings("ignore:.*planning systems can refuse")
@seeded
@given(image=scans(), name=st.sampled_from(["a.nii.gz", "a.nrrd", "a.mha", "dicom"]))
def test_every_voxel_is_read_back_at_its_place_with_its_hu(tmp_path_factory, image, name):
    path = tmp_path_factory.mktemp("scan") / name
    write_volume(image, path, identity={"PatientPosition": "HFS"})
    read = read_volume(path)
    assert np.array_equal(AxialView(read).voxels, AxialView(image).voxels)
    for corner in itertools.product((0, 40), repeat=3):
        assert AxialView(read).position_mm(corner) == pytest.approx(AxialView(image).position_mm(corner), abs=0.01)


@seeded
@given(image=scans(), offset=st.sampled_from([0, 1000, 1024, 32768]), kind=st.sampled_from(["i4", "f4", "f8"]))
def test_stored_values_come_back_as_their_hu(image, offset, kind):
    scan = Scan(sitk.GetImageFromArray(voxels(image).astype(kind) + offset))
    assert np.array_equal(np.rint(to_hu(*interpret(scan, hu_offset=offset, is_calibrated=True))), voxels(image))


@seeded
@given(pixel_mm=st.tuples(st.floats(0.4, 3), st.floats(0.4, 3)), width_mm=st.floats(200, 600))
def test_a_smooth_body_survives_the_working_grid_within_2_hu(pixel_mm, width_mm):
    rows, columns = (torch.linspace(-1, 1, round(width_mm / mm)) for mm in pixel_mm)
    body = torch.exp(-12 * (rows[:, None] ** 2 + columns**2))[None, None]
    grid = WorkingGrid(body.shape[-2:], pixel_mm, torch.device("cpu"))
    assert (grid.to_scan(grid.to_canvas(body)) - body).abs().max() < 0.002
