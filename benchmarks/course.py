"""A review through each door, and how its time and memory grow with the course."""

import time
from pathlib import Path

import numpy as np
import requests
import SimpleITK as sitk
from pydicom import dcmread

import clearcone
from benchmarks.doors import command_ms
from benchmarks.inputs import phantom_case
from benchmarks.serving import COMMAND, checked, running, start_job, wait_for
from benchmarks.timing import Figures, median_ms, peak_mb
from clearcone.course.simulated import SimulatedExport, conformal_beam

_SIDE_PX, _SLICES, _TARGET_RADIUS_MM = 512, 80, 30.0
_LONG_COURSE, _SMALL_SIDE_PX, _SMALL_SLICES = 35, 192, 30


def write_course(folder: Path, side_px: int, slices: int, fractions: int) -> Path:
    """The phantom under one arc of 178 control points."""
    case = phantom_case(folder / "scans", side_px, slices, ct_shift_mm=(0, 0, 0))
    assert case.ct
    cbct, ct = (clearcone.read_volume(path) for path in (case.cbct, case.ct))
    export, target_mm = SimulatedExport(folder / "export", ct), (190.0, 230.0, 70.0)
    export.add_structures([export.body(1), export.ball(2, "PTV", "PTV", target_mm, _TARGET_RADIUS_MM)])
    export.add_plan([conformal_beam(1, target_mm, _TARGET_RADIUS_MM, np.linspace(181, 539, 178).tolist())])
    for _ in range(fractions):
        export.add_fraction(cbct[:, :, : slices * 4 // 5], sitk.Transform())
    return export.folder


def time_review(folder: Path) -> Figures:
    export = write_course(folder / "one", _SIDE_PX, _SLICES, 1)
    yield from _whole_process("command, one fraction", export, folder / "command")
    yield from _whole_process("command, nothing new", export, folder / "command")
    course = clearcone.read_course(export)
    clearcone.write_volume(course.planning_ct.image, ct := folder / "planning-ct.nii.gz")
    plan = next(path for path in export.rglob("*.dcm") if dcmread(path, stop_before_pixels=True).Modality == "RTPLAN")
    yield "dose on the planning CT, command", command_ms(*COMMAND, "dose", ct, plan, "dose.nii.gz", "--spacing", 2.5)
    yield "library, one fraction", median_ms(lambda: clearcone.review(export))
    with running(folder / "one") as server:

        def over_http() -> None:
            files = [("files", path.read_bytes()) for path in export.rglob("*.dcm")]
            session = checked(requests.put(f"{server.url}/session/course", files=files)).json()["session_id"]
            job = start_job(f"{server.url}/session/{session}", task="review")
            wait_for(lambda: requests.get(job).json()["state"] not in ("queued", "running"))
            checked(requests.get(f"{job}/result"))

        yield "HTTP, one fraction", median_ms(over_http)


def time_long_course(folder: Path) -> Figures:
    """On a small grid, so that what grows with the fractions stands out."""
    for fractions in (2, _LONG_COURSE):
        export = write_course(folder / str(fractions), _SMALL_SIDE_PX, _SMALL_SLICES, fractions)
        yield from _whole_process(f"{fractions} fractions", export, export.with_name("review"))


def _whole_process(name: str, export: Path, out: Path) -> Figures:
    began = time.perf_counter()
    memory_mb = peak_mb([*COMMAND, "review", export, "--out", out])
    yield name, 1000 * (time.perf_counter() - began)
    yield f"{name}, peak MB", memory_mb
