import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import printed_by, run_command, voxels, write_dicom

import clearcone


def test_the_command_gives_what_the_library_gives_from_a_dicom_folder(cbct, tmp_path):
    write_dicom(cbct, tmp_path / "dicom")
    done = run_command("translate", tmp_path / "dicom", tmp_path / "sct.nrrd", "--eta", 20, "--steps", 2, "--seed", 5)
    assert done.returncode == 0, done.stderr
    expected = clearcone.translate(cbct, eta=20, steps=2, seed=5)
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "sct.nrrd")), voxels(expected))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("missing.nii out.nii", "does not exist"),
        ("text.nii out.nii", "damaged"),
        ("text.mha out.nii", "damaged"),
        ("text.txt out.nii", "no DICOM"),
        ("cbct.nii.gz cbct.nii.gz", "overwrite the input"),
        ("cbct.nii.gz out.png", "ends in"),
        ("cbct.nii.gz out.nii --eta 101", "from 1 to 100"),
        ("cbct.nii.gz out.nii --model nothing", "No model"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cbct_file, tmp_path, words, cause):
    (tmp_path / "cbct.nii.gz").write_bytes(cbct_file.read_bytes())
    for suffix in ("nii", "mha", "txt"):
        (tmp_path / f"text.{suffix}").write_text("not an image " * 50)
    before = sorted(tmp_path.iterdir())
    done = run_command("translate", *words.split(), cwd=tmp_path)
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    assert cause in line
    assert sorted(tmp_path.iterdir()) == before


def test_the_cbct_and_the_planning_ct_can_be_chosen_from_one_export(cbct, ct, tmp_path):
    write_dicom(cbct, tmp_path / "export", SeriesNumber=4)
    write_dicom(ct, tmp_path / "export", SeriesNumber=9)
    words = "register export export --series 4 --ct-series 9 --registration none"
    printed_by(*words.split(), cwd=tmp_path)
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "registration/registered_ct.nii.gz")), voxels(ct))


def test_the_demo_lowers_the_error_and_writes_its_picture(tmp_path):
    before_hu, after_hu = map(float, re.findall(r"([\d.]+) HU", printed_by("demo", cwd=tmp_path)))
    assert after_hu < before_hu / 2
    assert (tmp_path / "clearcone-demo" / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("clearcone.cli.main", {"torch", "numpy", "SimpleITK"}),
        ("clearcone.training.run", {"SimpleITK", "itk", "monailabel", "pydicom", "scipy"}),
        ("clearcone.operations.translate", {"monai", "monailabel", "matplotlib", "pydicom", "scipy"}),
    ],
)
def test_modules_import_no_more_than_they_need(module, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not unwanted & set(loaded.split())
