"""Whether a model keeps anatomy and HU on a site's own scans."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Unpack

from clearcone.config import read_json, write_json
from clearcone.course.sct_dose import PlannedDoses
from clearcone.errors import Code, InputError
from clearcone.files import atomic
from clearcone.formats.site import Site
from clearcone.operations.options import TranslationOptions, model_and_settings
from clearcone.operations.result import Figures
from clearcone.progress import Progress, silent
from clearcone.quality.commissioning.cases import find_cases
from clearcone.quality.commissioning.phantom_qa import CATPHAN_MODELS, PhantomQa
from clearcone.quality.commissioning.results import CheckedScans, ScanResult
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.commissioning.run import Translate, check_scans
from clearcone.records.scan import Scan
from clearcone.reports.pages import render
from clearcone.settings import Settings
from clearcone.synthesis.translated_cbct import TranslatedCbct

PAGE, FIGURES_NAME, FORMAT_VERSION = "report.html", "commission.json", 1
_MOST_IN_HEAD = 3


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
            "format": FORMAT_VERSION,
            "scans": [
                {
                    "scan": scan.name,
                    "role": scan.role,
                    **scan.about,
                    "notes": scan.notes,
                    "phantom": scan.phantom and asdict(scan.phantom),
                }
                for scan in checked.scans
            ],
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
        facts: dict[str, object] = {"Model": self.checked.model, "Scans": len(self.checked.scans)}
        for fact in ("machine", "protocol", "date"):
            values = {scan.about[fact] for scan in self.checked.scans if scan.role is not Role.CT} - {""}
            facts[fact.capitalize()] = "; ".join(sorted(values)) if len(values) <= _MOST_IN_HEAD else "See each scan"
        page = render("commissioning.html", facts=facts, result=self.checked)
        write_json(folder / FIGURES_NAME, self.figures)
        with atomic(folder / PAGE) as draft:
            draft.write_text(page, encoding="utf-8")


def check_holds_no_report(folder: Path) -> None:
    if (folder / PAGE).exists():
        raise InputError(f"{folder} holds a report already.", Code.OUTPUT_EXISTS, "Name another folder with --out.")


def commission(
    folder: Path | str,
    *,
    sweep: bool = True,
    earlier: Path | str | None = None,
    catphan: str | None = None,
    site: Site | Path | str | None = None,
    progress: Progress = silent,
    **options: Unpack[TranslationOptions],
) -> Commissioning:
    """Check on the scans under `folder` that a model keeps anatomy and HU. `sweep` adds the sliders' whole range.

    `earlier` is an earlier commissioning's folder, to hold a CatPhan against. `catphan` is its model, such as "504".
    """
    if catphan not in (None, *CATPHAN_MODELS):
        raise InputError(f"catphan must be one of {', '.join(CATPHAN_MODELS)}, not {catphan!r}.", Code.BAD_SETTING)
    earlier_scans = _phantom_scans_in(Path(earlier)) if earlier else []
    site = Site.of(site)
    cases, (model, settings) = find_cases(Path(folder)), model_and_settings(options)
    plans = PlannedDoses(Path(folder), site, model, settings)

    def check_phantom_or_dose(scan: ScanResult, translate: Translate) -> None:
        if scan.role is Role.PHANTOM:
            _add_phantom_qa(scan, translate(), settings, catphan, earlier_scans)
        elif scan.role is Role.CBCT:
            scan.measures[settings] += plans.errors_for(scan.header, translate)

    return Commissioning(check_scans(cases, model, settings, check_phantom_or_dose, sweep=sweep, progress=progress))


def _phantom_scans_in(path: Path) -> list[dict[str, Any]]:
    stored = read_json(path / FIGURES_NAME if path.is_dir() else path)
    is_readable = stored.get("format") == FORMAT_VERSION
    if not (is_readable and (scans := [scan for scan in stored.get("scans", []) if scan.get("phantom")])):
        raise InputError(f"{path} holds no analysis of a CatPhan that this release can read.", Code.BAD_SETTING)
    return scans


def _add_phantom_qa(
    scan: ScanResult,
    cbct: TranslatedCbct,
    settings: Settings,
    catphan: str | None,
    earlier: list[dict[str, Any]],
) -> None:
    before, after = (Scan(cbct.image(stack.hu), scan.header) for stack in (cbct.measured, cbct.sct(settings, silent)))
    scan.phantom = PhantomQa.of(before, after, catphan)
    alike = [
        one
        for one in earlier
        if (one["machine"], one["protocol"], one["phantom"]["catphan"])
        == (scan.header.machine, scan.header.protocol, scan.phantom.catphan)
    ]
    if alike:
        latest = max(alike, key=lambda one: one["date"])
        scan.phantom = scan.phantom.against(latest["phantom"])
        scan.notes.append(f"Its drift is from the scan of {latest['date'] or 'unknown date'}.")
    elif earlier:
        scan.notes.append("The earlier report has no scan of this machine, protocol and phantom, so there is no drift.")
    scan.measures[settings] += scan.phantom.measures
