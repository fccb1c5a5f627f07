"""The physicist's tasks on the server: their parameters, and their files as one ZIP archive."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import SimpleITK as sitk
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from clearcone.quality.comparison.compare import Options, Tolerances
from clearcone.formats.density_csv import DEFAULT_TABLE, parse_density_table
from clearcone.synthesis.translated_cbct import Patient, PlanningCT
from clearcone.registration.register import Method
from clearcone.operations.tasks import TASKS, Request
from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.progress import Progress, part_of
from clearcone.scratch import scratch_folder
from clearcone.server.results import Result
from clearcone.settings import Settings
from clearcone.formats.dicom.identity import check_identity


class AssessmentParameters(BaseModel):
    ct: str = Field("", description="The planning CT's session or stored study.")
    labels: str = Field("", description="The session or stored study of a label map on the planning CT.")
    registration: Method = Method.DEFORMABLE
    point_mm: tuple[FiniteFloat, FiniteFloat, FiniteFloat] | None = Field(
        None, description="The beams' target, in LPS."
    )
    density_table: str = Field("", description="The text of a CSV file of HU and relative density.")
    tolerances: dict[str, float] = asdict(Tolerances())
    identity: dict[str, str] = Field({}, description="DICOM attributes for export, by keyword.")

    @classmethod
    def split(cls, given: Mapping[str, Any]) -> tuple["AssessmentParameters", dict[str, Any]]:
        """These, and what is left for the translation."""
        try:
            own = cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]}: {first['msg']}.") from error
        check_identity(own.identity)
        return own, {name: value for name, value in given.items() if name not in cls.model_fields}

    def options(self, labels: sitk.Image | None) -> Options:
        table = parse_density_table(self.density_table, "the site's table") if self.density_table else DEFAULT_TABLE
        return Options(
            labels=labels, point_mm=self.point_mm, table=table, tolerances=updated(Tolerances(), self.tolerances)
        )


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """A task that is ready to run on a session's CBCT."""

    task: str
    settings: Settings
    parameters: AssessmentParameters
    options: Options
    ct: sitk.Image | None


class Desk:
    """One patient's work on the inference thread. It keeps the last registration for all later settings."""

    def __init__(self, patient: Patient, identity: Mapping[str, str]) -> None:
        self.patient, self._identity = patient, identity
        self._registered: tuple[object, PlanningCT] | None = None

    def run(self, assessment: Assessment, progress: Progress) -> Result:
        request = Request(
            patient=self.patient,
            settings=assessment.settings,
            options=assessment.options,
            identity={**self._identity, **assessment.parameters.identity},
        )
        if assessment.ct is not None:
            ct, method = assessment.ct, assessment.parameters.registration
            key = (sitk.Hash(ct), ct.GetOrigin(), ct.GetSpacing(), ct.GetDirection(), method)  # a study can be replaced
            if not self._registered or self._registered[0] != key:
                self._registered = key, PlanningCT(self.patient, ct, method, part_of(progress, 0, 0.6))
                progress = part_of(progress, 0.6, 1)
            request = replace(request, planning=self._registered[1])
        archive = io.BytesIO()
        with scratch_folder() as folder, zipfile.ZipFile(archive, "w") as files:
            figures = TASKS[assessment.task](request, folder, progress)
            for path in sorted(folder.rglob("*")):
                files.write(path, path.relative_to(folder))
        progress(1)
        return Result(figures, ".zip", archive.getvalue)
