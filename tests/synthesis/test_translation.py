from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from helpers import assert_equal_results, grid_of, image_like, voxels
from hypothesis import given, settings
from hypothesis import strategies as st

import clearcone
from clearcone import InputError
from clearcone.compute.device import Runtime
from clearcone.settings import Settings
from clearcone.synthesis.model import Model, load_model
from clearcone.synthesis.shading_field import consistent_across_slices
from clearcone.synthesis.translation import Output, Translation
from clearcone.translators.bundles import Bundle


@pytest.fixture(scope="module")
def body(ct):
    return voxels(ct) > -500


@pytest.fixture(scope="module")
def translation(cbct):
    return Translation(cbct, load_model())


def test_translation_removes_most_of_the_error(cbct, ct, sct, body):
    before, after = (np.abs(voxels(image) - voxels(ct))[body].mean() for image in (cbct, sct))
    assert after < 0.4 * before


def test_the_same_settings_give_the_same_voxels(cbct, sct):
    assert np.array_equal(voxels(clearcone.translate(cbct)), voxels(sct))


def test_a_preview_equals_that_slice_of_the_whole(translation, sct):
    assert_equal_results(translation.slices([4, 1], Settings()), voxels(sct)[[4, 1]])


def test_batches_give_what_single_slices_give(cbct, sct):
    assert_equal_results(Translation(cbct, load_model(), interruptible=True).volume(Settings()).image, sct)


def short_of_memory(most_slices):
    """The default model, on a device that has room for this many slices."""
    model = Model(Bundle.find("fgdm"), replace(load_model().runtime, has_lanes=False))

    def limited(network, slices, *conditions):
        if len(slices) > most_slices:
            raise torch.OutOfMemoryError
        return network(slices, *conditions)

    model.run_shading, model.run_translator = (
        partial(limited, model.run_shading),
        partial(limited, model.run_translator),
    )
    return model


def test_batches_shrink_until_they_fit_the_devices_memory(cbct, sct):
    assert_equal_results(Translation(cbct, short_of_memory(1)).volume(Settings()).image, sct)
    with pytest.raises(MemoryError):
        Translation(cbct, short_of_memory(0))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_other_precisions_give_nearly_the_same(cbct, body, dtype):
    one, model = cbct[:, :, 2:3], Model(Bundle.find("fgdm"), Runtime(torch.device("cpu"), dtype, batch_slices=1))
    difference = voxels(Translation(one, model).volume(Settings()).image) - voxels(clearcone.translate(one))
    assert np.abs(difference)[body[2:3]].mean() < 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("model", ["fgdm", "stylenet", "fgdm-paper"])
def test_cuda_graphs_follow_the_sliders_and_match_the_cpu(cbct, body, model):
    on_gpu, on_cpu = (Translation(cbct, load_model(model, device)) for device in ("cuda", "cpu"))
    for chosen in (Settings(), Settings(eta=60, seed=3), Settings(steps=2)):
        difference = on_gpu.slices([2], chosen) - on_cpu.slices([2], chosen)
        assert np.abs(difference[0])[body[2]].mean() < (10 if model == "fgdm-paper" else 3)


@pytest.mark.parametrize("orientation", ["RAS", "LPI", "PIR", "SAL"])
def test_any_order_or_flip_of_axes_gives_the_same_result(cbct, sct, orientation):
    turned = sitk.DICOMOrient(cbct, orientation)
    result = clearcone.translate(turned)
    assert grid_of(result) == grid_of(turned)
    assert_equal_results(sitk.DICOMOrient(result, "LPS"), sct)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    size=st.tuples(st.integers(45, 190), st.integers(45, 190), st.integers(1, 3)),
    spacing=st.tuples(st.floats(0.2, 3), st.floats(0.2, 3), st.floats(0.5, 20)),
    tilt=st.floats(-0.3, 0.3),
    pixel_type=st.sampled_from([sitk.sitkInt16, sitk.sitkInt32, sitk.sitkFloat32, sitk.sitkFloat64]),
)
def test_the_result_is_int16_on_exactly_the_inputs_grid(size, spacing, tilt, pixel_type):
    image = sitk.Image(size, pixel_type) - 1000
    image[8:-8, 8:-8, :] = 0
    image.SetSpacing(spacing)
    image.SetOrigin((-31.5, 12.25, 300))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), tilt, 0, tilt).GetMatrix())
    result = clearcone.translate(image)
    assert (grid_of(result), result.GetPixelID()) == (grid_of(image), sitk.sitkInt16)
    assert np.array_equal(voxels(result) > -1000, voxels(image) > -1000)


def test_a_two_dimensional_slice_is_translated(cbct):
    flat = clearcone.translate(cbct[:, :, 2])
    assert flat.GetDimension() == 2
    assert np.array_equal(voxels(flat), voxels(clearcone.translate(cbct[:, :, 2:3]))[0])


@pytest.mark.parametrize("padding_hu", [-1000, -2000, -3024])
def test_a_margin_of_air_or_padding_changes_nothing(cbct, sct, padding_hu):
    result = voxels(clearcone.translate(sitk.ConstantPad(cbct, (37, 2, 1), (90, 51, 2), padding_hu)))
    inner = np.s_[1:-2, 2:-51, 37:-90]
    assert np.array_equal(result[inner], voxels(sct))
    result[inner] = -1000
    assert (result == -1000).all()


def test_an_empty_scan_stays_air():
    assert (voxels(clearcone.translate(sitk.Image(64, 64, 2, sitk.sitkInt16) - 1024)) == -1000).all()


@pytest.mark.parametrize(("model", "least_hu"), [("fgdm", 1400), ("fgdm-paper", 1200)])
def test_dense_bone_is_not_clipped(ct, model, least_hu):
    hu = voxels(ct)
    hu[:, 222:242, 182:202] = 1700
    assert voxels(clearcone.translate(image_like(hu, ct), model))[:, 227:237, 187:197].mean() > least_hu


def test_detail_finer_than_the_working_grid_survives(ct):
    fine = sitk.Expand(ct[:, :, 2:3], (3, 3, 1))  # 0.42 mm pixels
    hu, patch = voxels(fine), np.s_[0, 540:600, 440:500]
    bars = 150 * np.cos(np.arange(60) * np.pi / 2)  # 6 line pairs a centimetre
    hu[patch] += bars
    result = voxels(clearcone.translate(image_like(hu, fine)))
    assert (result[patch] * bars).mean() / (bars**2).mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(("side_px", "added_hu"), [(2, 2000), (3, 2000), (20, 3200), (5, 20_000)])
def test_metal_keeps_its_values_and_shifts_nothing_else(cbct, sct, body, side_px, added_hu):
    hu, metal = voxels(cbct), np.s_[2:4, 170 : 170 + side_px, 130 : 130 + side_px]
    hu[metal] += added_hu
    result = voxels(clearcone.translate(image_like(hu, cbct)))
    assert np.array_equal(result[metal], hu[metal])
    elsewhere = body.copy()
    elsewhere[:, 160:200, 120:160] = False
    assert np.abs(result - voxels(sct))[elsewhere].mean() < 1.5


def test_a_bright_edge_of_the_field_is_not_kept_as_metal_but_an_implant_that_it_cuts_is(ct):
    hu, (rows, columns) = voxels(ct), np.ogrid[:384, :384]
    radius = np.hypot(rows - 192, columns - 192)
    ring, implant = (
        (radius > 88) & (radius < 90) & (columns < 115),
        (np.hypot(rows - 192, columns - 275) < 16) & (radius < 90),
    )
    hu[:, radius >= 90] = -1000
    hu[:, ring | implant] = 3000
    result = voxels(clearcone.translate(image_like(hu, ct)))
    assert result[:, ring].mean() < 1700
    assert (result[:, implant] == 3000).all()


def test_shading_can_be_switched_off(cbct, sct, body):
    unshaded = voxels(clearcone.translate(cbct, shading=False))
    assert abs((unshaded - voxels(cbct))[body].mean()) < 10
    assert abs((voxels(sct) - voxels(cbct))[body].mean()) > 50


@pytest.mark.parametrize("stray", [0, 5, 11])
def test_a_stray_slices_field_is_rejected_and_not_smeared(stray):
    knots = torch.ones(12, 2, 4, 4)
    knots[stray] = 3
    torch.testing.assert_close(consistent_across_slices(knots, knots[:, 0] > 0, 3.0), torch.ones_like(knots))


def test_something_that_juts_out_in_a_few_slices_keeps_its_density(ct):
    hu = voxels(ct)
    hu[2:4, 70:97, 150:230] = 0
    result = voxels(clearcone.translate(image_like(hu, ct)))[:, 73:90, 160:220].mean((1, 2))
    assert result == pytest.approx([-1000, -1000, 0, 0, -1000, -1000], abs=40)


def test_slices_far_apart_keep_their_own_field():
    knots = torch.rand(5, 2, 4, 4)
    assert torch.equal(consistent_across_slices(knots, knots[:, 0] > 0, 25.0), knots)


def test_a_higher_eta_leaves_fewer_edges_and_a_higher_step_a_smoother_low_band(translation):
    edges = [translation.slices([2], Settings(eta=eta), Output.HIGH_PASS) for eta in (5, 25, 100)]
    assert (edges[0] > 50).sum() > (edges[1] > 50).sum() > (edges[2] > 50).sum() > 0
    bands = [translation.slices([2], Settings(steps=steps), Output.LOW_BAND) for steps in (1, 4, 8)]
    roughness = [np.abs(np.diff(band[0, 150:250, 100:280])).mean() for band in bands]
    assert roughness[0] > roughness[1] > roughness[2]


def test_the_first_estimate_is_close_to_the_result(translation, sct, body):
    first = translation.slices([2], Settings(), Output.FIRST_ESTIMATE)[0]
    assert np.abs(first - voxels(sct)[2])[body[2]].mean() < 5


@pytest.mark.parametrize("offset", [1000, 1024])
def test_a_stated_offset_is_taken_off(cbct, sct, offset):
    stored = sitk.Cast(cbct + offset, sitk.sitkUInt16)
    assert_equal_results(clearcone.translate(stored, hu_offset=offset), sct)


def test_an_evident_offset_is_taken_off_with_a_note(cbct, sct):
    with pytest.warns(UserWarning, match="1024 was taken off"):
        assert_equal_results(clearcone.translate(sitk.Cast(cbct + 1024, sitk.sitkUInt16)), sct)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda image: sitk.Cast(image > -500, sitk.sitkInt16) * 900, "not in HU"),
        (lambda image: sitk.Cast(image + 1000, sitk.sitkFloat32) / 2000, "not in HU"),
        (lambda image: sitk.Cast(image, sitk.sitkFloat32) / 1000, "not in HU"),
        (lambda image: sitk.Mask(image + 1024, image > -1000, -1024), "--hu-offset"),
        (lambda image: sitk.Cast(image, sitk.sitkUInt8), "8-bit"),
        (lambda image: sitk.Cast(image, sitk.sitkFloat32) * float("nan"), "NaN"),
        (lambda image: sitk.Compose(image, image, image), "colour"),
        (lambda image: sitk.JoinSeries(image, image), "4D"),
        (lambda image: image[:, 100:101, :], "axial slice"),
    ],
)
def test_what_is_no_cbct_is_refused(cbct, spoil, cause):
    with pytest.raises(InputError, match=cause):
        clearcone.translate(spoil(cbct))


@pytest.mark.parametrize(
    "bad",
    [{"eta": 0}, {"eta": float("nan")}, {"eta": "10"}, {"steps": 9}, {"steps": 2.5}, {"seed": -1}, {"device": "tpu"}],
)
def test_bad_settings_are_refused_by_name(cbct, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        clearcone.translate(cbct, **bad)
