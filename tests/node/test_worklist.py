import re
import shutil
import subprocess
from datetime import datetime
from html import escape

import pytest
from courses import rewrite

from clearcone.node.intake import Intake
from clearcone.node.status import Pending, PlanStatus, Reviewed, Status
from clearcone.node.worklist import write_worklist

MARKUP = "<img src=x onerror=\"document.title='ran'\">"


def plan(verdicts, label="Plan", first_day=1):
    fractions = [
        Reviewed(series_uid="", folder="", acquired=datetime(2025, 3, day), verdict=verdict, reasons=[f"Why {verdict}"])
        for day, verdict in enumerate(verdicts.split(), first_day)
    ]
    return PlanStatus(label=label, folder="review", made_from="", fractions=fractions, gaps=[])


def scan(day, *, has_failed=False):
    return Pending(caption="A scan", acquired=datetime(2025, 3, day), why="It waits.", has_failed=has_failed)


def add(store, name, **found):
    patient = store.patient(name)
    patient.create()
    Status(facts={"Patient": name, "Patient ID": name}, saw_changes_up_to=patient.changed_at, **found).save(patient)


def states_in(page):
    return {name: state for state, name in re.findall(r'<td class="whole \w+">([\w ]+)\s.*?<b>(.*?)</b>', page, re.S)}


def test_patients_are_listed_by_urgency(store):
    cases = {
        "two sites": ("Beyond", {"plans": [plan("within beyond"), plan("within within within")]}),
        "beyond earlier": ("Beyond", {"plans": [plan("beyond")], "pending": [scan(2)]}),
        "unsure": ("Unsure", {"plans": [plan("beyond unsure")]}),
        "failed": ("Failed", {"plans": [plan("within")], "pending": [scan(2, has_failed=True)]}),
        "waiting": ("Waiting", {"plans": [plan("within")], "pending": [scan(2)]}),
        "replanned": ("Within", {"plans": [plan("beyond"), plan("within", first_day=5)]}),
        "old failure": ("Within", {"plans": [plan("within within")], "pending": [scan(1, has_failed=True)]}),
        "new": ("No CBCT yet", {}),
    }
    for name, (_, found) in sorted(cases.items()):
        add(store, name, **found)
    write_worklist(store)
    page = store.worklist.read_text()
    assert list(states_in(page).items()) == [(name, state) for name, (state, _) in cases.items()]
    assert (page.count("Why beyond"), "nearly full" in page) == (2, False)
    write_worklist(store, keep_free_gb=1e9)
    assert "nearly full" in store.worklist.read_text()


def test_a_patient_is_listed_before_their_turn_has_come(store, parts):
    rewrite(parts["plan"], PatientName="Doe^Jane")
    intake = Intake(store, 0)
    intake.keep(parts["plan"][0].read_bytes(), intake.begin())
    write_worklist(store)
    assert states_in(store.worklist.read_text()) == {"Doe, Jane": "Waiting"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_in_a_browser_names_stay_text_and_an_old_page_says_so(store, tmp_path, monkeypatch):
    add(store, MARKUP, plans=[plan("beyond", MARKUP)], notes=[MARKUP], why_unsent=MARKUP)
    with monkeypatch.context() as earlier:
        earlier.setattr("time.time", lambda: 1e9)
        write_worklist(store)
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update"
    command = ["chromium", *options.split(), f"--user-data-dir={tmp_path}/browser", "--dump-dom"]
    page = subprocess.run([*command, store.worklist.as_uri()], capture_output=True, text=True, check=True).stdout
    assert page.count(escape(MARKUP, quote=False)) == 5
    assert "<title>Worklist</title>" in page
    assert 'id="stale" style="display: block;"' in page
