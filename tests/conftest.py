import shutil
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk
from helpers import grid_of

import clearcone
from benchmarks.serving import running
from clearcone.files import shipped_folder
from clearcone.operations.demo import simulated_scans
from clearcone.synthesis import registered_ct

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


@pytest.fixture(scope="module")
def remembered_registrations():
    """For tests that use the same scans again and again. That they register alike each time has a test of its own."""
    register, known = registered_ct.register, {}

    def remembered(*arguments):
        key = tuple(
            (sitk.Hash(one), grid_of(one)) if isinstance(one, sitk.Image) else one
            for one in arguments
            if not callable(one)
        )
        if key not in known:
            known[key] = register(*arguments)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registered_ct, "register", remembered)
        yield


@pytest.fixture
def few_pairs(monkeypatch):
    """For tests of what surrounds the training. A run simulates and validates on two slices at a time, not eight."""
    for module in ("pairs", "recipes.recipe"):
        monkeypatch.setattr(f"clearcone.training.{module}.SIMULATION_BATCH", 2)
