"""A model for one scanner, from an archive of its past patients."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from clearcone.adaptation.archive import PastPatient, digest_of, find_patients
from clearcone.adaptation.gathering import Gathered, gather
from clearcone.adaptation.patient_slices import LeftOut
from clearcone.adaptation.runs import SHADING_SHARE, Runs
from clearcone.adaptation.trial import HeldOut
from clearcone.adaptation.verdict import verdict
from clearcone.compute.process_group import join_process_group
from clearcone.config import read_json, write_json
from clearcone.errors import InputError
from clearcone.files import check_is_new
from clearcone.operations.options import DEFAULT_MODEL, ModelChoice
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.quality.measure import Measure
from clearcone.reports.pages import render
from clearcone.synthesis.model import Model, load_model
from clearcone.training.cache import SliceCache
from clearcone.training.loop import Report
from clearcone.training.run import checkpoint_of, train
from clearcone.translators.bundles import CARD
from clearcone.units import AIR_HU, HU_PER_ATTENUATION

FORMAT_VERSION = 1
PAGE, DEFAULT_MINUTES = "report.html", 20.0
_PLAN = "adaptation.json"
_SAMPLED_CT_SLICES = 64
_GATHERED_AT, _TRAINED_AT = 0.15, 0.85


@dataclass(frozen=True)
class Adaptation(Result):
    start: str
    name: str
    paired: bool
    steps: tuple[int, int]  # of the shading, and of the translator
    gathered: Gathered
    held_out: list[HeldOut]

    @property
    def verdict(self) -> list[Measure]:
        return verdict(self.held_out)

    @property
    def passed(self) -> bool:
        """Only then was the model written."""
        return all(measure.passed for measure in self.verdict)

    @property
    def summary(self) -> str:
        gathered, how = self.gathered, "with their planning CT" if self.paired else "without pairs"
        learnt = (
            f"{self.start} learnt from {gathered.training_slices} CBCT slices of {gathered.training_patients} of the "
            f"archive's patients, {how}, in {self.steps[0]} steps for shading and {self.steps[1]} for the translator."
        )
        if gathered.is_lone:
            return (
                f"{learnt} It was checked only on other slices of the same scan, which says little of other patients."
            )
        return f"{learnt} It was checked on {len(self.held_out)} more."

    @property
    def figures(self) -> Figures:
        return {
            "format": FORMAT_VERSION,
            "model": self.name,
            "passed": self.passed,
            "summary": self.summary,
            "scans_left_out": self.gathered.scans_left_out,
            "verdict": [measure.figures for measure in self.verdict],
            "held_out": [
                {
                    "about": one.about,
                    "notes": one.notes,
                    "before": [measure.figures for measure in one.before.values()],
                    "after": [measure.figures for measure in one.after.values()],
                }
                for one in self.held_out
            ],
        }

    def _write_files(self, folder: Path) -> None:
        write_json(folder / "adaptation.json", self.figures)
        page = render("adaptation.html", facts={"New model": self.name, "Made from": self.start}, result=self)
        (folder / PAGE).write_text(page, encoding="utf-8")


def report_folder_of(output: Path) -> Path:
    """It shows patients, so it does not lie in the model, which may be passed on."""
    return output.with_name(f"{output.name}.report")


def check_outputs_are_new(output: Path) -> None:
    """A model that was not written leaves its report, which is not to be overwritten either."""
    check_is_new(output)
    check_is_new(report_folder_of(output))


def adapt(
    archive: Path | str,
    output: Path | str,
    *,
    model: ModelChoice = DEFAULT_MODEL,
    minutes: float = DEFAULT_MINUTES,
    steps: int | None = None,
    device: str = "auto",
    left_out: LeftOut = lambda scan, cause: None,
    announce: Callable[[str], None] = lambda sentence: None,
    progress: Progress = silent,
    report: Report = lambda row: None,
) -> Adaptation | None:
    """Train `model` on the patients under `archive` for some `minutes`. The same call resumes a run that was killed.

    The report goes to `OUTPUT.report`, and the new model to `output` if it `passed`. `left_out` is told of each scan
    that cannot be used, and `announce` of each stage. Under torchrun, only the first process returns the result.
    """
    check_outputs_are_new(output := Path(output).resolve())
    work = checkpoint_of(output).parent
    cache, shading, candidate = work / "slices", work / "shading", work / "model" / output.name
    with join_process_group(device) as processes:
        start = load_model(model, str(processes.device))
        runs, patients = Runs.of(start, minutes, steps), find_patients(Path(archive))
        if not any(patient.cbcts for patient in patients):
            raise InputError(f"{archive} holds no CBCT. Image files need `cbct` or `ct` in their names.")
        say = announce if processes.is_leader else lambda sentence: None
        say("Going on with the run that was stopped." if (work / _PLAN).exists() else "Preparing the patients' slices.")
        processes.wait_for_all()
        _begin_or_resume(work, start, patients)
        shown = part_of(progress, 0, _GATHERED_AT)
        try:
            gathered = gather(patients, cache, start, processes, paired=runs.paired, left_out=left_out, progress=shown)
        except InputError:
            shutil.rmtree(work, ignore_errors=True)  # only another archive can help, and that starts anew
            raise
        training = part_of(progress, _GATHERED_AT, _TRAINED_AT)
        for config, folder, init, span in (
            (runs.shading, shading, start.shading_model, (0.0, SHADING_SHARE)),
            (runs.translator, candidate, start, (SHADING_SHARE, 1.0)),
        ):
            if not folder.exists():
                say(f"Training the {'shading correction' if config.is_shading else 'translator'}.")
                shown = part_of(training, *span)
                train(
                    config,
                    cache,
                    folder,
                    init=init.bundle.folder,
                    shading=shading,
                    device=device,
                    progress=shown,
                    report=report,
                )
            processes.wait_for_all()
    if not processes.is_leader:
        return None
    say("Commissioning the old and the new model on what was held out.")
    new = load_model(candidate, device)
    held_out = _commission(gathered, (start, new), cache, part_of(progress, _TRAINED_AT, 1))
    first, second = (one.bundle.metadata()["training_steps"] for one in (new.shading_model, new))
    result = Adaptation(start.name, output.name, runs.paired, (first, second), gathered, held_out)
    result.write(report_folder_of(output))
    if result.passed:
        _add_to_card(candidate, result)
        candidate.replace(output)
    shutil.rmtree(work)
    return result


def _begin_or_resume(work: Path, start: Model, patients: Sequence[PastPatient]) -> None:
    """The folder holds patients' slices until the run ends, so only this user can open it."""
    scans = [digest_of(scan) for patient in patients for scan in (*patient.cbcts, *patient.cts)]
    plan, path = {"format": FORMAT_VERSION, "weights": start.weights_hash, "scans": scans}, work / _PLAN
    if path.exists() and read_json(path) != plan:
        raise InputError(
            f"{work} is of a run on other scans, or from another model. Name another output, or delete it."
        )
    work.mkdir(mode=0o700, parents=True, exist_ok=True)
    (work / "slices").mkdir(exist_ok=True)
    write_json(path, plan)


def _commission(gathered: Gathered, models: tuple[Model, Model], cache: Path, progress: Progress) -> list[HeldOut]:
    torch.manual_seed(0)
    attenuation = SliceCache.open(cache).train.draw(_SAMPLED_CT_SLICES, torch.device("cpu"))
    ct_hu = attenuation.numpy() * HU_PER_ATTENUATION + AIR_HU
    held_out = []
    for cbct, patient in gathered.held_out:
        held_out.append(HeldOut.of(cbct, patient, models, cache, ct_hu, is_lone=gathered.is_lone))
        progress(len(held_out) / len(gathered.held_out))
    return held_out


def _add_to_card(bundle: Path, result: Adaptation) -> None:
    head = (bundle / CARD).read_text(encoding="utf-8").partition("## Figures")[0]
    figures = "".join(f"    {measure}\n" for measure in result.verdict)
    limits = "It is for the scanner and protocols that it learnt from. Run `clearcone commission` before any other use."
    (bundle / CARD).write_text(
        f"{head}## Figures\n\n{result.summary}\n\n{figures}\n## Limits\n\n{limits}\n", encoding="utf-8"
    )
