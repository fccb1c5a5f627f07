import shutil
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk

import clearcone
from benchmarks.serving import running
from clearcone.files import shipped_folder
from clearcone.operations.demo import simulated_scans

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
def server(tmp_path_factory, cbct, ct):
    """Under plain `monailabel start_server`, with some stored studies."""
    home = tmp_path_factory.mktemp("server")
    clearcone.write_volume(cbct, home / "studies" / "today_cbct.mha")
    clearcone.write_volume(ct, home / "studies" / "planning.nii.gz")
    for centre in ("north", "south"):
        clearcone.write_volume(ct[:, :, :2], home / "studies" / centre / f"{centre}.nii.gz")
    (home / "app").mkdir()
    shutil.copy(shipped_folder("monailabel_app") / "main.py", home / "app")
    start = [sys.executable, "-m", "monailabel.main", "start_server", "--host", "127.0.0.1", "--access_log"]
    with running(home, [*start, "--app", "app", "--studies", "studies"]) as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real scans in ../shared/data are not here")
    return SHARED_DATA
