"""The η and T̃ that suit one patient."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Unpack

from clearcone.config import write_json
from clearcone.formats.tuning_file import FORMAT_VERSION
from clearcone.operations.inputs import Cbct, RegistrationChoice, paired
from clearcone.operations.options import ScanOrImage, TranslationOptions
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.quality.tuning import Candidate, ranked_candidates
from clearcone.records.pairing import PatientMatch
from clearcone.records.registration import Method
from clearcone.reports.pictures import png
from clearcone.reports.tuning import heat_map


@dataclass(frozen=True)
class Tuning(Result):
    model: str
    candidates: list[Candidate]  # best first
    patient_match: PatientMatch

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
            "table": [asdict(candidate) for candidate in self.candidates],
        }

    def _write_files(self, folder: Path) -> None:
        write_json(folder / "tuning.json", self.figures)
        (folder / "tuning.png").write_bytes(png(heat_map(self.candidates)))


def tune(
    cbct: Cbct,
    ct: ScanOrImage,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    progress: Progress = silent,
    **options: Unpack[TranslationOptions],
) -> Tuning:
    """Find the η and T̃ that suit this patient."""
    pair = paired(cbct, ct, registration, same_patient, options, part_of(progress, 0, 0.6))
    candidates = ranked_candidates(pair.cbct, pair.ct, pair.settings, part_of(progress, 0.6, 1))
    return Tuning(pair.cbct.model.location, candidates, pair.patient_match)
