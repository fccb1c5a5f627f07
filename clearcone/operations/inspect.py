"""What can be said about a synthetic CT without a planning CT."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import SimpleITK as sitk

from clearcone.config import write_json
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import Cbct, translated
from clearcone.operations.options import TranslationOptions
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.records.scan import Scan
from clearcone.synthesis.expected_error import expected_error_hu
from clearcone.synthesis.findings import Finding, find
from clearcone.synthesis.translation import Output
from clearcone.threads import beside


@dataclass(frozen=True, eq=False)
class Inspection(Result):
    sct: Scan
    findings: list[Finding]
    expected_error: sitk.Image
    coverage: sitk.Image  # 2 where the CBCT saw well, 1 where it saw badly, and 0 where it did not see

    @property
    def figures(self) -> Figures:
        return {"findings": [asdict(finding) for finding in self.findings]}

    def _write_files(self, folder: Path) -> None:
        write_volume(self.sct, folder / "sct.nii.gz")
        write_volume(self.expected_error, folder / "expected_error.nii.gz")
        write_volume(self.coverage, folder / "coverage.nii.gz")
        write_json(folder / "findings.json", self.figures)


def inspect(cbct: Cbct, *, progress: Progress = silent, **options: Unpack[TranslationOptions]) -> Inspection:
    """Say where the synthetic CT may be wrong, without a planning CT."""
    cbct, settings = translated(cbct, options, part_of(progress, 0, 0.2))
    sct = cbct.sct(settings, part_of(progress, 0.2, 0.8))
    findings = beside(find, cbct, sct)
    corrected = cbct.result(settings, part_of(progress, 0.8, 0.9), Output.CORRECTED)
    expected_error = cbct.image(expected_error_hu(cbct.measured, corrected, sct))
    coverage = cbct.view.to_image(cbct.coverage.seen.astype(np.uint8) + cbct.coverage.well_seen)
    return Inspection(cbct.as_scan(sct, settings), findings.result(), expected_error, coverage)
