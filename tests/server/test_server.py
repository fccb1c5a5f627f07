"""The real server on loopback."""

import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pydicom
import pytest
import requests
import SimpleITK as sitk
from helpers import assert_equal_results, grid_of, printed_by, voxels, write_dicom
from monailabel.client import MONAILabelClient

import clearcone
from benchmarks.serving import finished, preview, start_job, wait_for


@pytest.fixture
def url(server):
    return server.url


@pytest.fixture
def client(url, tmp_path):
    return MONAILabelClient(url, tmpdir=str(tmp_path))


@pytest.fixture
def upload(client, url, tmp_path):
    def upload(image):
        clearcone.write_volume(image, tmp_path / "upload.nrrd")
        return f"{url}/session/{client.create_session(str(tmp_path / 'upload.nrrd'))['session_id']}"

    return upload


def test_info_states_parameters_ranges_and_defaults(client):
    task = client.info()["models"]["fgdm"]
    assert task["type"] == "translation"
    assert [task["parameters"]["eta"][key] for key in ("minimum", "default", "maximum")] == [1, 10, 100]
    assert task["config"]["steps"] == 4


def test_a_file_gives_what_the_command_line_gives(client, cbct_file, tmp_path):
    printed_by("translate", cbct_file, tmp_path / "cli.nii.gz", "--eta", 15, "--steps", 3)
    path, about = client.infer("fgdm", "", {"eta": 15, "steps": 3, "result_extension": ".nii.gz"}, file=str(cbct_file))
    served, expected = sitk.ReadImage(path), sitk.ReadImage(tmp_path / "cli.nii.gz")
    assert_equal_results(voxels(served), voxels(expected))
    assert (grid_of(served), about["eta"]) == (grid_of(expected), 15)


def test_a_single_slice_a_stored_study_and_an_earlier_upload_work(client, cbct, cbct_file, sct, tmp_path):
    sitk.WriteImage(cbct[:, :, 2], tmp_path / "slice.nrrd")
    one, _ = client.infer("fgdm", "", {}, file=str(tmp_path / "slice.nrrd"))
    stored, _ = client.infer("fgdm", "today_cbct", client.info()["models"]["fgdm"]["config"])
    earlier, _ = client.infer("fgdm", "", {}, session_id=client.create_session(str(cbct_file))["session_id"])
    for path, expected in ((one, clearcone.translate(cbct[:, :, 2])), (stored, sct), (earlier, sct)):
        assert_equal_results(voxels(sitk.ReadImage(path)), voxels(expected))


def test_a_dicom_series_can_be_uploaded(url, cbct, sct, tmp_path):
    files = [("files", path.read_bytes()) for path in write_dicom(cbct, tmp_path)]
    session_id = requests.put(f"{url}/session/", files=files).json()["session_id"]
    assert_equal_results(preview(f"{url}/session/{session_id}", slices=[3]), voxels(sct)[[3]])


@pytest.mark.parametrize(("orientation", "array_axis"), [("LPS", 0), ("RAI", 0), ("LIP", 1), ("IAR", 2)])
def test_previews_equal_those_slices_of_the_whole_result(upload, cbct, sct, orientation, array_axis):
    session = upload(sitk.DICOMOrient(cbct, orientation))
    assert requests.get(session).json()["slice_axis"] == 2 - array_axis
    expected = voxels(sitk.DICOMOrient(sct, orientation)).take([4, 0], array_axis)
    assert_equal_results(preview(session, slices=[4, 0]), expected)


def test_a_preview_can_show_each_stage(upload, cbct):
    session = upload(cbct)
    outputs = ["sct", "first_estimate", "high_pass", "low_band"]
    shown = {output: preview(session, slices=[2], output=output)[0] for output in outputs}
    assert [image[0, 0] for image in shown.values()] == [-1000, -1000, 0, -1000]
    assert np.abs(np.diff(shown["low_band"])).max() < np.abs(np.diff(shown["sct"])).max() / 2


def test_a_job_gives_the_volume(upload, cbct, sct, tmp_path):
    session = upload(cbct)
    job = start_job(session)
    assert finished(job)["progress"] == pytest.approx(1)
    (tmp_path / "sct.nrrd").write_bytes(requests.get(f"{job}/result").content)
    assert_equal_results(voxels(sitk.ReadImage(tmp_path / "sct.nrrd")), voxels(sct))


def test_previews_pass_a_running_job_which_can_then_be_cancelled(upload, cbct):
    session = upload(sitk.Tile([cbct] * 12, (1, 1, 0)))
    job = start_job(session, model="fgdm-paper", steps=8)
    wait_for(lambda: requests.get(job).json()["state"] == "running")
    preview(session, slices=[1])
    status = requests.get(job).json()
    assert status["state"] == "running"
    assert 0 < status["progress"] < 1
    assert requests.delete(job).json()["state"] == "cancelled"
    assert requests.get(f"{job}/result").status_code == 409


def test_the_server_answers_during_monai_labels_own_inference_call(client, upload, url, cbct):
    session = upload(sitk.Tile([cbct] * 6, (1, 1, 0)))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(client.infer, "fgdm-paper", "", {"steps": 8}, session_id=session.rpartition("/")[2])
        for _ in range(5):
            preview(session, slices=[0])
            assert requests.get(f"{url}/info/").ok
        assert not slow.done()
        assert Path(slow.result()[0]).exists()


@pytest.mark.parametrize(
    ("request_body", "status", "cause"),
    [
        ({"slices": [6]}, 400, "from 0 to 5"),
        ({"slices": [0], "eta": 500}, 400, "from 1 to 100"),
        ({"slices": [0], "etta": 5}, 400, "etta"),
        ({"slices": [0], "output": "dose"}, 400, "low_band"),
        ({"slices": [0], "model": "stylenet", "style": "nowhere"}, 400, "all-centres"),
        ({"slices": [0], "model": "../fgdm"}, 404, "no model"),
        ({"slices": [0], "model": "shading", "output": "high_pass"}, 400, "no high_pass"),
    ],
)
def test_bad_requests_get_their_cause(upload, cbct, request_body, status, cause):
    reply = requests.post(f"{upload(cbct[:, :, :6])}/preview", json=request_body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (status, True)


def test_a_closed_session_is_gone(upload, cbct):
    session = upload(cbct)
    assert requests.delete(session).ok
    assert requests.post(f"{session}/preview", json={"slices": [0]}).status_code == 404


def test_requests_cannot_name_files_on_the_server(url, server, cbct_file):
    assert requests.post(f"{url}/infer/fgdm", params={"image": str(cbct_file)}).status_code == 404
    headers = {
        "a.nrrd": "NRRD0004\ntype: char\ndimension: 2\nsizes: 9 9\nencoding: raw\ndata file: {}\n\n",
        "a.mha": "ObjectType = Image\nNDims = 2\nDimSize = 9 9\nElementType = MET_SHORT\nElementDataFile = {}\n",
    }
    for name, header in headers.items():
        reply = requests.post(f"{url}/infer/fgdm", files={"file": (name, header.format(cbct_file))})
        assert "another file" in reply.json()["detail"]
    assert not server.temporary_files()


def test_the_guard_stands_under_plain_start_server(url):
    assert requests.get(f"{url}/info/", headers={"Origin": "https://other.example"}).status_code == 403


def test_a_model_trained_on_the_studies_serves_without_a_restart(client, url, sct):
    for name in ("fgdm", "../elsewhere"):
        assert requests.post(f"{url}/train/fgdm", json={"name": name}).status_code == 400
    as_the_stock_plug_in_sends_it = {"name": "fgdm", "config": ""}
    assert "already" in requests.post(f"{url}/train/fgdm", json=as_the_stock_plug_in_sends_it).text
    config = {"data": {"first_pairs": 1}, "schedule": {"batch": 2, "validations": 1, "validation_slices": 1}}
    client.train_start("fgdm", {"name": "ours", "steps": 2, "config": config})
    wait_for(lambda: client.train_status()["status"] in ("DONE", "ERROR"))
    assert "ours" in client.info()["models"], client.train_status()
    result = voxels(sitk.ReadImage(client.infer("ours", "today_cbct", {})[0]))
    assert 0 < np.abs(result - voxels(sct)).mean() < 5


def test_adapting_is_a_training_task_that_refuses_a_bad_request_at_once(client, url, server):
    config = client.info()["trainers"]["adapt"]["config"]
    assert config == {"name": "adapted-1", "init": "fgdm", "minutes": 20, "steps": 0}
    refusal = requests.post(f"{url}/train/adapt", json=config | {"init": "fgdm-paper"})
    assert refusal.status_code == 400 and "cannot be adapted" in refusal.text
    (report := server.home / "app" / "model" / "tried.report").mkdir(parents=True)
    (report / "report.html").touch()
    refusal = requests.post(f"{url}/train/adapt", json={"name": "tried"})
    assert refusal.status_code == 400 and "exists already" in refusal.text


def test_stylenet_lists_its_styles_and_takes_one_by_name_or_from_a_ct(client, upload, cbct, ct):
    task = client.info()["models"]["stylenet"]
    assert task["parameters"]["style"]["choices"] == task["styles"]
    assert "eta" not in task["parameters"]
    session, style = upload(cbct), task["styles"][-1]
    named, like_ct = (
        voxels(clearcone.translate(cbct, "stylenet", **how))[[2]] for how in ({"style": style}, {"style_from": ct})
    )
    assert_equal_results(preview(session, model="stylenet", slices=[2], style=style), named)
    for source in (upload(ct).rpartition("/")[2], "planning"):
        assert_equal_results(preview(session, model="stylenet", slices=[2], style_from=source), like_ct)


def test_the_papers_stylenet_is_listed_with_its_styles_and_previews(client, upload, cbct):
    task = client.info()["models"]["stylenet-paper"]
    assert "steps" not in task["parameters"]
    style = task["styles"][-1]
    expected = voxels(clearcone.translate(cbct, "stylenet-paper", style=style))[[2]]
    assert_equal_results(preview(upload(cbct), model="stylenet-paper", slices=[2], style=style), expected)


def test_stylenet_trains_on_a_folder_of_studies_for_each_centre(client):
    config = {"data": {"first_pairs": 1}, "schedule": {"batch": 1, "validation_slices": 1}}
    client.train_start("stylenet", {"name": "our-styles", "steps": 1, "config": config})
    wait_for(lambda: client.train_status()["status"] in ("DONE", "ERROR"))
    assert client.info()["models"]["our-styles"]["styles"] == ["all-centres", "north", "south"]


def test_the_physicists_tasks_run_as_jobs_and_through_monai_labels_client(client, upload, cbct, ct):
    assert {"register", "compare", "tune", "inspect", "export"} <= set(client.info()["models"])
    session, ct_id = upload(cbct), upload(ct).rpartition("/")[2]
    request = {"task": "compare", "ct": ct_id, "registration": "none", "density_table": "-1000;0\n0;1\n1000;1,5"}
    job = start_job(session, **request)
    figures = finished(job)["result"]
    assert figures["sct"]["mae_hu"] < figures["cbct"]["mae_hu"] / 2
    assert "report.html" in zipfile.ZipFile(io.BytesIO(requests.get(f"{job}/result").content)).namelist()
    path, _ = client.infer("export", "today_cbct", {"identity": {"PatientID": "42"}})
    with zipfile.ZipFile(path) as files:
        assert pydicom.dcmread(io.BytesIO(files.read("dicom/CT0001.dcm"))).PatientID == "42"
    with pytest.raises(Exception, match="needs a planning CT"):
        client.infer("compare", "today_cbct", {})
