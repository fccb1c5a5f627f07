"""The planning CT, brought onto the CBCT."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, Unpack

import SimpleITK as sitk

from clearcone.config import write_json
from clearcone.formats.transforms import FIGURES_FORMAT, FIGURES_NAME, TRANSFORM_NAME, write_registration
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import Cbct, Labels, Pair, paired, structures_on
from clearcone.operations.options import PlanningOptions, RegistrationChoice, ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, silent
from clearcone.records.pairing import PatientMatch, by_role
from clearcone.records.registration import Method, Registration
from clearcone.records.structures import Structures


@dataclass(frozen=True, eq=False)
class Alignment(Result):
    registration: Registration
    patient_match: PatientMatch
    ct: sitk.Image  # on the CBCT's grid, as the labels are
    labels: Structures | None
    scan_captions: dict[str, str]

    @classmethod
    def of(cls, pair: Pair, labels: Structures | None) -> Self:
        carried = None if labels is None else pair.ct.carry(labels)
        headers = by_role(pair.cbct.source.header, pair.ct_header)
        digests = {role: header.series_digest for role, header in headers.items()}
        captions = {role: header.caption for role, header in headers.items() if header.caption}
        registration = replace(pair.ct.registration, series_digests=digests)
        return cls(registration, pair.patient_match, pair.cbct.image(pair.ct.stack.hu), carried, captions)

    @property
    def figures(self) -> Figures:
        about = {"notes": self.registration.notes, "patient_match": self.patient_match, "scans": self.scan_captions}
        return self.registration.figures | about

    def _write_files(self, folder: Path) -> None:
        write_volume(self.ct, folder / "registered_ct.nii.gz")
        write_registration(self.registration, folder / TRANSFORM_NAME)
        if self.labels is not None:
            write_volume(self.labels.as_segmentation(), folder / "registered_labels.seg.nrrd")
            if len(self.labels.layers) == 1:
                write_volume(self.labels.layers[0], folder / "registered_labels.nii.gz")
        stored = {"format": FIGURES_FORMAT, "series_digests": self.registration.series_digests}
        write_json(folder / FIGURES_NAME, stored | self.figures)


def register(
    cbct: Cbct,
    ct: ScanOrImage,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    labels: Labels | None = None,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Alignment:
    """Register the planning CT to the synthetic CT."""
    structures = structures_on(labels, cbct, ct, same_patient)
    return Alignment.of(paired(cbct, ct, registration, same_patient, options, progress), structures)
