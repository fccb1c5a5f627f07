"""Times the Slicer module's logic on real MRML against a running server. Drawing the views is not included.

    python benchmarks/slicer_logic.py URL CBCT [CT]

Each `time_` function returns milliseconds by the name of what was timed.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import SimpleITK as sitk
import slicer

sys.path.insert(0, str(Path(__file__).parents[1] / "slicer_extension"))

from ClearConeLib.case import Case
from ClearConeLib.client import Server
from ClearConeLib.comparison import Site
from ClearConeLib.grid import Grid
from ClearConeLib.logic import Logic
from ClearConeLib.parameters import Role
from ClearConeLib.volumes import new_volume

SLIDER_MOVES = 15
_TURN_SECONDS = 0.008


class _Bench:
    """Turns the logic as the panel's timer does, with the middle slice in view."""

    def __init__(self, url: str, scans: dict[Role, Path]) -> None:
        self.logic = Logic(lambda cbct: cbct.grid.slice_count // 2)
        self.longest_turn_ms = 0.0
        for role, path in scans.items():
            image = sitk.ReadImage(path)
            node = new_volume(role.value, sitk.GetArrayFromImage(image), Grid.of_image(image))
            self.logic.choose(role, slicer.mrmlScene.AddNode(node))
        self.logic.connect(Server(url))
        self.times_ms(self.logic.update, self.is_idle)

    @property
    def case(self) -> Case:
        assert self.logic.case
        return self.logic.case

    def is_idle(self) -> bool:
        return not self.logic.is_busy

    def is_task_done(self) -> bool:
        return not self.case.task.is_busy

    def times_ms(self, action: Callable[[], None], *goals: Callable[[], object]) -> list[float]:
        """From the action to each of the goals in turn."""
        began, reached_ms = time.perf_counter(), []
        self._turn(action)
        self._turn(self.logic.update)
        for goal in goals:
            while not goal():
                if self.logic.wait(_TURN_SECONDS):
                    self._turn(self.logic.update)
            reached_ms.append(1000 * (time.perf_counter() - began))
        return reached_ms

    def _turn(self, work: Callable[[], None]) -> None:
        began = time.perf_counter()
        work()
        self.longest_turn_ms = max(self.longest_turn_ms, 1000 * (time.perf_counter() - began))
        if self.logic.connection.problem or self.logic.message.is_error:
            raise RuntimeError(self.logic.connection.problem or self.logic.message.text)


@contextmanager
def _bench(url: str, scans: dict[Role, Path]) -> Iterator[_Bench]:
    slicer.mrmlScene = slicer.vtkMRMLScene()
    colours = slicer.vtkMRMLColorLogic()
    colours.SetMRMLScene(slicer.mrmlScene)
    try:
        bench = _Bench(url, scans)
        yield bench
        bench.logic.choose(Role.CBCT, None)  # which ends its sessions
        bench.times_ms(bench.logic.close, bench.is_idle)
    finally:
        colours.SetMRMLScene(None)
        slicer.mrmlScene.Clear(True)


def time_sliders(url: str, scan: Path) -> dict[str, float]:
    """The upload, and the medians from a slider's move to pixels in the scene."""
    with _bench(url, {Role.CBCT: scan}) as bench:
        previews = bench.case.previews

        def move_to(eta: int, *goals: Callable[[], object]) -> list[float]:
            def is_shown() -> bool:
                return bool(previews.shown and previews.shown.wish.settings.values["eta"] == eta)

            return bench.times_ms(lambda: bench.logic.change_settings(eta=eta), *goals, is_shown, bench.is_idle)

        upload_ms, first_ms, _ = move_to(1, lambda: not bench.case.remote.is_sending)
        estimates_ms, finals_ms = zip(*map(move_to, range(2, 2 + SLIDER_MOVES)), strict=True)
    return {
        "Slicer, upload": upload_ms,
        "Slicer, first slice with upload and shading": first_ms,
        "Slicer, slider move to first estimate": statistics.median(estimates_ms),
        "Slicer, slider move to final slice": statistics.median(finals_ms),
    }


def time_volume(url: str, scan: Path) -> dict[str, float]:
    """From the press of the button."""
    with _bench(url, {Role.CBCT: scan}) as bench:
        volume_ms, findings_ms = bench.times_ms(bench.logic.translate, bench.is_task_done, bench.is_idle)
    return {
        "Slicer, whole volume with upload": volume_ms,
        "Slicer, whole volume and findings": findings_ms,
        "Slicer, longest hold of the main thread": bench.longest_turn_ms,
    }


def time_comparison(url: str, scan: Path, ct: Path) -> dict[str, float]:
    """From the press of the button to the table, with the synthetic CT finished and inspected."""
    with _bench(url, {Role.CBCT: scan, Role.PLANNING_CT: ct}) as bench:
        bench.times_ms(bench.logic.translate, bench.is_idle)
        (compared_ms,) = bench.times_ms(lambda: bench.logic.compare(Site()), bench.is_idle)
    return {"Slicer, register and compare": compared_ms}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("scan", type=Path)
    parser.add_argument("ct", nargs="?", type=Path)
    given = parser.parse_args()
    figures = time_sliders(given.url, given.scan) | time_volume(given.url, given.scan)
    for name, ms in (figures | (time_comparison(given.url, given.scan, given.ct) if given.ct else {})).items():
        print(f"{name:48} {ms:8.0f} ms")


if __name__ == "__main__":
    main()
