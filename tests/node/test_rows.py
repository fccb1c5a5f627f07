"""What a patient's row says after files have come, also for a second time. A stand-in does the reviews."""

import os
import re
from datetime import datetime
from html import unescape
from types import SimpleNamespace

import pydicom
import pytest
from courses import rewrite

import clearcone
from clearcone.formats.site import Site
from clearcone.node.incoming import Refused
from clearcone.node.intake import Intake
from clearcone.node.orders import Orders
from clearcone.node.reviewer import Reviewer
from clearcone.node.worklist_keeper import WorklistKeeper

APPROVED = {"ApprovalStatus": "APPROVED", "ReviewDate": "20250305", "ReviewTime": "1000", "ReviewerName": "Doe"}
UNAPPROVED = {"ApprovalStatus": "UNAPPROVED", "ReviewDate": "", "ReviewTime": ""}
MINUTE = r"\d{4}-\d\d-\d\d \d\d:\d\d"


@pytest.fixture
def node(store, monkeypatch):
    keeper, rows_in_reviews = WorklistKeeper(store, 0), []
    reviewer = Reviewer(Orders(store.folder, Site.model_validate({"node": {"wait_for": ["plan", "reg"]}}), {}, 0))

    def send(*parts, keep_free_gb=0):
        """Returns the causes of the refusals."""
        intake, causes = Intake(store, keep_free_gb), set()
        transfer = intake.begin()
        for path in (path for paths in parts for path in paths):
            try:
                intake.keep(path.read_bytes(), transfer)
            except Refused as refusal:
                causes.add(refusal.cause.name)
        transfer.leave(in_order=True)
        return causes

    def row(patient_id="PHANTOM", *, looks=True):
        for patient in store.patients() * looks:
            reviewer.look_at(patient)
        assert keeper.renew()
        page = unescape(store.worklist.read_text())
        return re.search(rf'<tr id="{store.patient(patient_id)}">.*?(?=<tr|</table)', page, re.S)[0]

    def review(course, *_, **__):
        rows_in_reviews.append(row(looks=False))
        found = {"folder": "", "acquired": None, "verdict": "within", "reasons": []}
        fractions = [SimpleNamespace(series_uid=one.header.series_uid, **found) for one in course.fractions]
        return SimpleNamespace(fractions=fractions, gaps=[], left_out=[], new_count=len(fractions))

    monkeypatch.setattr("clearcone.node.reviewer.review", review)
    return SimpleNamespace(send=send, row=row, rows_in_reviews=rows_in_reviews)


def kept_status(store):
    [path] = store.patient("PHANTOM").received.iterdir()
    return pydicom.dcmread(path).ApprovalStatus


@pytest.mark.parametrize("part", ["plan", "structures"])
@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        (UNAPPROVED, APPROVED, "APPROVED"),
        (APPROVED, UNAPPROVED, "APPROVED"),
        (APPROVED, {"ApprovalStatus": "REJECTED", "ReviewTime": "095959"}, "APPROVED"),
        (APPROVED, {"ApprovalStatus": "UNAPPROVED", "ReviewTime": "100001"}, "UNAPPROVED"),
    ],
)
def test_of_two_approvals_the_later_is_kept(node, store, parts, part, first, second, kept):
    for approval in (first, second):
        rewrite(parts[part], **approval)
        assert not node.send(parts[part])
    assert kept_status(store) == kept
    assert ("not dated later" in node.row()) == (kept != second["ApprovalStatus"])


def test_an_approval_is_kept_as_safely_as_a_new_file(node, store, parts, monkeypatch):
    node.send(parts["plan"])
    rewrite(parts["plan"], **APPROVED)
    assert (node.send(parts["plan"], keep_free_gb=1e9), kept_status(store)) == ({"NO_ROOM"}, "UNAPPROVED")
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    assert not node.send(parts["plan"])
    [path] = store.patient("PHANTOM").received.iterdir()
    assert synced == [path.stat().st_ino, path.parent.stat().st_ino]


def test_an_approval_starts_no_review(node, parts):
    node.send(*parts.values())
    assert "Within" in node.row()
    rewrite(parts["plan"] + parts["structures"], **APPROVED)
    assert not node.send(parts["plan"], parts["structures"])
    assert ("Within" in node.row(), len(node.rows_in_reviews)) == (True, 1)


@pytest.mark.parametrize(("day", "state"), [("20250311", "Within"), ("20250309", "Waiting"), ("", "Waiting")])
def test_a_rejected_plan_keeps_the_fractions_from_before_then_and_the_row_tells_of_it(node, parts, day, state):
    node.send(*parts.values())
    assert "Within" in node.row()  # the CBCT is of 10 March
    rewrite(parts["plan"], ApprovalStatus="REJECTED", ReviewDate=day)
    node.send(parts["plan"])
    row = node.row()
    assert state in row and "The plan 'Simulated' was rejected" in row
    assert len(node.rows_in_reviews) == 1


def test_any_other_difference_is_refused_and_the_row_says_of_what_and_when(node, parts):
    node.send(parts["plan"], parts["cbct"])
    rewrite(parts["plan"], RTPlanLabel="Changed", **APPROVED)
    rewrite(parts["cbct"], RescaleIntercept=-7)
    assert node.send(parts["plan"], parts["cbct"][:2]) == {"OTHER_CONTENT"}
    assert re.search(rf"Refused at {MINUTE}, .*: the plan 'Simulated'; 2 files of the scan of series \d", node.row())


def test_files_under_two_ids_are_told_of_in_both_rows_until_that_is_mended(node, store, parts):
    rewrite(parts["cbct"], PatientID="MISTYPED")
    node.send(parts["cbct"])
    rewrite(parts["cbct"], PatientID="PHANTOM")
    assert node.send(parts["cbct"]) == {"OTHER_PATIENT"}
    for row in map(node.row, ("PHANTOM", "MISTYPED")):
        assert re.search(r"Waiting.*two patient IDs: 12 files.*If PHANTOM is right.*--patient MISTYPED", row, re.S)
    clearcone.remove(store.folder, patient="MISTYPED")
    assert "Send them again" in node.row()
    assert not [path for path in store.folder.rglob("*") if path.is_file() and b"MISTYPED" in path.read_bytes()]
    assert not node.send(parts["cbct"])
    assert "again" not in node.row()


def test_each_lack_is_an_item_and_missing_slices_bring_the_folders_path(node, store, parts):
    node.send(parts["cbct"][:9], parts["ct"][:20], parts["reg"], parts["structures"])
    row, received = node.row(), str(store.patient("PHANTOM").received)
    assert re.search(r'class="lacks"><li>(.*?)</ul>', row)[1].split("<li>") == [
        "9 of the CBCT's 12 slices have come.",
        "The plan has not come.",
        "20 of the planning CT's 25 slices have come.",
    ]
    node.send(parts["cbct"], parts["ct"])
    assert (received in row, received in node.row(), node.rows_in_reviews) == (True, False, [])


def test_a_row_does_not_miss_what_has_come(node, parts):
    node.send(*(paths for name, paths in parts.items() if name != "reg"))
    assert "REG object has not come" in node.row()
    node.send(parts["reg"])
    assert "does not tell of them yet" in node.row(looks=False)
    node.row()
    [row] = node.rows_in_reviews
    assert re.findall("Waiting|being reviewed|REG object|New files", row) == ["Waiting", "being reviewed"]


def test_a_row_says_when_something_last_arrived(node, store, parts):
    node.send(parts["plan"])
    patient, moment = store.patient("PHANTOM"), datetime(2025, 3, 4, 5, 6).timestamp()
    for folder in (patient.received, patient.marks):
        os.utime(folder, (moment, moment))
    assert re.search("Last arrival.*2025-03-04 05:06", node.row())
