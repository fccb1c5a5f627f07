"""Whether the plan still fits the patient, fraction by fraction."""

import gc
import shutil
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from clearcone import __version__
from clearcone.course.baseline import Baseline
from clearcone.course.dicom_out import write_dicom, write_summed_dose
from clearcone.course.fraction import FractionReview
from clearcone.course.results import FractionResult, Sum, Verdict
from clearcone.course.store import DOSE_NAME, Store
from clearcone.course.summed import SummedDose, treated
from clearcone.course.today import Today
from clearcone.course.view_out import write_view
from clearcone.errors import Code, InputError, explained
from clearcone.files import atomic
from clearcone.formats.dicom.course import read_course
from clearcone.formats.site import Site
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import planning_ct_in_hu
from clearcone.operations.options import PlanningOptions, model_and_settings
from clearcone.operations.result import Figures, Result
from clearcone.operations.warm_up import expect_registration
from clearcone.progress import Progress, part_of, silent
from clearcone.records.course import Course, Fraction, PlacedBy, Placement
from clearcone.records.registration import Method
from clearcone.reports.fraction_pictures import fraction_pictures
from clearcone.reports.pictures import jpeg
from clearcone.reports.review import PICTURE_NAMES, review_page
from clearcone.scratch import scratch_folder
from clearcone.settings import Settings
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation

_SHARED_WORK = 0.3  # of one fraction's, before the first and after the last


@dataclass(frozen=True, eq=False)
class Review(Result):
    fractions: list[FractionResult]  # in order of time
    summed: Sum | None
    notes: list[str]
    gaps: list[str]  # what could not be checked
    left_out: list[str]
    about: Figures  # the patient, the plan and the criteria
    new_count: int  # of the fractions that this run reviewed
    folder: Path

    @property
    def passed(self) -> bool:
        is_complete = not (self.left_out or self.gaps)
        return is_complete and all(fraction.verdict is Verdict.WITHIN for fraction in self.fractions)

    @property
    def figures(self) -> Figures:
        return self.about | {
            "fractions": [fraction.figures for fraction in self.fractions],
            "summed": self.summed and self.summed.figures,
            "notes": self.notes,
            "gaps": self.gaps,
            "left_out": self.left_out,
        }

    def _write_files(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)


def review(
    course: Course | Path | str,
    out: Path | str | None = None,
    *,
    plan: str | None = None,
    site: Site | Path | str | None = None,
    prescription_gy: float | None = None,
    match_bones: bool = False,
    for_viewer: bool = False,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Review:
    """Review each CBCT of a course against its plan.

    `course` is an export's folder, or comes from `read_course`. Fractions that `out` holds already are not done again.
    Without `out`, the files last as long as the result. `match_bones` ignores how the export places the CBCTs.
    `for_viewer` adds each fraction's structures, skins and doses as plain volumes.
    """
    if prescription_gy is not None and not 0 < prescription_gy < float("inf"):
        raise InputError("The prescription must be a dose above 0 Gy.", Code.BAD_SETTING)
    site, course = Site.of(site), course if isinstance(course, Course) else read_course(course, plan)
    if match_bones:
        matched = (replace(one, placement=Placement(PlacedBy.RIGID_MATCH)) for one in course.fractions)
        course = replace(course, fractions=tuple(matched))
    model, settings = model_and_settings(options)
    hu_offset, ct_hu_offset = options.get("hu_offset"), options.get("ct_hu_offset")
    made_with = (__version__, model.describe(settings), settings, site, prescription_gy, hu_offset, ct_hu_offset)
    with ExitStack() as files:
        store = Store(Path(out or files.enter_context(scratch_folder())), course, (*made_with, for_viewer))
        new = [fraction for fraction in course.fractions if not store.has(fraction)]
        shares = [(_SHARED_WORK + done) / (len(new) + 2 * _SHARED_WORK) for done in range(len(new) + 1)]
        device = str(model.runtime.device)
        baseline = Baseline(course, planning_ct_in_hu(course.planning_ct, ct_hu_offset), site, prescription_gy, device)
        translate, failed = partial(Translation, model=model, shading=settings.shading, hu_offset=hu_offset), []
        for fraction, start, end in zip(new, shares, shares[1:], strict=False):
            try:
                _review_fraction(
                    baseline, fraction, translate, settings, store, for_viewer, part_of(progress, start, end)
                )
            except (ValueError, RuntimeError, ArithmeticError, MemoryError) as error:
                progress(end)  # if it was this that cancelled the work, it does so again
                failed.append(f"the CBCT of {fraction.header.caption or 'unknown date'}: {explained(error)}")
            gc.collect()  # figures refer to themselves, and would keep each day's volumes
        result = _concluded(baseline, store, [*course.left_out.values(), *failed], len(new) - len(failed))
        progress(1)
        weakref.finalize(result, files.pop_all().close)
    return result


def _review_fraction(
    baseline: Baseline,
    fraction: Fraction,
    translate: Callable[..., Translation],
    settings: Settings,
    store: Store,
    for_viewer: bool,
    progress: Progress,
) -> None:
    expect_registration(Method.DEFORMABLE)
    cbct = TranslatedCbct(translate(fraction.read(), progress=part_of(progress, 0, 0.1)))
    today = Today.of(baseline, cbct, settings, fraction.placement, part_of(progress, 0.1, 0.55))
    del cbct  # it is half of the memory
    reviewed = FractionReview(baseline, today, part_of(progress, 0.55, 0.85))
    with store.writing(fraction) as folder:
        write_dicom(reviewed, fraction, folder / "dicom")
        if for_viewer:
            write_view(reviewed, folder / "view")
        if reviewed.first.dose:
            write_volume(today.deformation.carry_back(reviewed.first.dose), folder / DOSE_NAME)
        for name, figure in fraction_pictures(reviewed):
            (folder / f"{name}.jpg").write_bytes(jpeg(figure))
        store.write_result(fraction, reviewed.result(fraction, store.name_of(fraction)), folder)


def _concluded(baseline: Baseline, store: Store, left_out: list[str], new_count: int) -> Review:
    fractions, outdated = store.results(baseline.course)
    left_out += outdated
    if not fractions:
        raise InputError(" ".join(["No fraction could be reviewed.", *(f"Left out {why}" for why in left_out)]))
    counted = treated(fractions) if baseline.can_sum else []
    summed = SummedDose(baseline, counted, store.dose_of) if counted else None
    result = Review(
        fractions,
        summed.result if summed else None,
        baseline.notes,
        baseline.gaps,
        left_out,
        baseline.figures,
        new_count,
        store.folder,
    )
    if summed:
        with atomic(store.folder / "summed_dose.dcm") as draft:
            write_summed_dose(summed, baseline.course, draft)
    else:
        (store.folder / "summed_dose.dcm").unlink(missing_ok=True)
    paths = {one.folder: [store.folder / one.folder / f"{name}.jpg" for name in PICTURE_NAMES] for one in fractions}
    pictures = {folder: map(Path.read_bytes, filter(Path.exists, files)) for folder, files in paths.items()}
    with atomic(store.folder / "report.html") as draft:
        draft.write_text(review_page(baseline, fractions, pictures, summed, left_out), "utf-8")
    store.write_figures(result.figures)
    return result
