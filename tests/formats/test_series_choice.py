import shutil

import pytest
from helpers import run_in_process, write_dicom

import clearcone


def test_the_list_of_series_says_what_each_is_and_which_scan_is_still_to_choose(cbct, ct, tmp_path):
    daily = {"SeriesDescription": "Pelvis", "ManufacturerModelName": "Elekta XVI", "SeriesDate": "20260304"}
    write_dicom(cbct[:, :, :2], tmp_path, SeriesNumber=4, SeriesTime="0830", **daily)
    write_dicom(ct[:, :, :2], tmp_path, SeriesNumber=9, ScanOptions="HELIX")
    words = ["compare", tmp_path, tmp_path, "--out", tmp_path / "out"]
    first, second = run_in_process(*words), run_in_process(*words, "--series", 4)
    assert "4 (CBCT, 'Pelvis', 2026-03-04 08:30, 2 files" in first
    assert "9 (CT, 2 files" in first
    assert "Choose the CBCT with --series" in first
    assert "Choose the planning CT with --ct-series" in second


def test_breathing_phases_are_named_and_a_copied_folder_is_not_taken_for_them(cbct, tmp_path):
    for phase in range(3):
        write_dicom(cbct[:, :, :2], tmp_path / "4d" / str(phase), SeriesInstanceUID="1.2.3")
    with pytest.raises(clearcone.InputError, match="3 slices at each position, as the breathing phases"):
        clearcone.read_scan(tmp_path / "4d")
    write_dicom(cbct[:, :, :2], tmp_path / "twice" / "one")
    shutil.copytree(tmp_path / "twice" / "one", tmp_path / "twice" / "copy")
    with pytest.raises(clearcone.InputError, match="doubled"):
        clearcone.read_scan(tmp_path / "twice")
    with pytest.raises(clearcone.InputError, match="6 files, 3 breathing phases"):
        clearcone.read_scan(tmp_path)
