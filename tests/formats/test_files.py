import subprocess
import sys
import tarfile

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from helpers import grid_of, image_like, voxels, write_dicom

from clearcone import InputError, read_volume, write_volume
from clearcone.files import atomic

SUFFIXES = [".nii.gz", ".nii", ".nrrd", ".mha"]


@pytest.fixture
def scan():
    image = sitk.GetImageFromArray(2 * np.random.default_rng(0).integers(-500, 700, (5, 40, 30), dtype=np.int16))
    image.SetSpacing((0.5, 0.75, 2.5))
    image.SetOrigin((-10, 20, -300))
    return image


def assert_same(one, other):
    assert grid_of(one) == grid_of(other)
    assert np.array_equal(voxels(one), voxels(other))


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".NII.GZ", ".NRRD", ".MHA"])
def test_a_volume_reads_back_as_written(scan, tmp_path, suffix):
    path = tmp_path / "séance 1" / f"Scan é{suffix}"
    write_volume(scan, path)
    assert_same(read_volume(path), scan)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_cut_short_is_refused(scan, tmp_path, suffix):
    path = tmp_path / f"scan{suffix}"
    write_volume(scan, path)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cut short"):
        read_volume(path)


def test_a_big_endian_nifti_is_read(scan, tmp_path):
    write_volume(scan, tmp_path / "little.nii")
    little = nibabel.load(tmp_path / "little.nii")
    nibabel.Nifti1Image(little.dataobj, None, little.header.as_byteswapped(">")).to_filename(tmp_path / "big.nii")
    assert nibabel.load(tmp_path / "big.nii").header.endianness == ">"
    assert_same(read_volume(tmp_path / "big.nii"), scan)


@pytest.mark.parametrize("name", ["sct.nii.gz", "dicom"])
def test_a_process_killed_while_writing_spoils_nothing_and_the_next_write_clears_up(scan, tmp_path, name):
    write_volume(scan, tmp_path / "sct.nii.gz")
    script = f"""
import os, pathlib, clearcone
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)
clearcone.write_volume(clearcone.read_volume("sct.nii.gz") - 1, "{name}")
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["sct.nii.gz"]
    assert_same(read_volume(tmp_path / "sct.nii.gz"), scan)
    write_volume(scan, tmp_path / "next.nii.gz")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["next.nii.gz", "sct.nii.gz"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "sct.nii"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_dicom_is_found_among_stray_files_and_each_slice_gets_its_own_slope(scan, tmp_path):
    write_dicom(scan, tmp_path / "patient" / "series", slopes=[1, 2, 0.5, 1, 2])
    write_dicom(scan[:, :, :1], tmp_path / "patient", Modality="RTDOSE")
    write_dicom(scan[:, :, :1], tmp_path / "scout", ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    [raw] = write_dicom(scan[:, :, :1], tmp_path / "raw", SOPClassUID=pydicom.uid.RawDataStorage)
    with pydicom.dcmread(raw) as data:
        del data.Rows, data.Columns, data.PixelData
        data.save_as(raw)
    (tmp_path / "notes.txt").write_text("not an image")
    (tmp_path / "Thumbs.db").write_bytes(np.random.default_rng(0).bytes(3000))
    assert_same(read_volume(tmp_path), scan)


def test_dicom_padding_becomes_air(scan, tmp_path):
    hu = voxels(scan)
    hu[:, :4] = hu[0] = 4000
    write_dicom(image_like(hu, scan), tmp_path, PixelPaddingValue=5024)
    read = voxels(read_volume(tmp_path))
    assert (read[hu == 4000] == hu.min()).all()
    assert np.array_equal(read[hu < 4000], hu[hu < 4000])


def test_a_multi_frame_file_that_places_its_first_frame_alone_is_stacked_from_there(scan, tmp_path):
    stored = (voxels(scan) + 1024).astype("<i2").tobytes()
    write_dicom(scan[:, :, :1], tmp_path, NumberOfFrames=5, SpacingBetweenSlices=2.5, PixelData=stored)
    assert_same(read_volume(tmp_path), scan)


def test_a_vendors_slices_that_are_not_adjacent_are_refused_but_each_reads_as_itk_reads_it(real_data, tmp_path):
    with tarfile.open(real_data / "dicom" / "elekta_xvi_three_slices.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with pytest.raises(InputError, match="missing or unevenly spaced"):
        read_volume(tmp_path)
    path = next(path for path in tmp_path.rglob("*") if path.is_file())
    assert np.array_equal(voxels(read_volume(path)), voxels(sitk.ReadImage(path)))
