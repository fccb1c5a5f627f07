"""Four senders, twenty patients and shuffled files, while the DICOM node is killed ten times."""

import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydicom

import clearcone
from benchmarks.clinic_peers import storescu
from benchmarks.course import write_course
from benchmarks.listening import REVIEW_SECONDS, Node, copy_for, files_in, free_port, is_settled, listening
from benchmarks.serving import wait_for
from benchmarks.timing import Figures
from clearcone.node.status import Status

_PATIENTS, _SENDERS, _KILLS, _KILLS_WHILE_RECEIVING = 20, 4, 10, 5
_SIDE_PX, _SLICES = 96, 20


def crashes(folder: Path) -> Figures:
    """Half of the kills come while files arrive, and half among the reviews."""
    chance, source, port = random.Random(0), write_course(folder, _SIDE_PX, _SLICES, 1), free_port()
    exports = {name: copy_for(name, source, folder / name) for name in map("P{:02}".format, range(_PATIENTS))}
    for export in list(exports.values())[::2]:
        next(export.rglob("match.dcm")).unlink()  # so that nothing lists the CBCT's slices
    files = [path for export in exports.values() for path in files_in(export)]
    chance.shuffle(files)
    acknowledged: list[Path] = []
    doses: dict[Path, set[str]] = defaultdict(set)  # each review of a fraction gives its dose a new UID

    def send(left: list[Path]) -> None:
        """Only what was not acknowledged is sent again."""
        while left:
            acknowledged.extend(taken := storescu(left, port))
            left = [path for path in left if path not in taken]
            time.sleep(0.5 * bool(left))

    def reviewed(node: Node) -> int:
        for path in node.store.patients_folder.glob("*/reviews/*/[!.]*/dicom/rtdose.dcm"):
            doses[path].add(pydicom.dcmread(path, stop_before_pixels=True).SOPInstanceUID)
        return len(doses)

    def wait_for_the_kill(node: Node, kill: int) -> None:
        if kill <= _KILLS_WHILE_RECEIVING:
            share = kill / (_KILLS_WHILE_RECEIVING + 1)
            wait_for(lambda: len(list(node.store.uids.iterdir())) >= share * len(files))
        else:
            before = reviewed(node)
            wait_for(lambda: reviewed(node) > before, REVIEW_SECONDS)
            time.sleep(chance.uniform(0, 6))

    with ThreadPoolExecutor(_SENDERS) as senders:
        for number in range(_SENDERS):
            senders.submit(send, files[number::_SENDERS])
        for kill in range(1, _KILLS + 1):
            with listening(folder, "--model", "shading", port=port) as node:
                wait_for_the_kill(node, kill)
    with listening(folder, "--model", "shading", port=port) as node:
        wait_for(lambda: reviewed(node) and all(map(is_settled, node.store.patients())), REVIEW_SECONDS)
    kept = {(one.SOPInstanceUID, one.PatientID): one for one in map(pydicom.dcmread, node.store.uids.iterdir())}
    lost = [one for one in map(pydicom.dcmread, acknowledged) if kept.get((one.SOPInstanceUID, one.PatientID)) != one]
    yield f"files acknowledged, of {len(files)}", len(acknowledged)
    yield "acknowledged files that are lost or changed", len(lost)
    yield f"fractions reviewed, of {_PATIENTS}", reviewed(node)
    yield "fractions reviewed twice", sum(len(uids) > 1 for uids in doses.values())
    yield "fractions under another patient", sum(not _is_own(node, *one) for one in exports.items())


def _is_own(node: Node, patient_id: str, export: Path) -> bool:
    patient = node.store.patient(patient_id)
    listed = [one.series_uid for plan in Status.of(patient).plans for one in plan.fractions]
    named = {pydicom.dcmread(path).PatientID for path in files_in(patient.reviews)}
    sent = [one.header.series_uid for one in clearcone.read_course(export).fractions]
    return (named, listed) == ({patient_id}, sent)
