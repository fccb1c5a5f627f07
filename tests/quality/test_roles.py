import tarfile

import numpy as np
import pytest
from helpers import image_like, voxels, write_dicom

import clearcone
from clearcone.quality.commissioning.cases import find_cases
from clearcone.quality.commissioning.roles import Role
from clearcone.synthesis.stack import Stack


def roles_in(folder):
    return {str(case.scan.path): case.role for case in find_cases(folder)}


def test_a_cbct_takes_the_ct_and_mask_beside_it_and_training_data_is_passed_over(ct, tmp_path):
    for name in ("p1/cbct", "p1/registered_ct", "p1/mask", "p1/planning_ct", "monday", "ct/a", "ct/train/b"):
        clearcone.write_volume(ct[::4, ::4, :1], tmp_path / f"{name}.nii")
    assert roles_in(tmp_path) == {"p1/cbct.nii": Role.CBCT, "monday.nii": Role.CBCT, "ct/a.nii": Role.CT}
    [pair] = [case for case in find_cases(tmp_path) if case.reference]
    assert (pair.reference.stem, pair.mask.stem) == ("registered_ct", "mask")


def test_a_planning_ct_in_an_export_is_known_even_if_its_header_tells_nothing(cbct, ct, tmp_path):
    write_dicom(cbct[:, :, :2], tmp_path / "1")
    write_dicom(ct[:, :, :2], tmp_path / "2")
    assert roles_in(tmp_path) == {"1": Role.CBCT, "2": Role.CT}


def test_a_phantom_is_known_by_its_voxels_and_not_by_its_folder(cbct, tmp_path):
    in_20_cm = Stack.of(cbct).distance_mm(191.5, 191.5) < 100
    water = np.random.default_rng(0).normal(0, 20, voxels(cbct).shape)
    for name, hu in (("monday", water), ("phantom study/catphan", voxels(cbct))):
        clearcone.write_volume(image_like(np.where(in_20_cm, hu, -1000), cbct), tmp_path / f"{name}.nii")
    assert roles_in(tmp_path) == {"monday.nii": Role.PHANTOM, "phantom study/catphan.nii": Role.CBCT}


@pytest.mark.parametrize(
    ("archive", "roles"),
    [
        ("dicom/varian_obi_catphan504", [Role.PHANTOM]),
        ("rt/breast", [Role.CT]),
        ("rt/pancreas", [Role.CBCT, Role.CT]),
    ],
)
def test_real_exports_get_their_roles_under_any_names(real_data, tmp_path, archive, roles):
    with tarfile.open(real_data / f"{archive}.tar.xz") as files:
        files.extractall(tmp_path / "unpacked", filter="data")
    (tmp_path / "scans").mkdir()
    for number, path in enumerate(path for path in sorted((tmp_path / "unpacked").rglob("*")) if path.is_file()):
        path.rename(tmp_path / "scans" / f"{number:04}")
    assert [case.role for case in find_cases(tmp_path / "scans")] == roles
