"""What the server keeps to itself, and what it survives."""

import asyncio
import gc
import shutil
import signal
import stat
import weakref

import numpy as np
import psutil
import pytest
import requests
import SimpleITK as sitk
from helpers import assert_equal_results, voxels, write_dicom
from monailabel.client import MONAILabelClient

import clearcone
from benchmarks.load import load
from benchmarks.serving import finished, preview, running, start_job, wait_for
from clearcone.errors import InputError
from clearcone.registration.worker import JOB
from clearcone.server import routes, sessions
from clearcone.server.parameters import Parameters
from clearcone.server.session import Session
from clearcone.server.worker import Worker
from clearcone.translators.bundles import Bundle


def start_registration(server, cbct, ct, folder):
    """The session, the job, and the process that registers."""
    for name, image in (("cbct", cbct), ("ct", ct)):
        clearcone.write_volume(sitk.Tile([image] * 2, (1, 1, 0)), folder / f"{name}.nrrd")
    session = server.upload(folder / "cbct.nrrd")
    job = start_job(session, task="register", ct=server.upload(folder / "ct.nrrd").rpartition("/")[2])
    wait_for(lambda: list(server.home.glob(f"tmp/*/{JOB}")))
    children = psutil.Process(server.process.pid).children
    [worker] = wait_for(lambda: [one for one in children() if "worker.py" in str(one.as_dict(["cmdline"]))])
    return session, job, worker


def test_eight_clients_get_their_own_voxels_among_jobs_cancels_and_disconnects(server, cbct):
    done, _ = load(server, cbct[:, :, 1:4], previews=40, upset_every=1)
    assert done == dict.fromkeys(["volume", "cancel", "disconnect", "broken_upload", "new_session"], 8) | {
        "preview": 40
    }
    assert not server.temporary_files()


def test_other_work_passes_a_registration_and_cancelling_it_ends_its_process(server, cbct, ct, cbct_file, tmp_path):
    session, job, worker = start_registration(server, cbct, ct, tmp_path)
    worker.suspend()  # so that it lasts, however quick the machine
    preview(session, slices=[1])
    other = server.upload(cbct_file)
    assert [finished(start_job(other, task=task))["state"] for task in ("shading", "export")] == ["done", "done"]
    assert requests.get(job).json()["state"] == "running"
    requests.delete(job)
    wait_for(lambda: not worker.is_running() and not server.temporary_files())


def test_a_killed_registration_fails_its_own_job_only(server, cbct, ct, tmp_path):
    session, job, worker = start_registration(server, cbct, ct, tmp_path)
    other = start_job(session)
    worker.send_signal(signal.SIGKILL)
    assert "killed" in finished(job)["error"]
    assert finished(other)["state"] == "done"
    assert not server.temporary_files()


def test_what_a_crash_leaves_is_private_and_gone_after_the_next_start(cbct, ct, cbct_file, sct, tmp_path):
    with running(tmp_path) as server:
        _, _, worker = start_registration(server, cbct, ct, tmp_path)
    worker.kill()
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in server.temporary_files()] == [0o700]
    with running(tmp_path) as server:
        assert not server.temporary_files()
        assert_equal_results(preview(server.upload(cbct_file), slices=[2]), voxels(sct)[[2]])


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_the_log_names_no_patient_and_no_session(server, cbct, cbct_file, tmp_path):
    tags = {
        "PatientName": "Private^Name",
        "PatientID": "private-id",
        "PatientBirthDate": "private",
        "StudyInstanceUID": "private",
    }
    session = server.upload(*write_dicom(cbct[:, :, :2], tmp_path, **tags))
    assert finished(start_job(session, task="export", identity={"StudyID": "private"}))["state"] == "done"
    file = {"file": ("private_cbct.nii.gz", cbct_file.read_bytes())}
    assert requests.put(f"{server.url}/datastore/", files=file).json() == {"image": "private_cbct"}
    shutil.copy(cbct_file, server.home / "studies" / "private_too_cbct.nii.gz")
    wait_for(lambda: requests.head(f"{server.url}/datastore/image?image=private_too_cbct").ok)
    for name in ("private_cbct", "private_too_cbct", "private_unknown"):
        requests.post(f"{server.url}/infer/shading", params={"image": name, "output": "json"})
        assert requests.delete(f"{server.url}/datastore/", params={"id": name}).status_code < 500
    logs = (server.home / "server.log").read_text() + requests.get(f"{server.url}/logs/?lines=0").text
    assert "PUT /session" in logs
    assert "private" not in logs.lower()
    assert session.rpartition("/")[2] not in logs


def test_a_stored_study_is_private_and_never_overwritten(server, cbct_file):
    def store():
        return requests.put(
            f"{server.url}/datastore/?image=kept_cbct", files={"file": ("a.nii.gz", cbct_file.read_bytes())}
        )

    assert [store().status_code, store().status_code] == [200, 400]
    assert stat.S_IMODE((server.home / "studies" / "kept_cbct.nii.gz").stat().st_mode) == 0o600
    label = {"label": ("a.nii.gz", cbct_file.read_bytes())}
    assert requests.put(f"{server.url}/datastore/label?image=kept_cbct", files=label).ok
    assert requests.get(f"{server.url}/datastore/label?label=kept_cbct&tag=final").content == cbct_file.read_bytes()
    assert requests.delete(f"{server.url}/datastore/?id=kept_cbct").ok


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("..", b"text"),
        ("datastore_v2.json", b"{}"),
        ("scans.zip", b"PK"),
        ("text.nii", b"not an image"),
        ("a.nrrd", b"NRRD0004\ntype: char\ndimension: 2\nsizes: 9 9\nencoding: raw\ndata file: ../server.log\n\n"),
    ],
)
def test_only_a_scan_can_be_stored(server, name, content):
    before = set(server.home.iterdir()), set((server.home / "studies").iterdir())
    assert requests.put(f"{server.url}/datastore/", files={"file": (name, content)}).status_code == 400
    assert (set(server.home.iterdir()), set((server.home / "studies").iterdir())) == before
    assert not server.temporary_files()


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/session/", b""),
        ("POST", "/session/unknown/preview", b"{"),
        ("POST", "/infer/fgdm", b""),
        ("POST", "/infer/nothing?image=today_cbct", b""),
        ("POST", "/train/fgdm", b'{"minutes": "long"}'),
        ("GET", "/datastore/image?image=unknown", b""),
        ("GET", "/datastore/image/info", b""),
        ("GET", "/datastore/dataset", b""),
    ],
)
def test_a_bad_request_gets_a_4xx_with_its_cause(server, method, path, body):
    reply = requests.request(method, server.url + path, data=body, headers={"Content-Type": "application/json"})
    assert 400 <= reply.status_code < 500
    assert reply.json()["detail"]


class WatchedSession(Session):
    is_closed = False

    def __init__(self, image):
        super().__init__(clearcone.Scan(image), Worker(), "cpu")

    def close(self):
        self.is_closed = True


def test_a_session_that_nobody_holds_frees_its_scan_without_a_collection(cbct):
    session = Session(clearcone.Scan(cbct[:, :, :1]), Worker(), "cpu")
    session.translate(Bundle.find("shading"), Parameters()).result()
    held = weakref.ref(session)
    gc.disable()
    try:
        del session
        assert wait_for(lambda: held() is None, seconds=10)
    finally:
        gc.enable()


def test_an_idle_session_is_closed(cbct):
    held, session = sessions.Sessions(idle_seconds=0), WatchedSession(cbct)
    session_id = held.add(session)
    held.remove_expired()
    assert session.is_closed
    with pytest.raises(InputError, match="expired"):
        held.get(session_id)


def test_the_least_recently_used_sessions_give_way_and_large_ones_count_for_more(cbct, monkeypatch):
    monkeypatch.setattr(sessions, "_BYTES_PER_SESSION", sitk.GetArrayViewFromImage(cbct).nbytes // 4)
    held, five = sessions.Sessions(idle_seconds=3600), [WatchedSession(cbct) for _ in range(5)]
    first, *_ = [held.add(session) for session in five[:4]]
    held.get(first)
    held.add(five[4])
    assert [session.is_closed for session in five] == [False, True, False, False, False]


def test_a_large_reply_is_sent_in_pieces_that_need_no_copy_of_the_whole():
    content = np.random.default_rng(0).bytes(5 * 2**20 + 7)
    reply = routes._in_pieces(content, "application/octet-stream")

    async def collect():
        return [piece async for piece in reply.body_iterator]

    pieces = asyncio.run(collect())
    assert (b"".join(pieces), max(map(len, pieces))) == (content, 2**20)
    assert reply.headers["Content-Length"] == str(len(content))


@pytest.mark.parametrize("name", ["3: Unnamed Series", "201: CBCT(#phase:-1) Option 1; 50% [ü]"])
def test_a_study_can_have_the_name_that_slicer_gives_it(server, cbct_file, name):
    client = MONAILabelClient(server.url)
    assert client.upload_image(str(cbct_file), name) == {"image": name}
    assert requests.get(f"{server.url}/datastore/image", params={"image": name}).content == cbct_file.read_bytes()
    assert requests.post(f"{server.url}/infer/shading", params={"image": name, "output": "json"}).ok
    assert requests.delete(f"{server.url}/datastore/", params={"id": name}).ok


@pytest.mark.parametrize("name", [".hidden", "two\nlines", "ü" * 101, "a/b"])
def test_a_name_that_no_file_should_have_is_refused(server, cbct_file, name):
    file = {"file": ("a.nii.gz", cbct_file.read_bytes())}
    assert requests.put(f"{server.url}/datastore/", params={"image": name}, files=file).status_code == 400
