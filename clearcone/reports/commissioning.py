"""Writes a commissioning as one self-contained page, and as JSON."""

from dataclasses import asdict
from pathlib import Path

from clearcone.quality.commissioning.run import Commissioning
from clearcone.reports.pages import render
from clearcone.config import write_json
from clearcone.files import atomic

PAGE, FIGURES = "report.html", "commission.json"


def write_report(result: Commissioning, folder: Path) -> None:
    page = render("commissioning.html", result=result)
    figures = [
        {"scan": scan.name, "eta": settings.eta, "steps": settings.steps, **asdict(measure), "passed": measure.passed}
        for scan in result.scans
        for settings, measures in scan.measures.items()
        for measure in measures
    ]
    about = {"model": result.model, "judged": result.settings[0].described(), "missing": result.missing()}
    write_json(folder / FIGURES, about | {"left_out": result.left_out, "figures": figures})
    with atomic(folder / PAGE) as draft:
        draft.write_text(page, encoding="utf-8")
