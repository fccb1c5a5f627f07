from pathlib import Path

import pytest
import SimpleITK as sitk

import clearcone
from clearcone.assessment.demo import simulated_scans

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def phantom_pair():
    return simulated_scans(slices=6, slice_mm=3.0)


@pytest.fixture(scope="session")
def cbct(phantom_pair):
    return phantom_pair[0]


@pytest.fixture(scope="session")
def ct(phantom_pair):
    return phantom_pair[1]


@pytest.fixture(scope="session")
def sct(cbct):
    return clearcone.translate(cbct)


@pytest.fixture(scope="session")
def cbct_file(cbct, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "cbct.nii.gz"
    sitk.WriteImage(cbct, path)
    return path


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real scans in ../shared/data are not here")
    return SHARED_DATA
