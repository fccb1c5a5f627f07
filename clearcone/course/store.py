"""A review's folder. It keeps each finished fraction, so that a later run does only the new ones."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from pydantic import ValidationError

from clearcone.config import read_stored_json, write_json
from clearcone.course.results import FractionResult
from clearcone.digests import digest
from clearcone.errors import Code, InputError
from clearcone.files import atomic, check_is_new
from clearcone.formats.reading import read_volume
from clearcone.records.course import Course, Fraction
from clearcone.scratch import clear_abandoned

FORMAT_VERSION = 1
REVIEW_NAME, FRACTION_NAME, DOSE_NAME = "review.json", "fraction.json", "dose_on_planning_ct.nii.gz"


class Store:
    """`made_with` is all that a result depends on beside the course, such as the model and the site's limits."""

    def __init__(self, folder: Path, course: Course, made_with: object) -> None:
        self.folder = folder
        self._course = course.digest
        dose = course.dose and hashlib.sha256(sitk.GetArrayViewFromImage(course.dose.image)).digest()
        structures = course.structures and course.structures.uid
        self._basis = _digest(self._course, sorted(course.planning_image_uids), structures, dose, made_with)
        clear_abandoned(folder)
        if not (folder / REVIEW_NAME).exists():
            check_is_new(folder)
        elif read_stored_json(folder / REVIEW_NAME, FORMAT_VERSION).get("course") != self._course:
            lacks = "" if course.plan else ", and this export has no plan"
            cause = f"{folder} holds the review of another plan or planning CT{lacks}. Name a new folder."
            raise InputError(cause, Code.OUTPUT_EXISTS)

    def name_of(self, fraction: Fraction) -> str:
        """The name of its folder. It holds no number, so it stays when an earlier fraction arrives late."""
        header = fraction.header
        when = f"{header.acquired:%Y-%m-%d_%H%M}" if header.acquired else "undated"
        return f"{when}_{header.series_digest[:8]}"

    def has(self, fraction: Fraction) -> bool:
        return self._stored(self.folder / self.name_of(fraction), self._inputs(fraction)) is not None

    @contextmanager
    def writing(self, fraction: Fraction) -> Iterator[Path]:
        """A folder that becomes the fraction's, in place of an outdated one, if the block succeeds."""
        if not (self.folder / REVIEW_NAME).exists():
            self.write_figures({"fractions": []})  # so that a run that is killed now can go on
        target = self.folder / self.name_of(fraction)
        with atomic(target) as draft:
            draft.mkdir()
            yield draft
            shutil.rmtree(target, ignore_errors=True)

    def write_result(self, fraction: Fraction, result: FractionResult, draft: Path) -> None:
        about = {"format": FORMAT_VERSION, "basis": self._basis, "inputs": self._inputs(fraction)}
        write_json(draft / FRACTION_NAME, about | {"result": result.figures})

    def results(self, course: Course) -> tuple[list[FractionResult], list[str]]:
        """The valid results in order of time, even if their CBCT has left the export, and a line on each other one."""
        inputs = {self.name_of(fraction): self._inputs(fraction) for fraction in course.fractions}
        folders = [path.parent for path in sorted(self.folder.glob(f"[!.]*/{FRACTION_NAME}"))]
        found = {folder.name: self._stored(folder, inputs.get(folder.name)) for folder in folders}
        kept = (one for one in found.values() if one and one.series_uid not in course.left_out)
        current = sorted(kept, key=lambda one: (one.acquired or datetime.max, one.series_uid))
        return current, [self._outdated(name) for name, result in found.items() if not result]

    def dose_of(self, result: FractionResult) -> sitk.Image:
        return read_volume(self.folder / result.folder / DOSE_NAME)

    def write_figures(self, figures: dict[str, Any]) -> None:
        write_json(self.folder / REVIEW_NAME, {"format": FORMAT_VERSION, "course": self._course} | figures)

    def _inputs(self, fraction: Fraction) -> str:
        """Slices or a REG object that arrive later make the fraction new."""
        placement = fraction.placement
        pose = placement.transform and placement.transform.GetParameters()
        return _digest(
            sorted(fraction.image_uids),
            placement.by,
            pose,
            placement.doubt,
            fraction.patient_match,
            fraction.not_summed,
        )

    def _outdated(self, name: str) -> str:
        verdict = read_stored_json(self.folder / name / FRACTION_NAME, FORMAT_VERSION).get("result", {}).get("verdict")
        return (
            f"the fraction in {name}, which was {verdict} under other files or settings. Export it again to renew it."
        )

    def _stored(self, folder: Path, inputs: str | None) -> FractionResult | None:
        if (folder / FRACTION_NAME).exists():
            stored = read_stored_json(folder / FRACTION_NAME, FORMAT_VERSION)
            if stored.get("basis") == self._basis and inputs in (None, stored.get("inputs")):
                with suppress(ValidationError):
                    result = FractionResult.model_validate(stored.get("result"))
                    return result if result.folder == folder.name else None
        return None


def _digest(*parts: object) -> str:
    return digest(repr(parts))
