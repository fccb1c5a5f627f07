import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from helpers import image_like, voxels

import clearcone
from clearcone.training.cache import TRAIN, SliceCache
from clearcone.training.sources import find_sources


@pytest.mark.parametrize(
    ("pattern", "patients"),
    [
        ("pat{patient}/ct_phase{number}.nii.gz", 2),
        ("pat{patient}/phase_{number}/scan.nii.gz", 2),
        ("pat{patient}_4dct_{number}0%.nii.gz", 2),
        ("pat{patient}/{number}.nii.gz", 2),
        ("scans/pat{patient}{number}.nii.gz", 20),
        ("train/ct_{patient}{number}.nii.gz", 20),
    ],
)
def test_the_phases_of_a_scan_are_one_patient(tmp_path, pattern, patients):
    for patient, number in np.ndindex(2, 10):
        path = tmp_path / pattern.format(patient=patient, number=number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert len({source.patient for source in find_sources(tmp_path, "ct")}) == patients


def test_one_patients_phases_are_never_on_both_sides_of_the_split(ct, tmp_path):
    for number in range(10):
        clearcone.write_volume(ct[:, :, :1], tmp_path / "scans" / "pat1" / f"ct_phase{number}.nii.gz")
    cache = clearcone.prepare(tmp_path / "scans", tmp_path / "cache").cache
    assert (cache.train.patients, cache.train.slices, cache.validation.slices) == (1, 10, 0)


def test_a_cached_pixel_can_be_found_again_in_its_scan(ct, tmp_path):
    hu = voxels(ct)
    hu[1, 150:156, 200:206] = 2000
    scan = sitk.DICOMOrient(sitk.BinShrink(image_like(hu, ct)[20:, :, :2], (2, 2, 1)), "RAI")
    clearcone.write_volume(image_like(voxels(scan).clip(max=1100), scan), tmp_path / "scans" / "ct.nii")
    [cached] = clearcone.prepare(tmp_path / "scans", tmp_path / "cache").cache.train.scans
    slices, geometry = np.load(tmp_path / "cache" / cached.file), cached.geometry
    number, row, column = np.argwhere(slices > 2000).mean(0)
    found_mm = np.dot((1, row, column), [geometry.first_pixels_mm[int(number)], geometry.down_mm, geometry.across_mm])
    assert found_mm == pytest.approx(ct.TransformContinuousIndexToPhysicalPoint((202.5, 152.5, 1)), abs=0.7)


def test_a_cbct_beside_its_registered_ct_is_cached_as_a_pair(cbct, ct, tmp_path):
    for name, image in (("cbct", cbct), ("ct", ct), ("mask", ct > -500)):
        clearcone.write_volume(image[:, :, :2], tmp_path / "scans" / "2PA001" / f"{name}.mha")
    cache = clearcone.prepare(tmp_path / "scans", tmp_path / "cache", centres=True).cache
    cached_cbct, cached_ct, mask = cache.pairs[TRAIN].draw_pairs(4, torch.device("cpu")).unbind(1)
    true_error = np.abs(voxels(cbct) - voxels(ct))[:2][voxels(ct)[:2] > -500].mean() / 1000
    assert (cached_cbct - cached_ct)[mask > 0].abs().mean() == pytest.approx(true_error, rel=0.03)
    assert ((mask > 0) != (cached_ct > 0.5)).float().mean() < 1e-3


def test_a_cache_of_format_1_opens_whole_and_a_later_one_is_refused(tmp_path):
    np.save(tmp_path / "0.npy", np.full((3, 384, 384), 1040, np.int16))
    scans = [{"file": "0.npy", "slices": 3, "patient": 0, "split": "train", "centre": "north", "is_cbct": False}]
    (tmp_path / "index.json").write_text(json.dumps({"format": 1, "modality": "ct", "scans": scans}))
    cache = SliceCache.open(tmp_path)
    assert torch.equal(cache.ct_centres["north"].draw(2, torch.device("cpu")), torch.full((2, 1, 384, 384), 1.04))
    assert (cache.train.slices, cache.train.scans[0].geometry, cache.pairs[TRAIN].slices) == (3, None, 0)
    (tmp_path / "index.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(clearcone.InputError, match="newer"):
        SliceCache.open(tmp_path)
