"""What the physicist's commands share: reading their scans, and running a task into a folder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from clearcone.registration.process import start_ahead
from clearcone.cli.display import progress_bar, quiet_libraries
from clearcone.cli.options import PlanningOptions, ScanOptions, SettingOptions
from clearcone.files import atomic, check_is_new
from clearcone.progress import part_of

if TYPE_CHECKING:
    from clearcone.quality.comparison.compare import Options


@dataclass(frozen=True)
class Inputs:
    scan: ScanOptions
    chosen: SettingOptions = SettingOptions()  # noqa: RUF009
    ct: Path | None = None
    planning: PlanningOptions = PlanningOptions()  # noqa: RUF009
    labels: Path | None = None


def assess(
    task: str, inputs: Inputs, out: Path, options: "Options | None" = None, identity: dict[str, str] | None = None
) -> dict[str, Any]:
    """Run a task, and return its figures."""
    from clearcone.formats.reading import read_volume

    scan, settings, transform = inputs.scan, inputs.chosen.settings(), inputs.planning.transform
    check_is_new(out)
    if inputs.ct and not transform and inputs.planning.registration != "none":
        start_ahead()
    with quiet_libraries():
        cbct = read_volume(scan.cbct, series=scan.series)
        ct = read_volume(inputs.ct, series=inputs.planning.ct_series) if inputs.ct else None
        labels, style_ct = (read_volume(path) if path else None for path in (inputs.labels, inputs.chosen.style_from))

    from clearcone.quality.comparison.compare import Options
    from clearcone.synthesis.translated_cbct import Patient, PlanningCT
    from clearcone.registration.register import Method, Registration
    from clearcone.operations.tasks import TASKS, Request
    from clearcone.operations.translate import begin

    how = Registration.read(transform) if transform else Method(inputs.planning.registration)
    with progress_bar(task.capitalize()) as progress, atomic(out) as draft:
        translation, settings = begin(
            cbct, scan.model, settings, style_ct, scan.hu_offset, scan.device, part_of(progress, 0, 0.1)
        )
        patient = Patient(translation)
        planning = None if ct is None else PlanningCT(patient, ct, how, part_of(progress, 0.1, 0.6))
        options = replace(options or Options(), labels=labels)
        request = Request(
            patient=patient, settings=settings, planning=planning, options=options, identity=identity or {}
        )
        draft.mkdir()
        return TASKS[task](request, draft, part_of(progress, 0.6 if planning else 0.1, 1))


def list_files(out: Path) -> None:
    typer.echo(f"Wrote {out}: {', '.join(sorted(path.name for path in out.iterdir()))}")
