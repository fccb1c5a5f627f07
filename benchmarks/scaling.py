"""Time and memory as a scan grows to ten times the usual, and a scan past the limit under a memory cap."""

import resource
import subprocess
import time
from pathlib import Path

from benchmarks.inputs import phantom_case
from benchmarks.serving import COMMAND
from benchmarks.timing import Figures, median_ms, peak_mb

_CAP_BYTES = 2**30
_HUGE = "NRRD0004\ntype: short\ndimension: 3\nsizes: 4000 4000 4000\nendian: little\nencoding: raw\n\n"


def time_scaling(folder: Path) -> Figures:
    for slices in (100, 200, 500, 1000):
        case, began = phantom_case(folder, 512, slices), time.perf_counter()
        yield f"{case.name}, peak MB", peak_mb([*COMMAND, "translate", case.cbct, folder / "sct.nii.gz"])
        yield case.name, 1000 * (time.perf_counter() - began)
    (folder / "huge.nrrd").write_text(_HUGE)
    yield "Refusing 4000³ voxels, with memory capped at 1 GiB", median_ms(lambda: _refuse_under_cap(folder))


def _refuse_under_cap(folder: Path) -> None:
    done = subprocess.run(
        [*COMMAND, "translate", "huge.nrrd", "sct.nrrd"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (_CAP_BYTES, _CAP_BYTES)),
        capture_output=True,
        text=True,
        cwd=folder,
    )
    assert "The limit is" in done.stderr, done.stderr
