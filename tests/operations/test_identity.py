"""Two patients' scans, and scans in each other's places, through every door that combines two."""

import json

import pydicom
import pytest
import requests
import SimpleITK as sitk
from helpers import run_in_process, write_dicom

import clearcone
from clearcone import Code, InputError

TASKS = ["register", "compare", "tune", "export"]
CAUSES = {("cbct", "other-ct"): Code.DIFFERENT_PATIENTS, ("ct", "cbct"): Code.WRONG_KIND_OF_SCAN}


@pytest.fixture(scope="module")
def scans(cbct, ct, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    cbct, ct = (sitk.BinShrink(image[:, :, 2:4], (3, 3, 1)) for image in (cbct, ct))
    write_dicom(cbct, folder / "cbct", PatientID="7", ManufacturerModelName="OBI Cone-beam CT")
    for name, patient in (("ct", "7"), ("other-ct", "8")):
        write_dicom(ct, folder / name, PatientID=patient, ManufacturerModelName="Brilliance Big Bore")
    return folder


def command(task, cbct, ct, *words):
    return run_in_process(task, cbct, *["--fill-from"] * (task == "export"), ct, "--registration", "none", *words)


@pytest.mark.parametrize("read", [clearcone.read_scan, clearcone.read_volume])
@pytest.mark.parametrize("names", CAUSES)
@pytest.mark.parametrize("task", TASKS)
def test_the_library_refuses(scans, task, names, read):
    with pytest.raises(InputError) as refusal:
        getattr(clearcone, task)(*(read(scans / name) for name in names))
    assert refusal.value.code is CAUSES[names]


@pytest.mark.parametrize(
    ("names", "cause"), [(("cbct", "other-ct"), "different patients"), (("ct", "cbct"), "swapped")]
)
@pytest.mark.parametrize("task", TASKS)
def test_the_command_refuses(scans, task, names, cause, tmp_path):
    assert cause in command(task, *(scans / name for name in names), "--out", tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("names", CAUSES)
def test_the_server_refuses(scans, server, names):
    cbct, ct = (server.upload(*(scans / name).iterdir()).rpartition("/")[2] for name in names)
    for task in TASKS:
        parameters = {"params": json.dumps({"ct": ct, "registration": "none"})}
        reply = requests.post(f"{server.url}/infer/{task}?session_id={cbct}", parameters)
        assert (reply.status_code, reply.json()["code"]) == (400, CAUSES[names])


def test_a_registration_that_was_vouched_for_is_not_reused_without_that(scans, server):
    cbct, ct = (server.upload(*(scans / name).iterdir()).rpartition("/")[2] for name in ("cbct", "other-ct"))
    url, parameters = f"{server.url}/infer/register?session_id={cbct}&output=json", {"ct": ct, "registration": "none"}
    replies = [requests.post(url, {"params": json.dumps(parameters | {"same_patient": one})}) for one in (True, False)]
    assert (replies[0].json()["patient_match"], replies[1].json()["code"]) == ("stated_by_user", "different_patients")


def test_the_report_and_the_export_say_that_the_user_vouched(scans, tmp_path):
    for task in ("compare", "export"):
        assert not command(task, scans / "cbct", scans / "other-ct", "--same-patient", "--out", tmp_path / task)
    assert "The user stated that it is the same patient" in (tmp_path / "compare" / "report.html").read_text("utf-8")
    file = pydicom.dcmread(tmp_path / "export" / "dicom" / "CT0001.dcm")
    assert (file.PatientID, "The user stated" in file.DerivationDescription) == ("7", True)


def test_commissioning_leaves_out_another_patients_reference(scans, tmp_path):
    for name, source in (("cbct", "cbct"), ("ct", "other-ct")):
        (tmp_path / name).mkdir()
        for file in (scans / source).iterdir():
            (tmp_path / name / file.name).hardlink_to(file)
    with pytest.raises(InputError, match="different patients"):
        clearcone.commission(tmp_path, sweep=False)


def test_a_transform_serves_its_own_scans_alone(cbct, ct, tmp_path):
    for name, image in (("cbct", cbct), ("next-day", cbct), ("ct", ct)):
        write_dicom(sitk.BinShrink(image, (3, 3, 1)), tmp_path / name, PatientID="7")
    assert not command("register", tmp_path / "cbct", tmp_path / "ct", "--out", tmp_path / "first")
    transform, ct = tmp_path / "first" / "transform.h5", clearcone.read_scan(tmp_path / "ct")
    assert clearcone.register(clearcone.read_scan(tmp_path / "cbct"), ct, registration=transform).registration.overlap
    with pytest.raises(InputError, match="made for another CBCT"):
        clearcone.export(clearcone.read_scan(tmp_path / "next-day"), ct, registration=transform)


def test_a_fill_from_a_ct_that_names_nobody_says_so(scans):
    cbct, ct = (clearcone.read_scan(scans / name) for name in ("cbct", "ct"))
    export = clearcone.export(cbct, ct.image, registration="none")
    assert any("not checked" in note for note in export.notes)
    assert "not checked" in export.sct.derivation.description


def test_a_path_in_place_of_a_scan_is_told_how_to_read_one(scans):
    with pytest.raises(InputError, match="read_scan"):
        clearcone.compare(scans / "cbct", scans / "ct")
