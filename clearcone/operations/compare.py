"""How right a synthetic CT is, against the planning CT."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from clearcone.config import updated, write_json
from clearcone.formats.density_csv import read_density_table
from clearcone.formats.site import Site
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import Cbct, Labels, paired, structures_on
from clearcone.operations.options import PlanningOptions, RegistrationChoice, ScanOrImage
from clearcone.operations.register import Alignment
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.quality.comparison.change import Change
from clearcone.quality.comparison.compare import ScoredScans, Scores
from clearcone.quality.comparison.metrics import FREQUENCY_EDGES_PER_MM, TISSUES_HU, tissue_labels
from clearcone.quality.comparison.thickness import GANTRY_DEGREES, beam_position
from clearcone.quality.measure import Measure
from clearcone.records.density_table import DensityTable
from clearcone.records.registration import Method
from clearcone.records.scan import Scan
from clearcone.reports.comparison import comparison_page
from clearcone.synthesis.findings import Finding, find, registration_findings
from clearcone.threads import beside


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    sct: Scan
    derivation: str
    sct_verdict: list[Measure]  # is the sCT right, against the deformed CT
    change_verdict: list[Measure]  # has the patient changed, under the rigid alignment
    findings: list[Finding]
    alignment: Alignment
    _scored: ScoredScans = field(repr=False)

    @property
    def verdict(self) -> list[Measure]:
        return [*self.sct_verdict, *self.change_verdict]

    @property
    def change(self) -> Change:
        return self._scored.change

    @property
    def passed(self) -> bool:
        return all(measure.passed for measure in self.verdict)

    @property
    def conclusion(self) -> str:
        causes = {
            "the synthetic CT differs from the CT": self.sct_verdict,
            "the patient has changed or is not aligned surely": self.change_verdict,
        }
        missed = [cause for cause, measures in causes.items() if not all(one.passed for one in measures)]
        return f"Outside tolerance: {', and '.join(missed)}." if missed else "Within tolerance."

    @property
    def cbct_scores(self) -> Scores:
        return self._scored.scores["cbct"]

    @property
    def sct_scores(self) -> Scores:
        return self._scored.scores["sct"]

    @property
    def structures_not_compared(self) -> list[str]:
        """Those with no voxel where the CBCT saw the body well."""
        members = self.alignment.labels.members if self.alignment.labels else ()
        return [member.name for member in members if member.name not in self.sct_scores.structures]

    @property
    def figures(self) -> Figures:
        return {name: asdict(scores) for name, scores in self._scored.scores.items()} | {
            "passed": self.passed,
            "conclusion": self.conclusion,
            "verdict": [measure.figures for measure in self.verdict],
            "change": asdict(self.change),
            "findings": [str(finding) for finding in self.findings],
            "derivation": self.derivation,
            "patient": self.alignment.patient_match.sentence,
            "registration": self.alignment.figures,
            "structures_not_compared": self.structures_not_compared,
            "point_mm": self._scored.point_mm,
            "patient_position": self._scored.beams.position,
            "gantry_degrees": GANTRY_DEGREES.tolist(),
            "density_table": self._scored.table.name,
            "density_points": list(zip(self._scored.table.hu, self._scored.table.density, strict=True)),
            "frequency_edges_per_mm": FREQUENCY_EDGES_PER_MM.round(3).tolist(),
            "tissue_labels": {name: label for label, name in enumerate(TISSUES_HU, 1)},
        }

    def _write_files(self, folder: Path) -> None:
        figures, volumes = self.figures, beside(self._write_volumes, folder)
        try:
            write_json(folder / "metrics.json", figures)
            page = comparison_page(self._scored, self.sct.header, self.sct_verdict, self.change_verdict, figures)
            (folder / "report.html").write_text(page, "utf-8")
        finally:
            volumes.result()

    def _write_volumes(self, folder: Path) -> None:
        scored = self._scored
        self.alignment._write_files(folder)
        write_volume(self.sct, folder / "sct.nii.gz")
        arrays: dict[str, NDArray[Any]] = {
            "cbct": scored.scans["cbct"].hu.astype(np.int16),
            "compared_region": scored.region.astype(np.uint8),
            "tissues": tissue_labels(scored.ct.hu, scored.region),
        }
        for name, voxels in arrays.items():
            write_volume(scored.view.to_image(voxels), folder / f"{name}.nii.gz")


def compare(
    cbct: Cbct,
    ct: ScanOrImage,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    labels: Labels | None = None,
    point_mm: Sequence[float] | None = None,
    site: Site | Path | str | None = None,
    density_table: DensityTable | Path | str | None = None,
    tolerances: Mapping[str, float] | None = None,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Comparison:
    """Report how right the synthetic CT is, against the planning CT.

    `labels` lies on the planning CT, and `point_mm` in the CBCT. `density_table` and `tolerances` go over the site's.
    """
    site = Site.of(site)
    limits = updated(site.tolerances, tolerances or {})
    table = read_density_table(Path(density_table)) if isinstance(density_table, str | Path) else density_table
    structures = structures_on(labels, cbct, ct, same_patient)
    pair = paired(cbct, ct, registration, same_patient, options, part_of(progress, 0, 0.6))
    alignment = Alignment.of(pair, structures)
    sct = pair.cbct.sct(pair.settings, part_of(progress, 0.6, 0.7))
    found = beside(find, pair.cbct, sct)
    position = beam_position(pair.cbct.source.header.patient_position, pair.ct_header.patient_position)
    scored = ScoredScans(
        pair.cbct,
        sct,
        pair.ct,
        alignment.labels,
        point_mm,
        position,
        table or site.density_table,
        part_of(progress, 0.7, 0.9),
    )
    derivation = pair.cbct.translation.derivation(pair.settings).description
    scan = pair.cbct.as_scan(sct, pair.settings)
    findings = [*scored.change.findings, *registration_findings(alignment.registration), *found.result()]
    return Comparison(
        scan, derivation, scored.verdict(limits), scored.change.verdict(limits), findings, alignment, scored
    )
