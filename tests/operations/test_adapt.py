"""From an archive to a model, on a scanner that draws a dark ring."""

import json
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from helpers import image_like, run_in_process, torchrun, voxels, write_dicom
from patients import RADIUS_MM, stand_in, torso

import clearcone
from clearcone import InputError
from clearcone.adaptation import runs, trial
from clearcone.quality.commissioning.contrast import WORST_KIND
from clearcone.quality.commissioning.whole_scan import WholeScan
from clearcone.synthesis import registered_ct
from clearcone.training.cache import SliceCache

pytestmark = pytest.mark.usefixtures("remembered_registrations")
NAME = "Quixote"


def add_patient(archive, number, slices=6, *, with_ct=True):
    ct = torso()[:, :, 2 * number : 2 * number + 4 * slices : 4]
    hu = voxels(stand_in(ct))
    cbct = image_like((hu - 150 * (np.abs(RADIUS_MM - 60) < 8) * (hu > -300)).astype(np.int16), ct)
    who = {"PatientID": f"{NAME}{number}", "PatientName": f"{NAME}^{number}"}
    write_dicom(cbct, archive / f"{NAME} {number}" / "today", ManufacturerModelName="TrueBeam", **who)
    if with_ct:
        write_dicom(ct, archive / f"{NAME} {number}" / "planned", ManufacturerModelName="Somatom", **who)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for number in range(3):
        add_patient(folder, number, with_ct=number < 2)
    return folder


@pytest.fixture
def briefly(monkeypatch, few_pairs):
    """Painting inserts takes most of the time, and has tests of its own."""
    monkeypatch.setattr(trial, "cbct_checks", lambda cbct, reference, model, *_: [WholeScan(cbct, reference, model)])
    monkeypatch.setitem(runs._FEW_PATIENTS, "data", {"first_pairs": 1, "reuse": 1000})
    monkeypatch.setitem(runs._FEW_PATIENTS, "schedule", {"warm_up_steps": 2, "validations": 1, "validation_slices": 1})


def names_nobody(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return files and not any(NAME in str(path) or NAME.encode() in path.read_bytes() for path in files)


def test_a_killed_run_goes_on_to_a_better_model_and_names_nobody(archive, tmp_path, briefly, monkeypatch):
    output, work, causes = tmp_path / "ours", tmp_path / "ours.checkpoint", []

    def killed(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        clearcone.adapt(archive, output, steps=12, report=killed, left_out=lambda scan, cause: causes.append(cause))
    assert causes == ["Its patient has no planning CT here."]
    assert names_nobody(work) and work.stat().st_mode & 0o077 == 0
    cache = SliceCache.open(work / "slices")
    assert not {scan.patient for scan in cache.pairs["validation"].scans} & {scan.patient for scan in cache.train.scans}
    with pytest.raises(InputError, match="from another model"):
        clearcone.adapt(archive, output, model="stylenet")

    monkeypatch.setattr(registered_ct, "register", register := Mock(wraps=registered_ct.register))
    result = clearcone.adapt(archive, output, steps=12, left_out=lambda scan, cause: causes.append(cause))
    [checked] = register.call_args_list
    assert isinstance(checked.args[3], clearcone.Registration), "the held-out patient was registered again"
    assert len(causes) == 1, "the patients were prepared again"
    assert result.passed and not work.exists() and names_nobody(output, tmp_path / "ours.report")
    error = result.verdict[0]
    assert error.value < 0.95 * error.at_most
    assert "slices of 1 of the archive" in (output / "docs" / "README.md").read_text()
    assert clearcone.load_model(output).shading_model.bundle.folder == output / "shading"


def test_a_worse_model_is_not_written(archive, tmp_path, briefly, monkeypatch):
    monkeypatch.setitem(runs._PAIRED_SHADING, "objective", {"l1": -1, "squared": 0})
    assert run_in_process("adapt", archive, tmp_path / "ours", "--steps", 3) == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ours.report"]
    assert "was not written" in (tmp_path / "ours.report" / "report.html").read_text()


def test_stylenet_learns_from_patients_who_have_only_one_kind_of_scan(archive, tmp_path, briefly):
    shutil.copytree(archive, own := tmp_path / "archive")
    for part in ("0/today", "1/planned"):
        shutil.rmtree(own / f"{NAME} {part}")
    with pytest.raises(InputError, match="no usable CBCT with its patient's planning CT"):
        clearcone.adapt(own, tmp_path / "paired")
    assert not (tmp_path / "paired.checkpoint").exists()
    result = clearcone.adapt(own, tmp_path / "ours", model="stylenet", steps=1)
    assert result.verdict[0].name.startswith(trial.HISTOGRAM_DISTANCE)
    assert "not compared with its planning CT" in result.held_out[0].notes[0]


def test_a_lone_patient_is_checked_on_slices_that_were_not_learnt_from(tmp_path, briefly):
    add_patient(tmp_path / "archive", 0, slices=10)
    caches = []
    result = clearcone.adapt(
        tmp_path / "archive",
        tmp_path / "ours",
        steps=1,
        report=lambda row: caches.append(SliceCache.open(tmp_path / "ours.checkpoint" / "slices")),
    )
    learnt, checked = caches[0].pairs["train"].slices, len(result.held_out[0].pictures[1].slices["CBCT"])
    assert caches[0].train.slices <= learnt and learnt + checked < 10
    assert "only on other slices of the same scan" in result.summary


def test_a_lone_cbct_with_no_slices_to_spare_is_refused_before_training(tmp_path, briefly):
    add_patient(tmp_path / "archive", 0, slices=2)
    causes = []
    with pytest.raises(InputError, match="no usable CBCT"):
        clearcone.adapt(tmp_path / "archive", tmp_path / "ours", steps=1, left_out=lambda _, why: causes.append(why))
    assert "too short" in causes[0]


def test_two_processes_share_the_work_and_write_one_whole_commissioning(tmp_path):
    for number in range(2):
        add_patient(tmp_path / "archive", number, slices=2)
    call = f"clearcone.adapt({str(tmp_path / 'archive')!r}, {str(tmp_path / 'ours')!r}, steps=1)"
    (tmp_path / "run.py").write_text(f"import clearcone\nprint('leads' * bool({call}))")
    assert torchrun(tmp_path / "run.py").count("leads") == 1
    [patient] = json.loads((tmp_path / "ours.report" / "adaptation.json").read_text())["held_out"]
    assert any(WORST_KIND in measure["name"] for measure in patient["after"])


def test_what_cannot_be_adapted_is_refused_before_any_work(archive, tmp_path):
    with pytest.raises(InputError, match="cannot be adapted"):
        clearcone.adapt(archive, tmp_path / "ours", model="fgdm-paper")
    with pytest.raises(InputError, match="holds no CBCT"):
        clearcone.adapt(archive / f"{NAME} 0" / "planned", tmp_path / "ours")
    assert not any(tmp_path.iterdir())
