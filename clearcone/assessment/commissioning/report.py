"""Writes a commissioning as one self-contained page, and as JSON."""

import base64
from dataclasses import asdict
from pathlib import Path

import jinja2

from clearcone import __version__
from clearcone.assessment.commissioning.check import Measure
from clearcone.assessment.commissioning.run import Commissioning
from clearcone.config import write_json
from clearcone.files import atomic

PAGE, FIGURES = "report.html", "commission.json"


def target_of(measure: Measure) -> str:
    if measure.at_most is not None:
        return f"≤ {measure.at_most:.3g}"
    return "" if measure.at_least is None else f"≥ {measure.at_least:.3g}"


def write_report(result: Commissioning, folder: Path) -> None:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    environment.filters |= {"target": target_of, "base64": lambda picture: base64.b64encode(picture).decode()}
    page = environment.get_template(PAGE).render(result=result, version=__version__)
    figures = [
        {"scan": scan.name, "eta": settings.eta, "steps": settings.steps, **asdict(measure), "passed": measure.passed}
        for scan in result.scans
        for settings, measures in scan.measures.items()
        for measure in measures
    ]
    about = {"model": result.model, "judged": result.settings[0].described(), "missing": result.missing()}
    with atomic(folder / PAGE) as page_draft, atomic(folder / FIGURES) as figures_draft:
        page_draft.write_text(page, encoding="utf-8")
        write_json(figures_draft, about | {"left_out": result.left_out, "figures": figures})
