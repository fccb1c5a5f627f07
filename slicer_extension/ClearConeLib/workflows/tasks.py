"""What the buttons start. Each task returns the sentence that tells how it went.

Comparisons, reports and exports take their settings from the finished volume's record, never from the sliders.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ClearConeLib.background import in_thread, pause
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.dicom import with_patient
from ClearConeLib.scene.exported_patient import ExportedPatient
from ClearConeLib.scene.parameters import Role, chosen, set_choices, set_chosen, set_values
from ClearConeLib.scene.volumes import image_of, load_volume
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.planning import Planning
from ClearConeLib.server.settings import Settings
from ClearConeLib.workflows.case import Case
from ClearConeLib.workflows.comparison import Comparison, Site
from ClearConeLib.workflows.origin_map import add_origin_map
from ClearConeLib.workflows.registration import add_registration
from ClearConeLib.workflows.results import Result
from ClearConeLib.workflows.saving import save_in_new_folder
from ClearConeLib.workflows.streaming import Stream

ANCHORED_IS_NOT_COMPARED = "An anchored synthetic CT has its HU from the planning CT, so it is not scored against it."
_TABLE_CHECK_SECONDS = 0.05


async def translate(case: Case, settings: Settings, server_version: str) -> str:
    case.inspection.lane.cancel()
    set_choices(shown="sct")
    case.stream, case.task_uses_ct = Stream(case.remote, settings), settings.is_anchored
    try:
        sct = await case.stream.run(lambda: case.focus, server_version, case.progress)
    finally:
        case.stream = None
    set_chosen(Role.SCT, sct.node)
    case.inspection.start(sct)
    return "The synthetic CT is finished."


async def compare(case: Case, site: Site) -> str:
    sct, planning = case.finished_sct(), Planning.chosen(case.cbct.node)
    if sct.settings.is_anchored:
        raise ExplainedError(ANCHORED_IS_NOT_COMPARED)
    case.progress.report("Registering and comparing")
    archive = await _run(case, {"task": "compare", **asdict(site)}, sct.settings, planning)
    await sct.check_is_in(archive)
    comparison = await in_thread(Comparison, archive, case.cbct.grid, sct.settings, site)
    await add_registration(case, comparison, planning)
    case.reference.comparison = comparison
    return f"The planning CT is registered and compared. {archive.figures['patient']}"


async def tune(case: Case, settings: Settings) -> str:
    case.progress.report("Trying pairs of η and T̃")
    planning = Planning.chosen(case.cbct.node) if chosen(Role.PLANNING_CT) else None
    best = (await _run(case, {"task": "tune"}, settings, planning)).figures["best"]
    if not best:
        raise ExplainedError("No pair of η and T̃ keeps enough of this patient's anatomy, so the sliders stay.")
    set_choices(model=settings.model, shown="sct")
    set_values(**{name: best[name] for name in ("eta", "steps") if name in settings.values})
    aim = "come closest to the planning CT" if planning else "clean the most"
    return f"The sliders are set to {aim}. Small lesions keep {best['lesions_kept_percent']:.0f}% of their contrast."


async def fill(case: Case) -> str:
    sct, planning = case.finished_sct(), Planning.chosen(case.cbct.node)
    case.progress.report("Filling the field of view")
    archive = await _run(case, {"task": "export"}, sct.settings, planning)
    origin, grid = await in_thread(archive.volume, "origin.nii.gz")
    labels = await in_thread(image_of, origin)
    volume = await load_volume(f"filled sCT ({sct.settings.in_ascii})", *await in_thread(archive.volume, "sct.nii.gz"))
    add_origin_map(labels, grid, case.cbct.node)
    record = replace(sct.record, registration=planning.method)
    set_chosen(Role.FILLED, Result.add(volume, "filled sCT", case.cbct, record, sct.settings.style_ct).node)
    set_choices(shown="filled")
    return "What the CBCT did not see is filled from the planning CT."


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
    files = {
        "report.html": with_patient(reference.comparison.archive.read("report.html"), case.cbct.node),
        "metrics.json": reference.comparison.archive.read("metrics.json"),
        "errors.csv": reference.table.as_csv(),
    }
    folder = await in_thread(save_in_new_folder, parent, "report", files.items())
    return f"The report is in {folder}."


async def export_dicom(case: Case, parent: Path) -> str:
    sct, filled = case.finished_sct(), case.filled_in_view
    patient, planning = ExportedPatient(case.cbct), Planning.chosen(case.cbct.node) if filled else None
    case.progress.report("Exporting DICOM")
    archive = await _run(case, {"task": "export"}, sct.settings, planning, patient.aliases)
    await (filled or sct).check_is_in(archive)
    files = (
        (f"CT{number:04}.dcm", patient.write_into(file, archive.figures["attributes_from_cbct"]))
        for number, file in enumerate(archive.read_folder("dicom"), 1)
    )
    folder = await in_thread(save_in_new_folder, parent, "dicom", files)
    return " ".join([f"The DICOM series is in {folder}.", *archive.figures["notes"], *_export_cautions(case, patient)])


async def _run(
    case: Case,
    task: Mapping[str, Any],
    settings: Settings,
    planning: Planning | None,
    export_aliases: Aliases | None = None,
) -> Archive:
    case.task_uses_ct = bool(planning) or settings.is_anchored
    return await case.remote.job(task, settings, planning, case.progress, export_aliases)


def _export_cautions(case: Case, patient: ExportedPatient) -> Iterator[str]:
    if patient.source and not patient.keeps_frame:
        yield "It has a new frame of reference, as the CBCT does not lie where its files put it."
    if case.cbct.node.GetParentTransformNode():
        yield "It lies where the CBCT does without its parent transform."
