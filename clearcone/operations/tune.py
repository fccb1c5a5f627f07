"""The η and T̃ that suit one patient."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Unpack

from clearcone.config import write_json
from clearcone.formats.tuning_file import FORMAT_VERSION
from clearcone.operations.inputs import Cbct, paired, translated
from clearcone.operations.options import PlanningOptions, RegistrationChoice, ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.quality.measure import Measure
from clearcone.quality.tuning import Candidate, search
from clearcone.records.pairing import PatientMatch
from clearcone.records.registration import Method
from clearcone.reports.pictures import png
from clearcone.reports.tuning import heat_map


@dataclass(frozen=True)
class Tuning(Result):
    model: str
    candidates: list[Candidate]  # best first
    missed_anyway: list[Measure]  # checks of `commission` that no setting meets on this scan
    patient_match: PatientMatch | None  # None without a planning CT

    @property
    def best(self) -> Candidate | None:
        """None if no pair keeps enough of the anatomy."""
        return self.candidates[0] if self.candidates[0].allowed else None

    @property
    def figures(self) -> Figures:
        return {
            "format": FORMAT_VERSION,
            "model": self.model,
            "patient_match": self.patient_match,
            "best": self.best and asdict(self.best),
            "missed_anyway": [measure.figures for measure in self.missed_anyway],
            "table": [asdict(candidate) for candidate in self.candidates],
        }

    def _write_files(self, folder: Path) -> None:
        write_json(folder / "tuning.json", self.figures)
        (folder / "tuning.png").write_bytes(png(heat_map(self.candidates)))


def tune(
    cbct: Cbct,
    ct: ScanOrImage | None = None,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Tuning:
    """Find the η and T̃ that keep this patient's anatomy, and come closest to the CT or, without one, clean the most."""
    ready_share = 0.15 if ct is None else 0.5
    if ct is None:
        registered, match = None, None
        cbct, settings = translated(cbct, options, part_of(progress, 0, ready_share))
    else:
        pair = paired(cbct, ct, registration, same_patient, options, part_of(progress, 0, ready_share))
        cbct, settings, registered, match = pair.cbct, pair.settings, pair.ct, pair.patient_match
    found = search(cbct, registered, settings, part_of(progress, ready_share, 1))
    return Tuning(cbct.model.location, found.candidates, found.missed_anyway, match)
