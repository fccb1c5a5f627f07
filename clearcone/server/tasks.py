"""The physicist's tasks: each is one of the library's operations, whose files go back as a ZIP archive."""

import inspect
import io
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import clearcone
from clearcone.errors import InputError
from clearcone.formats.density_csv import parse_density_table
from clearcone.formats.dicom.header import stated_header
from clearcone.formats.dicom.identity import check_stated
from clearcone.formats.site import Site
from clearcone.operations.inputs import Labels
from clearcone.operations.result import Result
from clearcone.progress import Progress, part_of
from clearcone.records.scan import Scan
from clearcone.scratch import scratch_folder
from clearcone.server.parameters import TaskParameters
from clearcone.server.results import Reply
from clearcone.synthesis.translated_cbct import TranslatedCbct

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
        ct = find_scan(parameters.ct) if parameters.ct else None
        if ct and "ct" in parameters.headers and not ct.header.modality:
            ct = replace(ct, header=stated_header(parameters.headers["ct"]))
        table = parameters.density_table
        offered = dict(parameters) | {
            "ct": ct,
            "fill_from": ct,
            "anchor": ct if parameters.anchor else None,
            "labels": find_labels(parameters.labels) if parameters.labels else None,
            "density_table": parse_density_table(table, "the site's table") if table else None,
            "site": site,
        }
        taken = inspect.signature(TASKS[name]).parameters
        if not ct and (parameters.anchor or ("ct" in taken and taken["ct"].default is inspect.Parameter.empty)):
            raise InputError("This task needs a planning CT.")
        arguments = {key: value for key, value in offered.items() if key in taken}
        arguments |= {"settings": parameters.settings, "ct_hu_offset": parameters.ct_hu_offset}
        return cls(TASKS[name], arguments, parameters.headers.get("cbct"))

    def run(self, cbct: TranslatedCbct, progress: Progress) -> Reply:
        if self.cbct_attributes is not None and not cbct.source.header.modality:
            cbct = cbct.with_header(stated_header(self.cbct_attributes))
        result = self.operation(cbct, progress=part_of(progress, 0, 0.9), **self.arguments)
        archive = io.BytesIO()
        with scratch_folder() as folder, zipfile.ZipFile(archive, "w") as files:
            result.write(folder / "result")
            for path in sorted((folder / "result").rglob("*")):
                files.write(path, path.relative_to(folder / "result"))
        progress(1)
        return Reply(result.figures, ".zip", archive.getvalue)
