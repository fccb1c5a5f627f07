import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from helpers import grid_of, image_like, voxels, write_dicom

from clearcone import InputError, read_volume, translate, write_volume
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


def test_a_huge_size_is_refused_from_the_header(tmp_path):
    path = tmp_path / "huge.nrrd"
    path.write_text("NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n")
    with pytest.raises(InputError, match="limit"):
        read_volume(path)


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


def test_a_missing_dicom_slice_is_located(scan, tmp_path):
    write_dicom(scan, tmp_path)[2].unlink()
    with pytest.raises(InputError, match=r"between -297\.5 and -292\.5 mm"):
        read_volume(tmp_path)


def test_a_doubled_dicom_slice_is_located(scan, tmp_path):
    (tmp_path / "copy").write_bytes(write_dicom(scan, tmp_path)[2].read_bytes())
    with pytest.raises(InputError, match="-295 mm: one is doubled"):
        read_volume(tmp_path)


def test_a_dicom_file_cut_short_is_refused(scan, tmp_path):
    path = write_dicom(scan, tmp_path)[2]
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut short"):
        read_volume(tmp_path)


def test_several_series_are_listed_and_one_can_be_chosen(scan, tmp_path):
    write_dicom(scan, tmp_path, SeriesNumber=3)
    write_dicom(scan[:, :, :2], tmp_path, SeriesNumber=7)
    with pytest.raises(InputError, match=r"--series.*7 \(2 files"):
        read_volume(tmp_path)
    assert_same(read_volume(tmp_path, series="3"), scan)


def test_dicom_mr_is_refused_by_a_ct_model(scan, tmp_path):
    write_dicom(scan, tmp_path, Modality="MR")
    with pytest.raises(InputError, match="scan is MR"):
        translate(read_volume(tmp_path))
