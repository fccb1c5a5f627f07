"""The Slicer module's logic, on real MRML against a running server. Drawing the views is not included."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import SimpleITK as sitk
import slicer

import clearcone
from benchmarks import inputs
from benchmarks.timing import FIRST_ESTIMATE, SLIDER, Figures

sys.path.insert(0, str(Path(__file__).parents[1] / "slicer_extension"))

from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.parameters import Role
from ClearConeLib.scene.volumes import image_of, new_volume
from ClearConeLib.server.client import Server, Slices
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.logic import Logic
from ClearConeLib.workflows.patient_settings import PatientSettings

_SLIDER_MOVES = 15
_TURN_SECONDS = 0.008


@dataclass(frozen=True)
class _TimedServer(Server):
    replies_ms: list[float] = field(default_factory=list, compare=False)

    def slices(self, *arguments: Any) -> Slices:
        began = time.perf_counter()
        reply = super().slices(*arguments)
        self.replies_ms.append(1000 * (time.perf_counter() - began))
        return reply


class _Bench:
    """Turns the logic as the panel's timer does, with the middle slice in view."""

    def __init__(self, url: str, scans: dict[Role, Path]) -> None:
        self.logic = Logic(lambda cbct: cbct.grid.slice_count // 2, PatientSettings(lambda _: None, lambda *_: None))
        self.server, self.longest_turn_ms = _TimedServer(url), 0.0
        for role, path in scans.items():
            image = clearcone.read_volume(path)
            node = new_volume(role.value, image_of(sitk.GetArrayViewFromImage(image)), Grid.of_image(image))
            self.logic.choose(role, slicer.mrmlScene.AddNode(node))
        self.logic.connect(self.server)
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
                self._turn(self._tick)
            reached_ms.append(1000 * (time.perf_counter() - began))
        return reached_ms

    def _tick(self) -> None:
        if self.logic.wait(_TURN_SECONDS):
            self.logic.update()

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


def time_slicer(case: inputs.Case, url: str) -> Figures:
    with _bench(url, {Role.CBCT: case.cbct}) as bench:
        previews = bench.case.previews

        def move_to(eta: int) -> list[float]:
            def is_shown() -> bool:
                return bool(previews.shown and previews.shown.request.settings.values["eta"] == eta)

            reached_ms = bench.times_ms(lambda: bench.logic.change_settings(eta=eta), is_shown, bench.is_idle)
            return [*reached_ms, bench.server.replies_ms[-1]]

        yield "The first slice, with upload and shading", move_to(1)[0]
        estimates_ms, finals_ms, replies_ms = zip(*map(move_to, range(2, 2 + _SLIDER_MOVES)), strict=True)
        yield SLIDER, statistics.median(finals_ms)
        yield "Of that, the wait for the server's final slice", statistics.median(replies_ms)
        yield FIRST_ESTIMATE, statistics.median(estimates_ms)
    scans = {Role.CBCT: case.cbct} | ({Role.PLANNING_CT: case.ct} if case.ct else {})
    with _bench(url, scans) as bench, tempfile.TemporaryDirectory() as folder:
        logic = bench.logic
        volume_ms, findings_ms = bench.times_ms(logic.translate, bench.is_task_done, bench.is_idle)
        yield "translate, fgdm", volume_ms
        yield "inspect", findings_ms - volume_ms
        with_ct = {"compare": lambda: logic.compare(Site()), "tune": logic.tune} if case.ct else {}
        for task, start in ({"export": lambda: logic.export_dicom(Path(folder))} | with_ct).items():
            yield task, bench.times_ms(start, bench.is_idle)[0]
        yield "The longest hold of Slicer's main thread", bench.longest_turn_ms
