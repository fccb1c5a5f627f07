"""The planning CT, brought onto the CBCT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

import SimpleITK as sitk

from clearcone.config import write_json
from clearcone.formats.transforms import write_registration
from clearcone.formats.writing import write_volume
from clearcone.operations.inputs import Cbct, Pair, RegistrationChoice, paired
from clearcone.operations.options import PlanningOptions, ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, silent
from clearcone.records.pairing import PatientMatch
from clearcone.records.registration import Method, Registration
from clearcone.records.structures import Structures


@dataclass(frozen=True, eq=False)
class Alignment(Result):
    registration: Registration
    patient_match: PatientMatch
    ct: sitk.Image  # on the CBCT's grid, as the labels are
    labels: Structures | None

    @classmethod
    def of(cls, pair: Pair, labels: Structures | None) -> Self:
        carried = None if labels is None else pair.ct.carry(labels)
        return cls(pair.ct.registration, pair.patient_match, pair.cbct.image(pair.ct.stack.hu), carried)

    @property
    def figures(self) -> Figures:
        return self.registration.figures | {"notes": self.registration.notes, "patient_match": self.patient_match}

    def _write_files(self, folder: Path) -> None:
        write_volume(self.ct, folder / "registered_ct.nii.gz")
        write_registration(self.registration, folder / "transform.h5")
        if self.labels is not None:
            write_volume(self.labels.as_segmentation(), folder / "registered_labels.seg.nrrd")
            if len(self.labels.layers) == 1:
                write_volume(self.labels.layers[0], folder / "registered_labels.nii.gz")
        write_json(folder / "registration.json", self.figures)


def register(
    cbct: Cbct,
    ct: ScanOrImage,
    *,
    registration: RegistrationChoice = Method.DEFORMABLE,
    same_patient: bool = False,
    labels: Structures | sitk.Image | None = None,
    progress: Progress = silent,
    **options: Unpack[PlanningOptions],
) -> Alignment:
    """Register the planning CT to the synthetic CT."""
    structures = None if labels is None else Structures.of(labels)
    return Alignment.of(paired(cbct, ct, registration, same_patient, options, progress), structures)
