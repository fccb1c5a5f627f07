"""Uneven slices, sheared files and odd names."""

import os
import tarfile

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from clinic_files import edited
from helpers import run_in_process, voxels, write_dicom

import clearcone
from clearcone import InputError


def ramp_series(folder, heights_mm, **attributes):
    """Each slice's value is ten times its true height, beside some air."""
    hu = np.full((len(heights_mm), 16, 16), -1000.0)
    hu[:, 4:12, 4:12] = 10 * np.array(heights_mm)[:, None, None]
    write_dicom(sitk.GetImageFromArray(hu), folder, **attributes)
    return edited(
        folder, lambda file, index: setattr(file, "ImagePositionPatient", [0, 0, round(heights_mm[index], 1)])
    )


@pytest.mark.parametrize("heights_mm", [[0, 6, 12, 15, 18, 21, 27, 33], [0, 5, 10, 13.7, 16.2, 18.7, 21.2, 25, 30, 35]])
def test_a_ct_of_two_spacings_is_resampled_by_its_true_positions_and_is_no_cbct(tmp_path, heights_mm):
    ct = clearcone.read_scan(ramp_series(tmp_path, heights_mm))
    at_mm = [ct.image.TransformIndexToPhysicalPoint((0, 0, index))[2] for index in range(ct.image.GetDepth())]
    assert voxels(ct.image)[:, 8, 8] == pytest.approx(10 * np.array(at_mm), abs=0.1)
    assert set(heights_mm[3:6]) <= set(np.round(at_mm, 3))
    assert at_mm[0] < 2.5 and at_mm[-1] > heights_mm[-1] - 2.5
    with pytest.raises(InputError, match="unevenly spaced"):
        clearcone.translate(ct)


def test_a_lone_gap_is_a_missing_slice_and_a_known_cbct_is_never_resampled(tmp_path):
    with pytest.raises(InputError, match="between 6 and 12 mm"):
        clearcone.read_scan(ramp_series(tmp_path / "ct", [0, 3, 6, 12, 15, 21, 27, 33]))
    with pytest.raises(InputError, match="unevenly spaced"):
        clearcone.read_scan(ramp_series(tmp_path / "cbct", [0, 3, 6, 12, 18], ManufacturerModelName="Elekta XVI"))


def test_thin_slices_whose_positions_are_rounded_are_even(tmp_path):
    scan = clearcone.read_scan(ramp_series(tmp_path, (0.625 * np.arange(33)).tolist()))
    assert (scan.image.GetDepth(), scan.image.GetSpacing()[2], scan.header.uneven_spacing) == (33, 0.625, "")


def test_the_real_uneven_ct_lies_where_the_even_one_does(real_data, tmp_path):
    with tarfile.open(real_data / "faults" / "uneven_ct.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    uneven = clearcone.read_volume(tmp_path)
    even = sitk.BinShrink(clearcone.read_volume(real_data / "cbct" / "abdomen" / "planning_ct.nii.gz"), (4, 4, 1))
    errors_hu = [
        np.abs(voxels(sitk.Resample(even, uneven, sitk.TranslationTransform(3, (0, 0, mm)))) - voxels(uneven))[
            1:-1
        ].mean()
        for mm in (0, 3)
    ]
    assert errors_hu[0] < errors_hu[1] / 2


def skewed_nifti(path, skew, qform_code):
    affine = np.diag([-1.0, -1, 3, 1])
    affine[:3, 3] = 40, 50, 60
    image = nibabel.Nifti1Image(np.zeros((200, 200, 40), np.int16), None)
    image.set_qform(affine, qform_code)
    affine[1, 2] = 3 * skew
    image.set_sform(affine, 2)
    image.to_filename(path)
    return affine


@pytest.mark.parametrize("qform_code", [0, 1])
def test_a_slight_skew_is_straightened_and_a_shear_is_refused(tmp_path, qform_code):
    affine = skewed_nifti(tmp_path / "slight.nii.gz", 0.0005, qform_code)
    corner_mm = clearcone.read_volume(tmp_path / "slight.nii.gz").TransformIndexToPhysicalPoint((199, 199, 39))
    assert corner_mm == pytest.approx((affine @ (199, 199, 39, 1))[:3] * (-1, -1, 1), abs=0.05)
    skewed_nifti(tmp_path / "sheared.nii", np.tan(np.radians(15)), qform_code)
    with pytest.raises(InputError, match="sheared"):
        clearcone.read_volume(tmp_path / "sheared.nii")


def test_names_in_latin_1_work_for_every_file(cbct, ct, tmp_path):
    folder = tmp_path / os.fsdecode("Müller".encode("latin-1"))
    paths = [folder / os.fsdecode(name.encode("latin-1")) for name in ("é.nii.gz", "ö.nrrd", "Gerät.csv", "résultat")]
    for image, path in zip((cbct, ct), paths, strict=False):
        clearcone.write_volume(image[::2, ::2, 2:3], path)
    paths[2].write_text("-1000,0\n0,1\n1000,1.5\n")
    words = ["--registration", "none", "--model", "shading", "--density-table", paths[2], "--out", paths[3]]
    assert not run_in_process("compare", *paths[:2], *words)
    assert "Ger\N{REPLACEMENT CHARACTER}t.csv" in (paths[3] / "report.html").read_text("utf-8")
    assert (paths[3] / "transform.h5").is_file()
