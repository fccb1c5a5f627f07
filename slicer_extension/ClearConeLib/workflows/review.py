"""The review of one patient's course. Choosing another source ends it, and drops every reply that is still to come."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from ClearConeLib.background import Lane, in_thread
from ClearConeLib.errors import SEVERAL_SERIES, ExplainedError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.sources import CourseFile, Source
from ClearConeLib.server.client import Server
from ClearConeLib.server.refusals import in_panel_words
from ClearConeLib.server.remote_course import RemoteCourse
from ClearConeLib.workflows.fraction_display import FractionDisplay
from ClearConeLib.workflows.reviewed import Reviewed
from ClearConeLib.workflows.saving import save_in_new_folder

_BATCH_FILES = 50


@dataclass(frozen=True)
class Options:
    """By the server's names."""

    plan: str = ""
    ct_series: str = ""
    prescription_gy: float | None = None
    match_bones: bool = False
    same_patient: bool = False


class Review:
    def __init__(self, source: Source, on_error: Callable[[Exception], None]) -> None:
        self.source, self.options = source, Options()
        self.task, self.progress = Lane(on_error), Progress()
        self.display = FractionDisplay(on_error)
        self.files: list[CourseFile] = []
        self.needs_choice = False  # among several plans or planning CTs
        self.result: Reviewed | None = None
        self._remote: RemoteCourse | None = None
        self._outbox: tempfile.TemporaryDirectory[str] | None = None

    @property
    def lanes(self) -> list[Lane]:
        return [self.task, self.display.lane]

    def set_options(self, options: Options) -> None:
        """A verdict under other options must not stay in sight."""
        if options != self.options:
            self.task.cancel()
            self.options = options
            self._set_result(None)

    def choose_fraction(self, number: int) -> None:
        if self.result:
            self.display.choose(self.result, number)

    def cancel(self) -> None:
        self.task.cancel()

    def close(self) -> None:
        self.task.cancel()
        self._set_result(None)
        if self._remote:
            self._remote.forget()
        if self._outbox:
            self._outbox.cleanup()

    async def run(self, server: Server) -> str:
        self._set_result(None)
        await self._read_files()
        if self._remote and self._remote.server != server:
            self._remote.forget()
            self._remote = None
        remote = self._remote = self._remote or RemoteCourse(server)
        aliases, options = remote.anonymiser.aliases, asdict(self.options)
        options.update((name, aliases.of_uid(options[name])) for name in ("plan", "ct_series"))
        try:
            archive = await remote.review(self.files, options, self.progress)
        except ExplainedError as error:
            self.needs_choice |= error.code == SEVERAL_SERIES
            raise type(error)(in_panel_words(aliases.restored(str(error))), error.code) from error
        self._set_result(Reviewed(archive, remote.anonymiser, dict(file.patient for file in self.files)))
        return ""

    async def save_report(self, parent: Path) -> str:
        self.progress.report("Saving the report")
        folder = await in_thread(save_in_new_folder, parent, "review", self._finished().report_files())
        return f"The report is in {folder}."

    async def export_dicom(self, parent: Path) -> str:
        return f"The fraction's DICOM is in {await self._write_dicom(parent)}."

    async def send_dicom(self, send: Callable[[list[Path]], None]) -> str:
        """The files wait in a private folder, until the review ends."""
        self._outbox = self._outbox or tempfile.TemporaryDirectory(prefix="clearcone-")
        send(sorted((await self._write_dicom(Path(self._outbox.name))).iterdir()))
        return ""

    async def _write_dicom(self, parent: Path) -> Path:
        self.progress.report("Writing the DICOM")
        return await in_thread(save_in_new_folder, parent, "dicom", self._finished().dicom_files(self.display.number))

    async def _read_files(self) -> None:
        self.progress.report("Reading the files")
        paths, files = await self.source.paths(), []
        for start in range(0, len(paths), _BATCH_FILES):
            self.progress.share_done = start / len(paths)
            files += await in_thread(_course_files, paths[start : start + _BATCH_FILES])
        if not any(file.modality == "CT" for file in files):
            raise ExplainedError("There is no DICOM CT here. A review needs the planning CT and the CBCTs.")
        self.files = files

    def _set_result(self, result: Reviewed | None) -> None:
        self.result = result
        self.display.clear()
        if result:
            self.choose_fraction(len(result.fractions) - 1)

    def _finished(self) -> Reviewed:
        if not self.result:
            raise ExplainedError("Review the course first.")
        return self.result


def _course_files(paths: list[Path]) -> list[CourseFile]:
    return list(filter(None, map(CourseFile.read, paths)))
