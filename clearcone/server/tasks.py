"""The physicist's tasks: each is one of the library's operations, whose files go back as a ZIP archive."""

import inspect
import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import clearcone
from clearcone.errors import InputError
from clearcone.formats.density_csv import parse_density_table
from clearcone.formats.dicom.header import stated_header
from clearcone.formats.dicom.identity import check_stated
from clearcone.formats.site import Site
from clearcone.operations.anchored import anchor_of, translate_anchored
from clearcone.operations.inputs import Labels, paired
from clearcone.operations.options import PlanningOptions
from clearcone.operations.result import Result
from clearcone.progress import Progress, part_of
from clearcone.records.scan import Scan
from clearcone.scratch import scratch_folder
from clearcone.server.parameters import TaskParameters
from clearcone.server.results import Reply, pack
from clearcone.server.transfer import encode
from clearcone.synthesis.anchor import Anchor, findings_of
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Output

TASKS: dict[str, Callable[..., Result]] = {
    operation.__name__: operation
    for operation in (clearcone.register, clearcone.compare, clearcone.tune, clearcone.inspect, clearcone.export)
}


@dataclass(frozen=True)
class Task:
    """An operation with all its arguments but the CBCT."""

    operation: Callable[..., Result]
    arguments: dict[str, Any]
    cbct_attributes: dict[str, str] | None

    @classmethod
    def of(
        cls,
        name: str,
        parameters: TaskParameters,
        site: Site,
        find_scan: Callable[[str], Scan],
        find_labels: Callable[[str], Labels],
    ) -> "Task":
        check_stated(parameters.identity)
        ct = _planning_ct(parameters.ct, parameters, find_scan)
        table = parameters.density_table
        offered = dict(parameters) | {
            "ct": ct,
            "fill_from": ct,
            "anchor": _planning_ct(parameters.anchor, parameters, find_scan),
            "labels": find_labels(parameters.labels) if parameters.labels else None,
            "density_table": parse_density_table(table, "the site's table") if table else None,
            "site": site,
        }
        taken = inspect.signature(TASKS[name]).parameters
        if not ct and "ct" in taken and taken["ct"].default is inspect.Parameter.empty:
            raise InputError("This task needs a planning CT.")
        if parameters.anchor and "anchor" not in taken:
            raise InputError("Only a translation or an export can be anchored.")
        arguments = {key: value for key, value in offered.items() if key in taken}
        arguments |= {"settings": parameters.settings, "ct_hu_offset": parameters.ct_hu_offset}
        return cls(TASKS[name], arguments, parameters.headers.get("cbct"))

    def run(self, cbct: TranslatedCbct, progress: Progress) -> Reply:
        cbct = _with_stated_header(cbct, self.cbct_attributes)
        result = self.operation(cbct, progress=part_of(progress, 0, 0.9), **self.arguments)
        archive = io.BytesIO()
        with scratch_folder() as folder:
            result.write(folder / "result")
            pack(folder / "result", archive)
        progress(1)
        return Reply(result.figures, ".zip", archive.getvalue)


@dataclass(frozen=True)
class AnchoredTranslation:
    """It registers a CT, so it runs beside the previews as the tasks do."""

    parameters: TaskParameters
    find_scan: Callable[[str], Scan]

    def __post_init__(self) -> None:
        if self.parameters.output is not Output.SCT:
            raise InputError("Only the synthetic CT can be anchored.")

    @property
    def ct(self) -> Scan:
        """A stored study is read anew each time, so a preview whose anchor is fitted does not ask for it."""
        ct = _planning_ct(self.parameters.anchor, self.parameters, self.find_scan)
        assert ct
        return ct

    @property
    def fit_key(self) -> str:
        """All that the anchor depends on, beside the CBCT's translation."""
        return self.parameters.model_dump_json(
            include={"anchor", "registration", "same_patient", "ct_hu_offset", "headers"}
        )

    def fit(self, cbct: TranslatedCbct, progress: Progress) -> tuple[Anchor | None, list[str]]:
        """For previews: the anchor, and the notes on it."""
        given = self.parameters
        cbct = _with_stated_header(cbct, given.headers.get("cbct"))
        options: PlanningOptions = {"ct_hu_offset": given.ct_hu_offset}
        pair = paired(cbct, self.ct, given.registration, given.same_patient, options, progress)
        anchor = anchor_of(pair, progress)
        return anchor, [str(finding) for finding in (*pair.findings, *findings_of(anchor))]

    def run(self, cbct: TranslatedCbct, progress: Progress) -> Reply:
        given, suffix = self.parameters, self.parameters.result_extension
        cbct = _with_stated_header(cbct, given.headers.get("cbct"))
        options: PlanningOptions = {"settings": given.settings, "ct_hu_offset": given.ct_hu_offset}
        sct, notes = translate_anchored(cbct, self.ct, given.registration, given.same_patient, options, progress)
        about = {
            "model": cbct.model.name,
            **given.settings.model_dump(),
            "notes": [*cbct.translation.scan.scale.notes, *notes],
        }
        return Reply(about, suffix, lambda: encode(sct, suffix))


def _planning_ct(name: str, parameters: TaskParameters, find_scan: Callable[[str], Scan]) -> Scan | None:
    ct = find_scan(name) if name else None
    if ct and "ct" in parameters.headers and not ct.header.modality:
        return replace(ct, header=stated_header(parameters.headers["ct"]))
    return ct


def _with_stated_header(cbct: TranslatedCbct, attributes: dict[str, str] | None) -> TranslatedCbct:
    return cbct if attributes is None or cbct.source.header.modality else cbct.with_header(stated_header(attributes))
