"""What the physicist's commands share: reading their scans, and running a task into a folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from clearcone.cli.display import progress_bar, quiet_libraries
from clearcone.files import atomic, check_is_new
from clearcone.progress import part_of
from clearcone.settings import Settings

if TYPE_CHECKING:
    from clearcone.assessment.comparison.compare import Options


@dataclass(frozen=True, kw_only=True)
class Assessment:
    cbct: Path
    out: Path
    model: str
    device: str
    hu_offset: float | None
    series: str | None
    settings: Settings = Settings()  # noqa: RUF009
    style_from: Path | None = None
    ct: Path | None = None
    registration: str = "deformable"
    transform: Path | None = None
    labels: Path | None = None

    def run(
        self, task: str, options: "Options | None" = None, identity: dict[str, str] | None = None
    ) -> dict[str, Any]:
        from clearcone.volumes.reading import read_volume

        check_is_new(self.out)
        with quiet_libraries():
            cbct = read_volume(self.cbct, series=self.series)
            ct, labels, style_ct = (
                read_volume(path) if path else None for path in (self.ct, self.labels, self.style_from)
            )

        from clearcone.assessment.comparison.compare import Options
        from clearcone.assessment.patient import Patient, PlanningCT
        from clearcone.assessment.registration.register import Method, Registration
        from clearcone.assessment.tasks import TASKS, Request
        from clearcone.pipeline.api import begin

        how = Registration.read(self.transform) if self.transform else Method(self.registration)
        with progress_bar(task.capitalize()) as progress, atomic(self.out) as draft:
            translation, settings = begin(
                cbct, self.model, self.settings, style_ct, self.hu_offset, self.device, part_of(progress, 0, 0.1)
            )
            patient = Patient(translation)
            planning = None if ct is None else PlanningCT(patient, ct, how, part_of(progress, 0.1, 0.6))
            options = replace(options or Options(), labels=labels)
            request = Request(
                patient=patient, settings=settings, planning=planning, options=options, identity=identity or {}
            )
            draft.mkdir()
            return TASKS[task](request, draft, part_of(progress, 0.6 if planning else 0.1, 1))

    def say_done(self) -> None:
        typer.echo(f"Wrote {self.out}: {', '.join(sorted(path.name for path in self.out.iterdir()))}")
