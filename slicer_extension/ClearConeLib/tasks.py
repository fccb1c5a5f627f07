"""What the buttons start. Each task returns the sentence that tells how it went.

Comparisons, reports and exports take their settings from the finished volume's record, never from the sliders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path

from ClearConeLib.archive import Archive
from ClearConeLib.background import in_thread, pause
from ClearConeLib.case import Case
from ClearConeLib.comparison import Comparison, Site
from ClearConeLib.errors import ExplainedError
from ClearConeLib.identity import attribute_of, identity_of, with_identity
from ClearConeLib.parameters import Role, set_choices, set_chosen, set_values
from ClearConeLib.reference import Planning
from ClearConeLib.registration import add_registration
from ClearConeLib.results import Result, add_beside
from ClearConeLib.saving import save_in_new_folder
from ClearConeLib.settings import Settings
from ClearConeLib.streaming import Stream
from ClearConeLib.volumes import new_volume

_TABLE_CHECK_SECONDS = 0.05


async def translate(case: Case, settings: Settings, server_version: str) -> str:
    case.inspection.lane.cancel()
    set_choices(shown="sct")
    case.stream = Stream(case.remote, settings)
    try:
        sct = await case.stream.run(lambda: case.focus, server_version, case.progress)
    finally:
        case.stream = None
    set_chosen(Role.SCT, sct.node)
    case.inspection.start(sct)
    return "The synthetic CT is finished."


async def compare(case: Case, site: Site) -> str:
    sct, planning = case.finished_sct(), Planning.chosen(case.cbct)
    case.progress.report("Registering and comparing")
    archive = await _run(case, "compare", sct.settings, planning, **asdict(site))
    await sct.check_is_in(archive)
    comparison = await in_thread(Comparison, archive, case.cbct.grid, sct.settings, site)
    add_registration(case, comparison, planning)
    case.reference.comparison = comparison
    return "The planning CT is registered and compared." + _if_patients_differ(case, planning)


async def tune(case: Case, settings: Settings) -> str:
    case.progress.report("Trying pairs of η and T̃")
    best = (await _run(case, "tune", settings, Planning.chosen(case.cbct))).figures["best"]
    if not best:
        raise ExplainedError("No pair of η and T̃ keeps enough of this patient's anatomy, so the sliders stay.")
    set_choices(model=settings.model, shown="sct")
    set_values(**{name: best[name] for name in ("eta", "steps") if name in settings.values})
    return f"The sliders are set. There, small lesions keep {best['lesions_kept_percent']:.0f}% of their contrast."


async def fill(case: Case) -> str:
    sct, planning = case.finished_sct(), Planning.chosen(case.cbct)
    case.progress.report("Filling the field of view")
    archive = await _run(case, "export", sct.settings, planning)
    hu, grid = await in_thread(archive.volume, "sct.nii.gz")
    origin, _ = await in_thread(archive.volume, "origin.nii.gz")
    record = replace(sct.record, registration=planning.method)
    labels = new_volume("origin of filled voxels", origin, grid, kind="vtkMRMLLabelMapVolumeNode")
    add_beside(labels, case.cbct.node)
    volume = new_volume(f"filled sCT ({sct.settings})", hu, grid)
    set_chosen(Role.FILLED, Result.add(volume, "filled sCT", case.cbct, record, sct.settings.style_ct).node)
    set_choices(shown="filled")
    return "What the CBCT did not see is filled from the planning CT." + _if_patients_differ(case, planning)


async def save_report(case: Case, site: Site, parent: Path) -> str:
    reference, sct = case.reference, case.finished_sct()
    if not (last := reference.comparison) or (last.settings, last.site) != (sct.settings, site):
        await compare(case, site)
    case.progress.report("Saving the report")
    reference.score(sct)
    while reference.lane.is_busy:
        await pause(_TABLE_CHECK_SECONDS)
    if not (reference.comparison and reference.table) or case.finished_sct().node is not sct.node:
        raise ExplainedError("The table of errors is missing, so no report was saved. Compare again.")
    files = [(name, reference.comparison.archive.read(name)) for name in ("report.html", "metrics.json")]
    folder = await in_thread(save_in_new_folder, parent, "report", [*files, ("errors.csv", reference.table.as_csv())])
    return f"The report is in {folder}."


async def export_dicom(case: Case, parent: Path) -> str:
    sct, identity = case.finished_sct(), identity_of(case.cbct)
    filled = case.filled_in_view
    planning = Planning.chosen(case.cbct) if filled else None
    position = {name: value for name, value in identity.items() if name == "PatientPosition"}  # it orients the slices
    case.progress.report("Exporting DICOM")
    archive = await _run(case, "export", sct.settings, planning, identity=position)
    await (filled or sct).check_is_in(archive)
    files = (
        (f"CT{number:04}.dcm", with_identity(file, identity))
        for number, file in enumerate(archive.read_folder("dicom"), 1)
    )
    folder = await in_thread(save_in_new_folder, parent, "dicom", files)
    return " ".join([f"The DICOM series is in {folder}.", *_export_cautions(case, identity)])


async def _run(case: Case, task: str, settings: Settings, planning: Planning | None, **options: object) -> Archive:
    if planning:
        case.task_uses_ct, options["registration"] = True, planning.method
    return await case.remote.job({"task": task, **options}, settings, planning.ct if planning else None, case.progress)


def _if_patients_differ(case: Case, planning: Planning) -> str:
    patients = {attribute_of(scan.node, "PatientID") for scan in (case.cbct, planning.ct)} - {""}
    return " Take care: its patient ID is not the CBCT's." if len(patients) > 1 else ""


def _export_cautions(case: Case, identity: Mapping[str, str]) -> Iterator[str]:
    if not identity:
        yield "It names no patient, as the CBCT did not come from DICOM."
    elif "FrameOfReferenceUID" not in identity:
        yield "It has a new frame of reference, as the CBCT does not lie where its files put it."
    if "PatientPosition" not in identity:
        yield "It says head first, supine, as the CBCT states no position."
    if case.cbct.node.GetParentTransformNode():
        yield "It lies where the CBCT does without its parent transform."
