"""Whether a model keeps anatomy and HU on a site's own scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from clearcone.config import write_json
from clearcone.errors import Code, InputError
from clearcone.files import atomic
from clearcone.operations.options import TranslationOptions, model_and_settings
from clearcone.operations.result import Figures
from clearcone.progress import Progress, silent
from clearcone.quality.commissioning.cases import find_cases
from clearcone.quality.commissioning.run import CheckedScans, check_scans
from clearcone.reports.pages import render

PAGE = "report.html"


@dataclass(frozen=True)
class Commissioning:
    checked: CheckedScans

    @property
    def passed(self) -> bool:
        return all(measure.passed is not False for _, measure in self.checked.judged())

    @property
    def figures(self) -> Figures:
        checked = self.checked
        return {
            "model": checked.model,
            "judged": checked.settings[0].model_dump(),
            "passed": self.passed,
            "missing": checked.missing(),
            "left_out": checked.left_out,
            "figures": [
                {"scan": scan.name, "eta": settings.eta, "steps": settings.steps, **measure.figures}
                for scan in checked.scans
                for settings, measures in scan.measures.items()
                for measure in measures
            ],
        }

    def write(self, folder: Path | str) -> None:
        """Write the report into a folder that holds none yet."""
        check_holds_no_report(folder := Path(folder))
        facts = {"Model": self.checked.model, "Scans": len(self.checked.scans)}
        page = render("commissioning.html", facts=facts, result=self.checked)
        write_json(folder / "commission.json", self.figures)
        with atomic(folder / PAGE) as draft:
            draft.write_text(page, encoding="utf-8")


def check_holds_no_report(folder: Path) -> None:
    if (folder / PAGE).exists():
        raise InputError(f"{folder} holds a report already.", Code.OUTPUT_EXISTS, "Name another folder with --out.")


def commission(
    folder: Path | str, *, sweep: bool = True, progress: Progress = silent, **options: Unpack[TranslationOptions]
) -> Commissioning:
    """Check on the scans under `folder` that a model keeps anatomy and HU. `sweep` adds the sliders' whole range."""
    cases = find_cases(Path(folder))
    return Commissioning(check_scans(cases, *model_and_settings(options), sweep=sweep, progress=progress))
