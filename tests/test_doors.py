"""Every kind of file through every door: the library, the command and HTTP."""

from functools import partial

import numpy as np
import pytest
import requests
import SimpleITK as sitk
from clinic_files import REFUSED, SAME_AS_CLEAN, saved, two_series
from helpers import assert_equal_results, run_in_process, voxels

import clearcone
from benchmarks.serving import checked, finished, start_job

pytestmark = pytest.mark.filterwarnings("ignore:.*was taken off", "ignore:Invalid value for VR")


class RefusalError(Exception):
    pass


@pytest.fixture(scope="module")
def scan(cbct):
    """Small, with pixels that are not square."""
    return sitk.BinShrink(cbct[:, :, 1:5], (3, 2, 1))


@pytest.fixture(scope="module")
def clean(scan):
    return clearcone.translate(scan, "shading")


@pytest.fixture
def library():
    def translate(path, series=None, **options):
        try:
            return clearcone.translate(clearcone.read_volume(path, series=series), **options)
        except clearcone.InputError as error:
            raise RefusalError(error) from error

    return translate


@pytest.fixture
def command(tmp_path_factory):
    def translate(path, **options):
        output = tmp_path_factory.mktemp("output") / "sct.nrrd"
        words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        if failure := run_in_process("translate", path, output, *words):
            assert not list(output.parent.iterdir())
            raise RefusalError(failure)
        return sitk.ReadImage(output)

    return translate


@pytest.fixture
def http(server, tmp_path_factory):
    def translate(path, series=None, **options):
        files = [file for file in path.rglob("*") if file.is_file()] or [path]
        try:
            job = start_job(server.upload(*files, series=series), **options)
            finished(job)
            content = checked(requests.get(f"{job}/result")).content
        except requests.HTTPError as error:
            assert error.response.status_code == 400
            raise RefusalError(error.response.json()["detail"]) from error
        finally:
            assert not server.temporary_files()
        output = tmp_path_factory.mktemp("output") / "sct.nrrd"
        output.write_bytes(content)
        return sitk.ReadImage(output)

    return translate


@pytest.fixture(params=["library", "command", "http"])
def door(request):
    """With the quickest model, as the doors differ in what comes before it."""
    return partial(request.getfixturevalue(request.param), model="shading")


@pytest.mark.parametrize("kind", SAME_AS_CLEAN)
def test_a_file_as_clinics_have_it_gives_the_clean_files_result(door, kind, scan, clean, tmp_path):
    result = sitk.DICOMOrient(door(SAME_AS_CLEAN[kind](scan, tmp_path)), "LPS")
    assert_equal_results(result, clean)
    assert result.GetSpacing() == pytest.approx(clean.GetSpacing())
    assert result.GetOrigin() == pytest.approx(clean.GetOrigin(), abs=1e-3)


@pytest.mark.parametrize("kind", REFUSED)
def test_an_unusable_file_is_refused_with_its_cause(door, kind, scan, tmp_path):
    write, cause = REFUSED[kind]
    path = write(scan, tmp_path)
    with pytest.raises(RefusalError, match=cause):
        door(path)


@pytest.mark.parametrize("blank_hu", [0, -1000, -2000])
def test_blank_end_slices_become_air_and_change_nothing_else(door, blank_hu, scan, clean, tmp_path):
    result = voxels(door(saved(sitk.ConstantPad(scan, (0, 0, 1), (0, 0, 2), blank_hu), tmp_path)))
    assert_equal_results(result[1:-2], clean)
    assert (result[[0, -2, -1]] == -1000).all()


def test_a_single_dicom_slice_is_translated(door, scan, tmp_path):
    one = scan[:, :, 1:2]
    assert_equal_results(door(SAME_AS_CLEAN["slopes"](one, tmp_path)), clearcone.translate(one, "shading"))


def test_one_of_several_series_can_be_chosen(door, scan, clean, tmp_path):
    assert_equal_results(door(two_series(scan, tmp_path), series="3"), clean)


def test_a_stated_offset_is_taken_off(door, scan, clean, tmp_path):
    assert_equal_results(door(saved(scan + 1000, tmp_path), hu_offset=1000), clean)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"hu_offset": 1024}, "in HU already"), ({"eta": 101}, "from 1 to 100")],
)
def test_options_that_cannot_be_right_are_refused(door, options, cause, scan, tmp_path):
    with pytest.raises(RefusalError, match=cause):
        door(saved(scan, tmp_path), **options)


@pytest.mark.parametrize("pixel_mm", [0.2, 3.0])
def test_the_finest_and_coarsest_pixels_give_the_same_hu(door, pixel_mm, cbct, ct, tmp_path):
    def on_grid(image):
        size = [round(extent * image.GetSpacing()[0] / pixel_mm) for extent in image.GetSize()[:2]]
        spacing = (pixel_mm, pixel_mm, image.GetSpacing()[2])
        return sitk.Resample(
            image, [*size, 1], outputOrigin=image.GetOrigin(), outputSpacing=spacing, defaultPixelValue=-1000
        )

    one, soft = cbct[:, :, 2:3], np.abs(voxels(on_grid(ct[:, :, 2:3]))) < 150
    result, usual = voxels(door(saved(on_grid(one), tmp_path), model="fgdm")), voxels(on_grid(clearcone.translate(one)))
    assert result[soft].mean() == pytest.approx(usual[soft].mean(), abs=10)
