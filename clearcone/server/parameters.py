"""The parameters of a request: a translation's, and beside them those of the physicist's tasks."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field

from clearcone.config import described, parsed
from clearcone.formats.site import Site
from clearcone.records.registration import Method
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.translation import Output

# MONAI Label and its clients add these. Any other unknown name is more likely a typing error.
_MONAI_LABEL_NAMES = frozenset({
    "client_id", "description", "device", "image", "label_info", "label_tag", "logging", "model", "restore_label_idx",
    "result_compress", "result_dtype", "result_write_to_file", "save_label", "session_id", "timeout",
})  # fmt: skip


class Parameters(Settings):
    style_from: str | None = Field(
        default="", description="The session or stored study of a CT whose style to take. It overrides style."
    )
    hu_offset: float | None = Field(default=None, description="What was added to HU when the scan was stored.")
    output: Output = Field(default=Output.SCT, description="What to return.")
    result_extension: Literal[".nii.gz", ".nii", ".nrrd", ".mha"] = Field(
        default=".nrrd", description="The format of a whole volume."
    )

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.model_fields})


class _PlanningParameters(Parameters):
    ct_hu_offset: float | None = Field(default=None, description="What was added to the planning CT's HU.")
    same_patient: bool = Field(default=False, description="The scans are one patient's, although their IDs differ.")


class ReviewParameters(_PlanningParameters):
    plan: str = Field(default="", description="One of several plans, by label or UID.")
    patient: str = Field(default="", description="One of several patients, by ID.")
    ct_series: str = Field(default="", description="One of several planning CTs, by number or UID.")
    prescription_gy: float | None = Field(default=None, gt=0, description="For the whole course, over the plan's own.")
    match_bones: bool = Field(default=False, description="Place each CBCT by its bones, whatever the export says.")


class TaskParameters(_PlanningParameters):
    ct: str = Field(default="", description="The planning CT's session or stored study.")
    labels: str = Field(default="", description="The session or stored study of a label map or RTSTRUCT.")
    registration: Method = Field(default=Method.DEFORMABLE, description="How to register the planning CT.")
    anchor: str = Field(default="", description="The session or stored study of a planning CT whose HU to take.")
    point_mm: tuple[float, float, float] | None = Field(default=None, description="The beams' target, in LPS.")
    density_table: str = Field(default="", description="The text of a CSV file of HU and relative density.")
    tolerances: dict[str, float] = Field(default={}, description="Those that differ from the site's.")
    identity: dict[str, str] = Field(default={}, description="DICOM attributes for export, by keyword.")
    square_grid: bool | None = Field(default=None, description="Export on a plain axial grid with square pixels.")
    headers: dict[Literal["cbct", "ct"], dict[str, str]] = Field(
        default={}, description="For scans that were not sent as DICOM: their DICOM attributes, by keyword."
    )


AnyParameters = TypeVar("AnyParameters", bound=Parameters)


def from_request(kind: type[AnyParameters], given: Mapping[str, Any]) -> AnyParameters:
    return parsed(
        kind, {name: value for name, value in given.items() if name not in {*_MONAI_LABEL_NAMES, "style_code"}}
    )


def parameters_of(model: Model) -> dict[str, dict[str, Any]]:
    """The parameters that change this model's result."""
    unheeded = set(Settings.model_fields) - set(model.setting_names) | (set() if model.styles else {"style_from"})
    parameters = {name: about for name, about in described(Parameters).items() if name not in unheeded}
    if "shading" in parameters:
        parameters["shading"]["default"] = model.corrects_shading(None)
    lacking = {
        Output.LOW_BAND: not (model.translator and model.stages.kept_low_band),
        Output.HIGH_PASS: "eta" not in model.setting_names,
    }
    parameters["output"]["choices"] = [str(output) for output in Output if not lacking.get(output)]
    if model.styles:
        parameters["style"] |= {"choices": model.styles, "default": model.styles[0]}
    return parameters


def task_parameters(site: Site) -> dict[str, dict[str, Any]]:
    parameters = {name: about for name, about in described(TaskParameters).items() if name not in described(Parameters)}
    parameters["tolerances"]["default"] = site.tolerances.model_dump()
    return parameters
