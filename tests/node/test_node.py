"""The whole node, as a clinic runs it."""

import re
import signal
import stat
import subprocess
from types import SimpleNamespace

import psutil
import pydicom
import pytest
from courses import rewrite

import clearcone
from benchmarks.listening import copy_for, free_port, listening
from benchmarks.serving import COMMAND, wait_for
from clearcone.node.status import Status
from clearcone.node.store import NodeStore

ID, NAME = "secret-id", "Secret^Name"


@pytest.fixture(scope="module")
def day(coarse_course, archive, tmp_path_factory):
    """A course comes in two parts, with a crash between them. The peer is down at first, and then refuses a file."""
    home = tmp_path_factory.mktemp("clinic")
    export = copy_for(ID, coarse_course, home / "export", PatientName=NAME)
    port = free_port()
    (home / "site.toml").write_text(f'[node]\nresults_to = "ARCHIVE@127.0.0.1:{port}"\nkeep_free_gb = 0')
    options, refusals = ("--model", "shading", "--site", home / "site.toml"), [0xA700]
    with listening(home, *options) as node:
        clearcone.send(export / "CBCT 1", node.peer)
        first_worker = wait_for(psutil.Process(node.process.pid).children)[0]
    with listening(home, *options) as node:
        for part in set(export.iterdir()) - {export / "CBCT 1"}:
            clearcone.send(part, node.peer)
        patient = node.store.patient(ID)
        why_unsent = wait_for(lambda: Status.of(patient).why_unsent)
        with archive(lambda file: refusals.pop() if refusals and file.Modality == "RTDOSE" else 0, port) as peer:
            wait_for(lambda: not Status.of(patient).has_unsent_results)
            yield SimpleNamespace(**locals())


def test_the_fraction_is_reviewed_and_the_worklist_leads_to_its_report(day):
    wait_for(lambda: "report.html" in day.node.store.worklist.read_text(), 30)
    page = day.node.store.worklist.read_text()
    [link] = re.findall(r'href="([^"#]*html)"', page)
    assert '<td class="whole beyond">' in page
    assert "Change of depth, mean: -" in page
    report = (day.node.store.folder / link).read_text()
    assert "Secret, Name" in report
    assert "can differ from a fraction's own gamma" in report


def test_the_peer_gets_each_result_once_in_the_end(day):
    results = map(pydicom.dcmread, day.patient.reviews.glob("*/*/dicom/*"))
    expected = sorted((file.SOPInstanceUID, file.get("PixelData"), ID) for file in results)
    assert sorted((file.SOPInstanceUID, file.get("PixelData"), file.PatientID) for file in day.peer.files) == expected
    assert {file.Modality for file in day.peer.files} == {"CT", "RTSTRUCT", "RTDOSE", "REG"}
    assert ("does not answer" in day.why_unsent, day.refusals) == (True, [])


def test_the_worker_ends_with_its_node(day):
    assert not day.first_worker.is_running() or day.first_worker.status() == psutil.STATUS_ZOMBIE


def test_the_course_again_and_the_nodes_own_results_start_nothing(day):
    sent = len(day.peer.files)
    for folder in (day.export, day.patient.reviews):
        assert not clearcone.send(folder, day.node.peer).refusals
    status = day.node.settled(ID)
    assert (len(status.plans[0].fractions), status.pending) == (1, [])
    assert (day.node.log.read_text().count(": reviewed"), len(day.peer.files)) == (1, sent)


def test_a_review_that_fails_or_takes_the_worker_with_it_is_listed_and_the_rest_go_on(day):
    killed, mismatched = (copy_for(name, day.export, day.home / name) for name in ("secret-1", "secret-2"))
    rewrite(mismatched.glob("Planning CT/*"), PatientBirthDate="19500101")
    rewrite(mismatched.glob("CBCT 1/*"), PatientBirthDate="19600101")
    clearcone.send(killed, day.node.peer)
    wait_for(lambda: Status.of(day.node.store.patient("secret-1")).is_being_reviewed)
    psutil.Process(day.node.process.pid).children()[0].kill()
    clearcone.send(mismatched, day.node.peer)
    for name, cause in (("secret-1", "ended abruptly"), ("secret-2", "birth dates differ")):
        [failure] = day.node.settled(name).pending
        assert failure.has_failed
        assert cause in failure.why


def test_the_store_is_its_owners_alone_and_neither_it_nor_the_log_names_anybody(day):
    paths = [day.node.store.folder, *day.node.store.folder.rglob("*")]
    assert not [path for path in paths if path.exists() and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)]
    names = " ".join(str(path.relative_to(day.home)) for path in paths)
    assert not re.search(r"secret|1\.2\.826", names + day.node.log.read_text(), re.I)


def test_a_patient_can_be_removed_while_the_node_runs_and_be_sent_anew(day):
    store, plan = day.node.store, day.export / "plan.dcm"
    assert clearcone.remove(store.folder, older_than_days=1) == 0
    with pytest.raises(clearcone.InputError, match="no patient with the ID"):
        clearcone.remove(store.folder, patient="unknown")
    assert clearcone.remove(store.folder, patient=ID) == 1
    assert not [path for path in store.folder.rglob("*") if path.is_file() and ID.encode() in path.read_bytes()]
    assert all(claim.exists() for claim in store.uids.iterdir())
    rewrite([plan], RTPlanLabel="Changed")
    assert clearcone.send(plan, day.node.peer).stored
    count = len(store.patients())
    assert (clearcone.remove(store.folder, older_than_days=1e-9), store.patients()) == (count, [])


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_the_page_is_there_from_the_start_and_tells_of_a_stop_at_once(tmp_path, stop):
    with NodeStore.taken(tmp_path / "store") as store:
        store.stopped.touch()
    with listening(tmp_path, "--model", "shading") as node:
        assert "was stopped" not in store.worklist.read_text()
        node.process.send_signal(stop)
        assert node.process.wait(60) == 0
    assert "was stopped at" in store.worklist.read_text()
    assert "The node has stopped." in node.log.read_text()
    clearcone.remove(store.folder, older_than_days=1)
    assert "was stopped at" in store.worklist.read_text()


def test_a_model_that_is_not_there_ends_the_node_with_the_cause(tmp_path):
    command = [*COMMAND, "listen", tmp_path / "store", "--port", "0", "--model", "nothing"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert re.search(r"^Error: .*nothing", ended.stderr, re.M)
