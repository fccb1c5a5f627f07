import numpy as np
import pytest
import SimpleITK as sitk
from courses import SEEN, cbct, with_ball
from helpers import run_in_process, voxels
from patients import body_of, torso

import clearcone
from clearcone.operations.inputs import paired
from clearcone.progress import silent
from clearcone.synthesis.anchor import Anchor, findings_of
from clearcone.synthesis.stack import Stack

LIVER_MM = (180, 225, 60)


def stack(hu):
    return Stack(hu.astype(np.float32), (2.5, 2.5), 4.0)


def miscalibrated(hu):
    """Uneven soft tissue, and faint bone."""
    shading = 35 * np.sin(np.arange(hu.shape[2]) / 30) - 30
    return hu + shading * (hu > -500) - 0.2 * (hu - 100).clip(min=0)


def fitted(sct_hu, ct_hu):
    return Anchor.fit(stack(sct_hu), stack(ct_hu), body_of(torso()), stack(ct_hu).hu.__getitem__)


def anchored(today, planned):
    hu = miscalibrated(voxels(today))
    return fitted(hu, voxels(planned))(hu)


def test_fat_soft_tissue_and_bone_get_the_cts_hu_and_air_stays():
    hu, true_hu = anchored(torso(), torso()), voxels(torso())
    for low, high in ((-150, -50), (0, 100)):
        tissue = (true_hu > low) & (true_hu < high)
        assert abs((hu - true_hu)[tissue].mean()) < 5 < abs((miscalibrated(true_hu) - true_hu)[tissue].mean())
    sums = [(one - 100).clip(min=0).sum() / (true_hu - 100).clip(min=0).sum() for one in (hu, miscalibrated(true_hu))]
    assert 0.95 < sums[0] < 1.05 and sums[1] < 0.8
    assert (hu[true_hu == -1000] == -1000).all()


@pytest.mark.parametrize(("radius_mm", "ball_hu"), [(10, 0), (20, 15), (25, 180), (20, -1000), (8, 900)])
def test_what_one_scan_alone_shows_is_neither_erased_nor_brought_back(radius_mm, ball_hu):
    changed = with_ball(torso(), LIVER_MM, radius_mm, ball_hu)
    ball = voxels(changed) != voxels(torso())
    plain = anchored(torso(), torso())[ball].mean()
    contrast_hu = (miscalibrated(voxels(changed)) - miscalibrated(voxels(torso())))[ball].mean()
    assert (anchored(changed, torso())[ball].mean() - plain) / contrast_hu > 0.9
    assert abs(anchored(torso(), changed)[ball].mean() - plain) < 0.1 * abs(contrast_hu)


def test_scans_that_share_no_soft_tissue_give_no_anchor():
    hu = voxels(torso())
    assert fitted(hu, np.full_like(hu, -800)) is None


def test_translate_and_export_anchor_alike(tmp_path):
    scan, ct = cbct()[:, :, 8:16], torso()
    clearcone.write_volume(scan, tmp_path / "cbct.mha")
    clearcone.write_volume(ct, tmp_path / "ct.mha")
    options = ["--anchor", tmp_path / "ct.mha", "--registration", "none", "--model", "shading"]
    with pytest.warns(UserWarning, match="no patient ID"):
        assert run_in_process("translate", tmp_path / "cbct.mha", tmp_path / "sct.mha", *options) == 0
    assert run_in_process("export", tmp_path / "cbct.mha", "--out", tmp_path / "out", *options) == 0
    hu, true_hu = voxels(clearcone.read_volume(tmp_path / "sct.mha")), voxels(ct[:, :, SEEN][:, :, 8:16])
    assert (hu == voxels(clearcone.read_volume(tmp_path / "out" / "sct.nii.gz"))).all()
    soft = np.abs(true_hu) < 120
    plain = voxels(clearcone.translate(scan, "shading"))
    assert np.abs(hu - true_hu)[soft].mean() < np.abs(plain - true_hu)[soft].mean() - 2


def test_contrast_agent_all_through_a_large_organ_stays_in_the_ct_and_is_named():
    hu, body = voxels(torso()), body_of(torso())
    organ = body & (np.abs(hu - 40) < 40) & (np.arange(hu.shape[2]) < 85)
    plain, enhanced = (fitted(hu, hu + added_hu * organ) for added_hu in (0, 70))
    assert abs((enhanced(hu) - plain(hu))[organ].mean()) < 0.15 * 70
    assert [finding.kind for anchor in (plain, enhanced) for finding in findings_of(anchor)] == ["contrast agent"]


@pytest.mark.parametrize("orientation", ["LPS", "ASR"])
def test_a_ct_that_lies_between_the_scans_voxels_keeps_its_thin_bone(orientation):
    scan = torso()[:, :, 8:16]
    ct = sitk.Image(scan)
    ct.SetOrigin(np.add(ct.GetOrigin(), (1.1, 1.1, 0)))
    registered = paired(sitk.DICOMOrient(scan, orientation), ct, "none", False, {"model": "shading"}, silent).ct
    part = (slice(1, 7, 1), slice(10, 170, 2), slice(20, 180, 3))
    assert np.abs(registered.unblurred(part) - voxels(scan)[part]).max() < 0.01
    assert (registered.stack.hu[part] - 100).clip(min=0).sum() < 0.95 * (voxels(scan)[part] - 100).clip(min=0).sum()
