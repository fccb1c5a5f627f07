"""Models' scores over a data set."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from clearcone.config import parsed, write_json
from clearcone.progress import Progress, silent
from clearcone.quality.evaluation.run import Evaluation, score_dataset
from clearcone.reports.evaluation import tables
from clearcone.settings import Settings


def evaluate(
    dataset: Path | str,
    out: Path | str,
    models: Sequence[str | Path] | None = None,
    *,
    eta: float | None = None,
    steps: int | None = None,
    fid: bool = True,
    device: str = "auto",
    progress: Progress = silent,
) -> Evaluation | None:
    """Score models, by default fgdm and stylenet, as the two papers do.

    Scores go to `out` as they are made, so the same call resumes. Under torchrun, only one process returns the result.
    """
    settings = parsed(Settings, {name: value for name, value in (("eta", eta), ("steps", steps)) if value is not None})
    out, models = Path(out), models or ("fgdm", "stylenet")
    evaluation = score_dataset(Path(dataset), out, models, settings, fid=fid, device=device, progress=progress)
    if evaluation:
        (out / "tables.md").write_text(tables(evaluation), encoding="utf-8")
        write_json(out / "evaluation.json", asdict(evaluation))
    return evaluation
