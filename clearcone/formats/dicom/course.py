"""Finds a course in an export, by the references between its objects."""

from collections.abc import Iterable
from pathlib import Path

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.dose import read_dose
from clearcone.formats.dicom.export_folder import DicomObject, ExportFolder
from clearcone.formats.dicom.fractions import fractions_of, is_called_cbct
from clearcone.formats.dicom.plan import read_plan
from clearcone.formats.dicom.reading import read_series
from clearcone.formats.dicom.series import Series
from clearcone.formats.dicom.structure_set import drawn_on, is_drawn_on, read_structure_set
from clearcone.records.contours import StructureSet
from clearcone.records.course import Course
from clearcone.records.dose import Dose
from clearcone.records.header import Kind
from clearcone.records.pairing import check_belongs_to
from clearcone.records.plan import Plan


def read_course(
    folder: Path | str,
    plan: str | None = None,
    *,
    patient: str | None = None,
    ct_series: str | None = None,
    same_patient: bool = False,
) -> Course:
    """Read a planning system's export, at any depth under `folder`.

    Where there are several, `plan` chooses by label or UID, `patient` by ID, and `ct_series` by number or UID.
    """
    export = _one_patient(ExportFolder.read(Path(folder)), patient, plan)
    chosen = _plan_among(export.of_modality("RTPLAN"), plan)
    return course_of(export, chosen, planning_series(export, chosen, ct_series), same_patient=same_patient)


def course_of(export: ExportFolder, plan: Plan | None, ct: Series, *, same_patient: bool = False) -> Course:
    """With every other scan of the export as a fraction."""
    notes, gaps = list(plan.cautions) if plan else [], list[str]()
    structures = _newest(structure_sets_of(export, plan, ct), notes)
    dose = _dose_of(plan, export, gaps) if plan else None
    if not structures:
        lack = "The export lacks the structures, so there are no volumes, DVHs, goals or density overrides."
        (gaps if plan else notes).append(lack)
    for what, part in (("plan", plan), ("structure set", structures), ("dose", dose)):
        if part:
            check_belongs_to(what, part.header, ct.header, same_patient=same_patient)
    fractions, left_out = fractions_of(export, ct, plan, same_patient)
    if not fractions:
        causes = (f"Left out {why}" for why in left_out.values())
        raise InputError(" ".join(["The export holds no CBCT to review.", *causes]))
    return Course(
        read_series(ct), fractions, structures, plan, dose, ct.image_uids, tuple(notes), left_out, tuple(gaps)
    )


def _one_patient(export: ExportFolder, patient: str | None, plan: str | None) -> ExportFolder:
    """A patient is whoever has planning data. A stray CBCT of somebody else is left out later, by name."""
    plans = export.of_modality("RTPLAN")
    scans = [one.header for one in export.scans]
    planning = [one.header for one in (*plans, *export.of_modality("RTSTRUCT"))]
    planning += [header for header in scans if header.kind is Kind.CT]
    found = {header.patient_id: header for header in planning or scans}
    by_plan = {one.header.patient_id for one in plans if plan in _names_of(one)}
    implied = by_plan if len(by_plan) == 1 else set(found)
    chosen = found.keys() & {patient} if patient else implied
    if len(chosen) != 1:
        listed = (f"{name!r} ({header.identity.get('PatientName', 'no name')})" for name, header in found.items())
        raise _choice("patient", patient, listed, "--patient, by ID")
    return export.without_patients(found.keys() - chosen)


def _plan_among(plans: list[DicomObject], choice: str | None) -> Plan | None:
    chosen = [one for one in plans if choice in (None, *_names_of(one))]
    if len(chosen) == 1:
        return read_plan(chosen[0].path)
    if not (plans or choice):
        return None
    listed = (
        f"{one.file.get('RTPlanLabel', '')!r} ({one.file.get('ApprovalStatus') or 'no status'}, UID {one.uid})"
        for one in chosen or plans
    )
    raise _choice("plan", None if chosen else choice, listed, "--plan, by its label or UID")


def _names_of(plan: DicomObject) -> tuple[str, str]:
    return str(plan.file.get("RTPlanLabel", "")), plan.uid


def structure_sets_of(export: ExportFolder, plan: Plan | None, ct: Series | None = None) -> list[DicomObject]:
    """The one that the plan names; else those that can have been drawn on `ct`."""
    drawn = export.of_modality("RTSTRUCT")
    if plan and plan.structure_set_uid:
        return [one for one in drawn if one.uid == plan.structure_set_uid]
    return [one for one in drawn if not ct or is_drawn_on(one.file, ct) or not drawn_on(one.file)]


def doses_of(export: ExportFolder, plan: Plan) -> list[DicomObject]:
    return [one for one in export.of_modality("RTDOSE") if plan.uid in one.refers_to("ReferencedRTPlanSequence")]


def planning_series(export: ExportFolder, plan: Plan | None, choice: str | None = None) -> Series:
    """That of the structures; else a CT in the plan's frame; else the only CT."""
    drawn = structure_sets_of(export, plan)
    cts = [one for one in export.scans if one.header.kind is not Kind.CBCT]
    if plan:
        cts = [one for one in cts if plan.header.frame_of_reference_uid in ("", one.header.frame_of_reference_uid)]
    referenced = [scan for scan in cts if any(scan.header.series_uid in drawn_on(one.file) for one in drawn)]
    referenced = referenced or [scan for scan in cts if any(is_drawn_on(one.file, scan) for one in drawn)]
    if choice:
        chosen = [one for one in cts if choice in (one.header.series_number, one.header.series_uid)]
    elif plan and plan.structure_set_uid and any(drawn_on(one.file) for one in drawn) and not referenced:
        advice = "If it is there under other UIDs, name it with --ct-series."
        raise InputError("The export lacks the planning CT that the plan's structures were drawn on.", advice=advice)
    else:
        fan_beam = [one for one in cts if one.header.kind is Kind.CT]
        chosen = referenced or [one for one in fan_beam or cts if not is_called_cbct(one.header)] or cts
    if not cts:
        raise InputError("The export holds no planning CT" + (" in the plan's frame of reference." if plan else "."))
    if len(chosen) != 1:
        raise _choice("planning CT", None if chosen else choice, map(str, chosen or cts), "--ct-series")
    return chosen[0]


def _newest(own: list[DicomObject], notes: list[str]) -> StructureSet | None:
    if not own:
        return None
    newest = max(own, key=lambda one: one.date_and_time("StructureSet"))
    structures = read_structure_set(newest.path)
    if len(own) > 1:
        notes.append(f"Of {len(own)} structure sets on the planning CT, the newest is used: {structures.label!r}.")
    return structures


def _dose_of(plan: Plan, export: ExportFolder, gaps: list[str]) -> Dose | None:
    try:
        return read_dose([one.path for one in doses_of(export, plan)], plan)
    except InputError as error:
        if not plan.unmodelled:
            gaps.append(f"{error.cause} So ClearCone's own dose stands in, which can be several per cent off.")
        return None


def _choice(what: str, missing: str | None, listed: Iterable[str], option: str) -> InputError:
    problem = f"There is no {what} {missing!r}, but only" if missing else f"There are several {what}s"
    return InputError(f"{problem}: {'; '.join(listed) or 'none'}.", Code.SEVERAL_SERIES, f"Choose one with {option}.")
