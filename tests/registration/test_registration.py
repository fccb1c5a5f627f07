import numpy as np
import pytest
import SimpleITK as sitk
from helpers import grid_of, image_like, run_command, voxels
from scipy import ndimage

import clearcone
from clearcone import InputError
from clearcone.records.registration import Method, Registration
from clearcone.registration import elastix, process
from clearcone.registration.register import register
from clearcone.registration.resampling import in_hu, moved
from clearcone.simulation.phantom import draw_torso

OFFSET_MM = np.array([300.0, -120.0, 300.0])


@pytest.fixture(scope="module")
def torso():
    hu = draw_torso(50, 4.0)[:, 0, ::2, ::2].numpy() * 1000 - 1000
    hu += (hu > -900) * 400 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=hu.shape), 2)  # landmarks
    image = sitk.GetImageFromArray(hu.astype(np.int16))
    image.SetSpacing((2.5, 2.5, 4.0))
    return image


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


def test_a_known_deformation_is_recovered_and_labels_follow(today, planning, truth, tmp_path):
    for name, image in (("cbct", today), ("ct", planning), ("labels", planning > 400)):
        clearcone.write_volume(image, tmp_path / f"{name}.nii")
    done = run_command("register", "cbct.nii", "ct.nii", "--labels", "labels.nii", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = sitk.ReadTransform(tmp_path / "registration" / "transform.h5")
    indices = np.argwhere(voxels(today) > -500)[::97, ::-1]
    points = [today.TransformIndexToPhysicalPoint(index.tolist()) for index in indices if index[2] > 8]
    errors_mm = [
        np.linalg.norm(found.TransformPoint(point) - OFFSET_MM - truth.TransformPoint(point)) for point in points
    ]
    assert np.mean(errors_mm) < 1.5
    registered, labels = (
        sitk.ReadImage(tmp_path / "registration" / f"registered_{name}.nii.gz") for name in ("ct", "labels")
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
