"""When a fraction is ready, and for which plan. Nothing is reviewed here."""

import random
import time

import pydicom
import pytest
from courses import rewrite
from pydicom import uid

from benchmarks.listening import copy_for
from clearcone.config import write_json
from clearcone.formats.dicom.objects import reference
from clearcone.formats.node_settings import NodeSettings
from clearcone.node.intake import Intake
from clearcone.node.plan_work import PlanWork
from clearcone.node.triage import Triage

PLANNING = ("ct", "structures", "plan", "dose")


@pytest.fixture
def arrive(store):
    """Each call is one association. Returns what the node then makes of the patient."""
    intake = Intake(store, 0)

    def arrive(paths, *, ends="in order", is_quiet=True, **settings):
        time.sleep(0.01)  # the clock of files is coarse
        transfer = intake.begin()
        for path in paths:
            intake.keep(path.read_bytes(), transfer)
        if ends:
            transfer.leave(in_order=ends == "in order")
        return Triage(store.patient("PHANTOM"), NodeSettings(**settings), is_quiet, ())

    return arrive


def files_of(parts, *names):
    return [path for name in names for path in parts[name]]


def wait_of(triage):
    assert not triage.ready
    [scan] = triage.waiting
    return " ".join(scan.lacks)


def labels_of(triage):
    assert not triage.waiting
    return sorted(planning.label for planning in triage.ready)


def second_plan(parts, **attributes):
    """On the same structures, with a dose of its own."""
    plan, dose = (pydicom.dcmread(parts[name][0]) for name in ("plan", "dose"))
    plan.update({"RTPlanLabel": "Boost", **attributes})
    for file in (plan, dose):
        file.SOPInstanceUID = file.file_meta.MediaStorageSOPInstanceUID = uid.generate_uid()
    dose.ReferencedRTPlanSequence[0].ReferencedSOPInstanceUID = plan.SOPInstanceUID
    paths = [parts["plan"][0].with_name(name) for name in ("boost.dcm", "boost_dose.dcm")]
    plan.save_as(paths[0])
    dose.save_as(paths[1])
    return paths, plan.SOPInstanceUID


@pytest.mark.parametrize(
    ("last", "named"), [("ct", "The planning CT"), *((name, f"The {name}") for name in PLANNING[1:])]
)
def test_a_fraction_waits_for_each_part_and_is_ready_with_the_last(arrive, parts, last, named):
    assert named in wait_of(arrive(files_of(parts, "cbct", "reg", *(set(PLANNING) - {last}))))
    assert labels_of(arrive(parts[last], is_quiet=False)) == ["Simulated"]


def test_shuffled_files_are_ready_with_the_very_last_and_not_before(arrive, parts):
    files = files_of(parts, *parts)
    random.Random(0).shuffle(files)
    arrive(files[:-8], is_quiet=False)
    assert [bool(arrive([path], is_quiet=False).ready) for path in files[-8:]] == [False] * 7 + [True]


@pytest.mark.parametrize(("half", "share"), [("cbct", "11 of the CBCT's 12"), ("ct", "24 of the planning CT's 25")])
def test_a_list_of_the_slices_shows_that_the_last_is_missing(arrive, parts, half, share):
    last = parts[half].pop()
    assert wait_of(arrive(files_of(parts, *parts))) == f"{share} slices have come."
    assert labels_of(arrive([last], ends="broken", is_quiet=False)) == ["Simulated"]


@pytest.mark.parametrize("ends", ["broken", None])
def test_without_a_list_it_waits_for_a_sender_who_broke_off_or_is_slow(arrive, parts, ends):
    assert "not finished after 8 slices" in wait_of(arrive(files_of(parts, *PLANNING) + parts["cbct"][:8], ends=ends))
    assert "not finished" in wait_of(arrive(parts["ct"]))
    assert bool(arrive(parts["cbct"][8:]).ready) == (ends == "broken")  # an open transfer may have more yet


@pytest.mark.parametrize(
    ("sent", "stated", "cause"),
    [
        ([0, 1, 2, 3, 5, 6, 7], {}, "has gaps"),
        (range(6, 12), {}, "before number 7"),
        (range(8), {"ImagesInAcquisition": 12}, "8 of the CBCT's 12"),
        ([0], {}, "Only one"),
    ],
)
def test_a_part_that_came_in_order_shows_by_its_own_files(arrive, parts, sent, stated, cause):
    rewrite(parts["cbct"], **stated)
    assert cause in wait_of(arrive(files_of(parts, *PLANNING) + [parts["cbct"][index] for index in sent]))


def test_without_a_reg_object_it_waits_for_quiet_and_says_what_it_assumed(arrive, parts):
    assert "120 quiet seconds" in wait_of(arrive(files_of(parts, *PLANNING, "cbct"), is_quiet=False))
    assert "Its REG object" in wait_of(arrive([], wait_for=["reg"]))
    quiet = arrive([])
    assert labels_of(quiet) == ["Simulated"]
    assert "taken as whole at 12 slices" in quiet.notes[0]


def test_a_repeated_send_that_breaks_off_takes_nothing_back(arrive, parts):
    arrive(files_of(parts, *PLANNING, "cbct"))
    assert labels_of(arrive(parts["cbct"][:5], ends="broken")) == ["Simulated"]


def test_a_site_can_go_without_plans(arrive, parts):
    assert "The plan has" in wait_of(arrive(files_of(parts, "ct", "cbct", "reg")))
    assert labels_of(arrive([], wait_for=[])) == [""]


@pytest.mark.parametrize(
    ("boost", "labels"),
    [
        ({}, ["Boost", "Simulated"]),
        ({"ApprovalStatus": "APPROVED"}, ["Boost"]),
        ({"BeamSequence": []}, ["Simulated"]),
        ({"ApprovalStatus": "REJECTED"}, ["Simulated"]),
        ({"ApprovalStatus": "REJECTED", "ReviewDate": "20250311"}, ["Simulated"]),
        ({"ApprovalStatus": "APPROVED", "PlanIntent": "VERIFICATION"}, ["Simulated"]),
        ({"ApprovalStatus": "APPROVED", "RTPlanDate": "20250311"}, ["Simulated"]),
    ],
)
def test_among_plans_those_count_that_were_there_to_be_treated(arrive, parts, boost, labels):
    rewrite(parts["plan"], RTPlanDate="20250304")
    assert labels_of(arrive(files_of(parts, *parts) + second_plan(parts, **boost)[0])) == labels


def test_a_fraction_stays_with_its_plan_when_a_later_one_replaces_that(arrive, parts):
    replan, _ = second_plan(parts, ApprovalStatus="APPROVED", RTPlanDate="20250312")
    rewrite(parts["plan"], RTPlanDate="20250304", ApprovalStatus="REJECTED", ReviewDate="20250312")
    assert labels_of(arrive(files_of(parts, *parts) + replan)) == ["Simulated"]


@pytest.mark.parametrize("by", ["reg", "cbct"])
def test_the_plan_that_is_named_goes_before_an_approved_one(arrive, parts, by):
    rewrite(parts["plan"], ApprovalStatus="APPROVED")
    boost, plan_uid = second_plan(parts)
    naming = {"ContentDescription": plan_uid, "ReferencedInstanceSequence": [reference(uid.RTPlanStorage, plan_uid)]}
    rewrite(parts[by], **naming)
    assert "names a plan that has not arrived" in arrive(files_of(parts, *parts)).notes[0]
    assert labels_of(arrive(boost, is_quiet=False)) == ["Boost"]


def test_an_approval_that_comes_later_chooses_the_plan(arrive, parts):
    assert labels_of(arrive(files_of(parts, *parts) + second_plan(parts)[0])) == ["Boost", "Simulated"]
    rewrite(parts["plan"], ApprovalStatus="APPROVED")
    assert labels_of(arrive(parts["plan"])) == ["Simulated"]


def test_a_cbct_that_was_matched_to_a_new_ct_waits_for_the_new_plan(arrive, parts, coarse_course, tmp_path):
    later = copy_for("another course", coarse_course, tmp_path / "later", PatientID="PHANTOM")
    rewrite(later.glob("Planning CT/*"), AcquisitionDate="20250307")
    rewrite([later / "plan.dcm"], RTPlanLabel="Replan")
    scans = [*later.glob("Planning CT/*"), *later.glob("CBCT 1/*")]
    assert "No plan has come for the CT" in wait_of(arrive(files_of(parts, *PLANNING) + scans))
    assert labels_of(arrive(later.glob("*.dcm"))) == ["Replan"]


def test_a_second_plan_without_its_dose_keeps_no_verdict_back_but_the_fraction_out_of_the_sum(arrive, parts, store):
    triage = arrive(files_of(parts, *parts) + second_plan(parts)[0][:1])
    assert labels_of(triage) == ["Simulated"]
    assert "also fits 'Boost', which is not complete. The dose has not come." in triage.notes[1]
    [work] = (PlanWork(store.patient("PHANTOM"), triage.export, *one) for one in triage.ready.items())
    assert work.course().fractions[0].not_summed


def test_a_fraction_that_is_no_longer_ready_is_taken_out_of_its_review(arrive, parts, store):
    triage = arrive(files_of(parts, *parts))
    [work] = (PlanWork(store.patient("PHANTOM"), triage.export, *one) for one in triage.ready.items())
    for number, series_uid in enumerate([*work.series_uids, "1.2.3"]):
        write_json(work.folder / str(number) / "fraction.json", {"result": {"series_uid": series_uid, "folder": ""}})
    assert list(work.course().left_out) == ["1.2.3"]


def test_two_names_under_one_id_are_pointed_out(arrive, parts):
    rewrite(parts["cbct"], PatientName="Other^Phantom")
    assert arrive(files_of(parts, *parts)).notes == [
        "Files with this ID have different names: Other^Phantom and Phantom^Simulated."
    ]
