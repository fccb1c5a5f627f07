"""Every feature on one case, through the library, the command and HTTP."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import requests
import SimpleITK as sitk

import clearcone
from benchmarks.inputs import Case, phantom_case
from benchmarks.serving import COMMAND, Server, checked, preview, start_job, wait_for
from benchmarks.timing import FIRST_ESTIMATE, SLIDER, Figures, median_ms
from clearcone.cli.options import MISSED_TOLERANCE_STATUS
from clearcone.settings import Settings
from clearcone.synthesis.model import load_model
from clearcone.synthesis.translation import Output, Translation

_MODELS = ("fgdm", "stylenet")
_ANCHORED = "translate, anchored"
_IDENTITY = {"PatientID": "1", "PatientPosition": "HFS"}


def time_translation(case: Case) -> Figures:
    """The library's translation alone, from array to array."""
    image, model = clearcone.read_volume(case.cbct), load_model()
    translation, middle = Translation(image, model), [image.GetDepth() // 2]
    yield SLIDER, median_ms(lambda: translation.slices(middle, Settings()))
    yield FIRST_ESTIMATE, median_ms(lambda: translation.slices(middle, Settings(), Output.FIRST_ESTIMATE))
    for name in _MODELS:
        yield f"translate, {name}", median_ms(partial(clearcone.translate, image, name))


def time_library(case: Case) -> Figures:
    yield from time_translation(case)
    image = clearcone.read_volume(case.cbct)

    def write(name: str) -> None:
        with _new_folder() as folder:
            clearcone.write_volume(sitk.Cast(image, sitk.sitkInt16), folder / name, identity=_IDENTITY)

    def assess(task: str) -> None:
        scans = [image, clearcone.read_scan(case.ct)] if case.ct and task != "inspect" else [image]
        with _new_folder() as folder:
            getattr(clearcone, task)(*scans).write(folder)

    for kind, name in (("NIfTI", "scan.nii.gz"), ("DICOM", "dicom")):
        yield f"Write {kind}", median_ms(partial(write, name))
        with _new_folder() as folder:
            clearcone.write_volume(sitk.Cast(image, sitk.sitkInt16), folder / name, identity=_IDENTITY)
            yield f"Read {kind}", median_ms(partial(clearcone.read_volume, folder / name))
    if case.ct:
        yield _ANCHORED, median_ms(partial(clearcone.translate, image, anchor=clearcone.read_scan(case.ct)))
    for task in _tasks(case):
        yield task, median_ms(partial(assess, task))


def time_command(case: Case, release: Path | None = None) -> Figures:
    """Each is a whole process. `release` is the checkout of an earlier one, which then runs what 0.2.0 could."""
    command = ("env", f"PYTHONPATH={release}", *COMMAND) if release else COMMAND
    for name in _MODELS:
        yield f"translate, {name}", command_ms(*command, "translate", case.cbct, "sct.nii.gz", "--model", name)
    if case.ct and not release:
        yield _ANCHORED, command_ms(*command, "translate", case.cbct, "sct.nii.gz", "--anchor", case.ct)
    for task in _tasks(case):
        ct = [] if task == "inspect" or not case.ct else ["--fill-from", case.ct] if task == "export" else [case.ct]
        yield task, command_ms(*command, task, case.cbct, *ct)


def time_other_commands(folder: Path) -> Figures:
    """Those that have no other door, on one small pair."""
    scans, cache = folder / "scans", folder / "cache"
    phantom_case(scans, 256, 20, ct_shift_mm=(0, 0, 0))
    yield "--help", command_ms(*COMMAND, "--help")
    yield "demo", command_ms(*COMMAND, "demo")
    yield "commission --no-sweep", command_ms(*COMMAND, "commission", scans, "--no-sweep")
    yield "evaluate --no-fid", command_ms(*COMMAND, "evaluate", scans, "--no-fid")
    yield "prepare", command_ms(*COMMAND, "prepare", scans, "cache")
    yield "add-centre", command_ms(*COMMAND, "add-centre", scans, "new")
    subprocess.run([*COMMAND, "prepare", scans, cache], check=True, capture_output=True)
    for kind in ("shading", "fgdm"):
        yield f"train {kind}, 20 steps", command_ms(*COMMAND, "train", kind, cache, "new", "--steps", 20)
    shutil.copytree(next(scans.iterdir()), folder / "archive" / "patient")
    adapt = (*COMMAND, "adapt", folder / "archive", "new", "--steps", 20)
    yield "adapt to one patient, 20 steps", command_ms(*adapt, statuses=(0, MISSED_TOLERANCE_STATUS))


def time_http(case: Case, server: Server) -> Figures:
    """Whole volumes count their upload and download."""

    def infer(task: str, **parameters: str) -> None:
        files = {"file": (case.cbct.name, case.cbct.read_bytes())}
        checked(requests.post(f"{server.url}/infer/{task}", {"params": json.dumps(parameters)}, files=files))

    for name in _MODELS:
        yield f"translate, {name}", median_ms(partial(infer, name))
    with server.session(case.cbct) as session:
        move = partial(preview, session, slices=[requests.get(session).json()["size"][2] // 2])
        move()
        yield SLIDER, median_ms(move)
        yield FIRST_ESTIMATE, median_ms(partial(move, output="first_estimate"))
        jobs = [start_job(session) for _ in range(4)]
        wait_for(lambda: requests.get(jobs[0]).json()["state"] != "queued")
        yield f"{SLIDER}, while a volume job runs", median_ms(move)
    with server.session(case.ct or case.cbct) as ct:
        preview(ct, slices=[0])  # its own shading is then out of the way
        if case.ct:
            yield from _slider_during_compare(server, case.cbct, ct.rpartition("/")[2])
            yield _ANCHORED, median_ms(partial(infer, "fgdm", anchor=ct.rpartition("/")[2]))
        for task in _tasks(case):
            with_ct = {"ct": ct.rpartition("/")[2]} if case.ct and task != "inspect" else {}
            yield task, median_ms(partial(infer, task, **with_ct))


def _slider_during_compare(server: Server, cbct: Path, ct_id: str) -> Figures:
    """A move every tenth of a second, from the job's start to its end."""
    with server.session(cbct) as session:
        move = partial(preview, session, slices=[requests.get(session).json()["size"][2] // 2])
        move()
        job, moves_ms = start_job(session, task="compare", ct=ct_id), []
        while requests.get(job).json()["state"] in ("queued", "running"):
            began = time.perf_counter()
            move()
            moves_ms.append(1000 * (time.perf_counter() - began))
            time.sleep(0.1)
    yield f"{SLIDER}, while compare runs", statistics.median(moves_ms)
    yield "The same, 95th percentile", statistics.quantiles(moves_ms, n=20)[-1]


def command_ms(*words: object, statuses: tuple[int, ...] = (0,)) -> float:
    def run() -> None:
        with _new_folder() as folder:
            done = subprocess.run(list(map(str, words)), capture_output=True, text=True, cwd=folder)
        assert done.returncode in statuses, done.stderr

    return median_ms(run)


def _tasks(case: Case) -> list[str]:
    """With a planning CT, all but `inspect` register it first."""
    return ["register", "compare", "tune", "inspect", "export"] if case.ct else ["inspect", "export"]


@contextmanager
def _new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)
