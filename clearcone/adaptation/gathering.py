"""Turns an archive's patients into a slice cache. A patient who is done stays done, so a killed run goes on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clearcone.adaptation.archive import PastPatient, digest_of
from clearcone.adaptation.patient_slices import LeftOut, PatientSlicer
from clearcone.compute.process_group import ProcessGroup
from clearcone.config import read_json, write_json
from clearcone.errors import InputError
from clearcone.formats.search import FoundScan
from clearcone.progress import Progress
from clearcone.synthesis.model import Model
from clearcone.training.cache import TRAIN, VALIDATION, CachedScan, write_index

CENTRE = "this-site"
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 6


@dataclass(frozen=True)
class Gathered:
    """`held_out` are CBCTs, one of each such patient, with their patients."""

    held_out: list[tuple[FoundScan, PastPatient]]
    training_patients: int
    training_slices: int  # of CBCT
    scans_left_out: int
    is_lone: bool  # then the only patient's upper slices are held out


def gather(
    patients: Sequence[PastPatient],
    cache: Path,
    model: Model,
    processes: ProcessGroup,
    *,
    paired: bool,
    left_out: LeftOut,
    progress: Progress,
) -> Gathered:
    """Under torchrun, the processes share the patients."""
    is_lone = sum(bool(patient.cbcts) for patient in patients) == 1
    for number in range(processes.rank, len(patients), processes.size):
        if not (done := cache / f"patient-{number}.json").exists():
            write_json(done, PatientSlicer(patients[number], model, paired, is_lone).store(cache, left_out))
        progress((number + 1) / len(patients))
    processes.wait_for_all()
    stored = [read_json(cache / f"patient-{number}.json") for number in range(len(patients))]
    usable = [
        [cbct for cbct in patient.cbcts if own.get(digest_of(cbct))]
        for patient, own in zip(patients, stored, strict=True)
    ]
    held_out = _held_out(patients, usable)
    scans = [
        CachedScan(
            patient=number, split=VALIDATION if number in held_out and not is_lone else TRAIN, centre=CENTRE, **entry
        )
        for number, own in enumerate(stored)
        for entry in filter(None, own.values())
    ]
    training = [scan for scan in scans if scan.split == TRAIN]
    _check_is_enough(scans, paired, "")
    _check_is_enough(training, paired, ", beside the patients who are held out")
    if processes.is_leader:
        write_index(cache, "ct", scans)
    processes.wait_for_all()
    return Gathered(
        [(usable[number][0], patients[number]) for number in held_out],
        len({scan.patient for scan in training}),
        sum(scan.slices for scan in training if scan.is_cbct),
        sum(entry is None for own in stored for entry in own.values()),
        is_lone,
    )


def _held_out(patients: Sequence[PastPatient], usable: Sequence[Sequence[FoundScan]]) -> list[int]:
    """The patients under a folder named `validation`, or else a fifth, by preference those who have a CT."""
    candidates = sorted((at for at, cbcts in enumerate(usable) if cbcts), key=lambda at: not patients[at].cts)
    count = min(max(1, round(_HELD_OUT_SHARE * len(candidates))), _MOST_HELD_OUT)
    return [at for at in candidates if patients[at].is_set_aside] or candidates[:count]


def _check_is_enough(scans: Sequence[CachedScan], paired: bool, where: str) -> None:
    wanted = {True: "CBCT with its patient's planning CT" if paired else "CBCT", False: "CT"}
    for is_cbct, what in wanted.items():
        if not any(scan.is_cbct == is_cbct for scan in scans):
            raise InputError(f"The archive has no usable {what} to learn from{where}.")
