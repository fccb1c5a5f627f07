import io
import json
import zipfile

import numpy as np
import pytest
import requests
from courses import cbct, planned, shift
from helpers import assert_equal_results, voxels

import clearcone
from benchmarks.serving import finished, start_job


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    export = planned(tmp_path_factory.mktemp("course"))
    export.add_fraction(cbct(stripped_mm=10), shift(0, 0, 0))
    return export.folder


def upload(url, paths, **parameters):
    return requests.put(
        url, files=[("files", (path.name, path.read_bytes())) for path in paths], params=parameters
    ).json()


def run_job(server, session, **request):
    job = start_job(f"{server.url}/session/{session}", model="shading", **request)
    return job, finished(job)


def test_a_course_is_sent_in_parts_and_reviewed_as_a_job(server, export):
    daily = set(export.glob("CBCT 1/*"))
    session = upload(f"{server.url}/session/course", set(export.rglob("*.dcm")) - daily)["session_id"]
    assert "no CBCT" in run_job(server, session, task="review")[1]["error"]
    upload(f"{server.url}/session/course", daily, session_id=session)
    job, status = run_job(server, session, task="review")
    assert [one["verdict"] for one in status["result"]["fractions"]] == ["beyond"] and status["progress"] == 1
    archive = zipfile.ZipFile(io.BytesIO(requests.get(f"{job}/result").content))
    assert json.loads(archive.read("review.json"))["fractions"] == status["result"]["fractions"]
    assert "needs a scan" in requests.post(f"{server.url}/session/{session}/preview", json={"slices": [0]}).text
    assert server.temporary_files()
    requests.delete(f"{server.url}/session/{session}")
    assert not server.temporary_files()


def test_an_rtstruct_serves_as_labels(server, export):
    scan, ct, labels = (
        upload(f"{server.url}/session/", export.glob(pattern), shading=False)["session_id"]
        for pattern in ("CBCT 1/CT*", "Planning CT/*", "structures.dcm")
    )
    status = run_job(server, scan, task="compare", ct=ct, labels=labels, registration="none")[1]
    assert list(status["result"]["sct"]["structures"]) == ["Body", "PTV"]


def test_a_whole_volume_and_a_preview_are_anchored_as_the_library_does_it(server, export, tmp_path):
    scan, ct = (
        upload(f"{server.url}/session/", export.glob(pattern), shading=False)["session_id"]
        for pattern in ("CBCT 1/CT*", "Planning CT/*")
    )
    job, status = run_job(server, scan, anchor=ct, registration="none")
    assert status["state"] == "done", status
    (tmp_path / "sct.nrrd").write_bytes(requests.get(f"{job}/result").content)
    own, planning = (clearcone.read_scan(export / name) for name in ("CBCT 1", "Planning CT"))
    expected = clearcone.translate(own, "shading", anchor=planning, registration="none")
    assert_equal_results(clearcone.read_volume(tmp_path / "sct.nrrd"), expected.image)
    other = clearcone.translate(own, "fgdm", 25, anchor=planning, registration="none")
    asked = {"model": "fgdm", "eta": 25, "slices": [3, 1], "anchor": ct, "registration": "none"}
    anchored, plain = (
        np.frombuffer(requests.post(f"{server.url}/session/{scan}/preview", json=one).content, "<i2")
        for one in (asked, {"model": "fgdm", "eta": 25, "slices": [3, 1]})
    )
    assert_equal_results(anchored, voxels(other.image)[[3, 1]].ravel())
    assert np.abs(anchored - plain).max() > 10
    refused = requests.post(f"{server.url}/session/{scan}/jobs", json={"task": "compare", "ct": ct, "anchor": ct})
    assert "Only a translation or an export" in refused.text
