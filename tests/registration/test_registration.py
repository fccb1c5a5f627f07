import numpy as np
import patients
import pytest
import SimpleITK as sitk
from helpers import grid_of, image_like, printed_by, voxels
from scipy import ndimage

import clearcone
from clearcone import InputError
from clearcone.operations.demo import phantom_image
from clearcone.records.registration import Method, Registration
from clearcone.registration import elastix, process
from clearcone.registration.confinement import confined, with_rigid_supports
from clearcone.registration.register import register
from clearcone.registration.resampling import coarsened, displacements, in_hu, moved, on_grid_of
from clearcone.simulation.phantom import draw_torso

OFFSET_MM = np.array([300.0, -120.0, 300.0])


@pytest.fixture(scope="module")
def torso():
    return patients.torso()


@pytest.fixture(scope="module")
def truth(torso):
    bend = sitk.BSplineTransformInitializer(torso, (4, 4, 2))
    bend.SetParameters(np.random.default_rng(1).normal(0, 6, bend.GetNumberOfParameters()).tolist())
    return sitk.CompositeTransform([sitk.Euler3DTransform((240, 240, 100), 0, 0, 0.05, (4, -6, 12)), bend])


@pytest.fixture(scope="module")
def today(torso, truth):
    """Moved and bent, shorter, and with a field of view that cuts the body."""
    image = sitk.Resample(torso, torso[:, :, 8:38], truth, defaultPixelValue=-1000)
    rows, columns = np.ogrid[:192, :192]
    return image_like(np.where(np.hypot(rows - 96, columns - 96) < 54, voxels(image), -1000), image)


@pytest.fixture(scope="module")
def planning(torso):
    """In another frame of reference and order of axes, and lacking today's lowest slices."""
    ct = torso[:, :, 16:]
    ct.SetOrigin(ct.GetOrigin() + OFFSET_MM)
    return sitk.DICOMOrient(ct, "RAI")


@pytest.fixture(scope="module")
def folder(today, planning, tmp_path_factory):
    """In which the command has registered the two."""
    folder = tmp_path_factory.mktemp("scans")
    for name, image in (("cbct", today), ("ct", planning), ("labels", planning > 400)):
        clearcone.write_volume(image, folder / f"{name}.nii")
    printed_by("register", "cbct.nii", "ct.nii", "--labels", "labels.nii", cwd=folder)
    return folder


def test_a_known_deformation_is_recovered_and_labels_follow(today, truth, folder):
    found = sitk.ReadTransform(folder / "registration" / "transform.h5")
    indices = np.argwhere(voxels(today) > -500)[::97, ::-1]
    points = [today.TransformIndexToPhysicalPoint(index.tolist()) for index in indices if index[2] > 8]
    errors_mm = [
        np.linalg.norm(found.TransformPoint(point) - OFFSET_MM - truth.TransformPoint(point)) for point in points
    ]
    assert np.mean(errors_mm) < 1.5
    registered, labels = (
        sitk.ReadImage(folder / "registration" / f"registered_{name}.nii.gz") for name in ("ct", "labels")
    )
    assert grid_of(registered) == grid_of(labels) == grid_of(today)
    assert (voxels(registered)[0] == -1000).all()
    assert np.median(voxels(registered)[voxels(labels) > 0]) > 400


def test_another_body_is_reported_as_a_failure(today, torso):
    blobs = 5000 * ndimage.gaussian_filter(np.random.default_rng(2).normal(size=(50, 192, 192)), 3)
    other = image_like(np.where(voxels(torso) > -900, blobs, -1000), torso)
    with pytest.raises(InputError, match="failed"):
        register(today, today > -1000, in_hu(other), Method.RIGID)


def test_a_given_transform_is_checked_too(today, torso, truth):
    def given(transform):
        return register(today, today > -1000, in_hu(torso), Registration(transform))

    assert given(truth).correlation > 0.9
    with pytest.raises(InputError, match="failed"):
        given(sitk.TranslationTransform(3, (30, 20, 0)))


@pytest.mark.parametrize("as_field", [False, True])
def test_a_given_transform_may_not_turn_by_over_20_degrees(torso, as_field):
    def given(degrees):
        turn = sitk.Euler3DTransform((240, 240, 100), 0, 0, np.radians(degrees))
        turned = sitk.Resample(torso, torso[:, :, 15:30], turn, defaultPixelValue=-1000)
        transform = sitk.DisplacementFieldTransform(displacements(turn, turned)) if as_field else turn
        return register(turned, turned > -2000, in_hu(torso), Registration(transform))

    assert given(15).rotation_degrees == pytest.approx([0, 0, 15], abs=0.1)
    with pytest.raises(InputError, match="turns the CT by 25°"):
        given(25)


def test_a_turned_patient_is_aligned_with_confidence(torso):
    turn = sitk.Euler3DTransform((240, 240, 100), *np.radians([3, -4, 9]), (5, -20, 7))
    turned = sitk.Resample(torso, torso[:, :, 12:36], turn, defaultPixelValue=-1000)
    found = register(turned, turned > -2000, in_hu(torso), Method.RIGID)
    assert found.rotation_degrees == pytest.approx([3, -4, 9], abs=0.2)
    assert found.notes == []


def test_what_the_scans_leave_free_is_held_still_and_named():
    """Nothing in a plain cylinder tells how far it has slid along."""

    def cylinder(seed, slices):
        water = ndimage.gaussian_filter(1000.0 * (patients.RADIUS_MM < 100), 1) - 1000
        return patients.volume(water + np.random.default_rng(seed).normal(0, 20, (slices, 192, 192)))

    today, ct = cylinder(0, 20), cylinder(1, 40)
    today.SetOrigin((6, 0, 40))
    found = register(today, today > -2000, in_hu(ct), Method.RIGID)
    assert found.shift_mm == pytest.approx([-6, 0, 0], abs=0.3)
    assert found.rotation_degrees == pytest.approx([0, 0, 0], abs=0.2)
    assert "head-foot shift" in found.held_still
    assert "uncertain" in found.notes[-1]


def test_a_folded_transform_is_never_passed(torso):
    fold = sitk.BSplineTransformInitializer(torso, (12, 12, 4))
    fold.SetParameters(np.random.default_rng(0).normal(0, 80, fold.GetNumberOfParameters()).tolist())
    with pytest.raises(InputError, match="folded"):
        register(torso, torso > -500, in_hu(torso), Registration(fold))


def test_a_killed_worker_is_reported(torso, monkeypatch, tmp_path):
    monkeypatch.setattr(process, "_waiting", [])
    (tmp_path / "dies.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setattr(elastix.worker, "__file__", str(tmp_path / "dies.py"))
    with pytest.raises(InputError, match="killed"):
        register(torso, torso > -1000, in_hu(torso), Method.DEFORMABLE)


def test_padding_and_what_lies_beyond_the_ct_are_unknown(torso):
    padded = sitk.Image(torso)
    padded[:20, :, :] = -3024
    known = ~np.isnan(voxels(moved(in_hu(padded), torso, sitk.TranslationTransform(3, (0, 0, 40)))))
    assert known[:39, :, 21:].all()
    assert not known[41:].any()
    assert not known[..., :20].any()


def test_a_large_deformation_fades_out_beyond_the_scan_without_folding(torso):
    """Breathing pulls the organs 30 mm along at the scan's end, and the B-spline goes wild past that."""
    ct = coarsened(in_hu(torso), 4.0, np.nan)
    seen = on_grid_of(ct, np.ones(ct.GetSize()[::-1], np.uint8))[:, :, :15]
    shifts_mm = np.zeros((*ct.GetSize()[::-1], 3))
    shifts_mm[..., 2] = np.interp(np.arange(ct.GetDepth()), (0, 14, 18), (0, 30, 60))[:, None, None]
    rigid, field = sitk.Euler3DTransform(), sitk.DisplacementFieldTransform(on_grid_of(ct, shifts_mm))
    for confine in (confined, with_rigid_supports):
        transform = confine(field, rigid, seen, ct)
        heights_mm = np.array([transform.TransformPoint((240, 240, z))[2] for z in range(40, 190, 2)])
        assert np.diff(heights_mm).min() > 0.4 * 2
        assert heights_mm[0] == pytest.approx(40 + 30 * 40 / 56, abs=1) and heights_mm[-1] == pytest.approx(
            188, abs=0.5
        )


def test_the_same_scans_register_the_same_way_twice(folder):
    again = clearcone.register(*(clearcone.read_scan(folder / f"{name}.nii") for name in ("cbct", "ct"))).ct
    assert np.array_equal(voxels(again), voxels(sitk.ReadImage(folder / "registration" / "registered_ct.nii.gz")))


def test_lost_fat_moves_the_skin_and_not_the_liver():
    """The liver has no landmarks to hold it, so a deformation that overshoots under the ribs would shift its dose."""
    planned, thin = (phantom_image(draw_torso(40, 4.0, lost_mm), 4.0) for lost_mm in (0, 10))
    hu = voxels(thin := thin[40:344, 80:304, :22])
    hu += np.random.default_rng(0).normal(0, 100, hu.shape)
    today = image_like(ndimage.gaussian_filter(hu, (0, 1, 1)), thin)
    found = register(today, today > -2000, in_hu(planned), Method.DEFORMABLE).transform
    liver_mm, front_mm = np.array([[150, 200, 34], [239, 132, 34]]) + planned.GetOrigin()
    assert np.linalg.norm(found.TransformPoint(liver_mm) - liver_mm) < 1
    assert found.TransformPoint(front_mm)[1] - front_mm[1] < -4
