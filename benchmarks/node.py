"""The DICOM node and DICOMweb against dcmtk and Orthanc: a round trip, ten crashes, and the rate of receiving."""

import argparse
import io
import random
import statistics
import tempfile
import time
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import numpy as np
import pydicom
import requests
import SimpleITK as sitk

import clearcone
from benchmarks.clinic_peers import check_is_isolated, orthanc, storescp, storescu
from benchmarks.course import write_course
from benchmarks.listening import Node, copy_for, free_port, is_settled, listening
from benchmarks.serving import COMMAND, checked, running, wait_for
from benchmarks.timing import Figures
from clearcone.node.status import Status

_PATIENTS, _SENDERS, _KILLS, _KILLS_WHILE_RECEIVING = 20, 4, 10, 5
_SMALL, _FULL_SIZE = (96, 20), (512, 100)
_ROUNDS = 5
_HOUR_SECONDS = 3600


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix == ".dcm")


def round_trip(folder: Path, export: Path) -> Figures:
    files = files_in(export)
    patient_id = pydicom.dcmread(files[0]).PatientID
    with orthanc(folder / "orthanc") as archive:
        (folder / "site.toml").write_text(f'[node]\nresults_to = "ORTHANC@127.0.0.1:{archive.port}"')
        with listening(folder, "--site", folder / "site.toml") as node:
            yield f"files acknowledged, of {len(files)}", len(storescu(files, node.port))
            began, patient = time.perf_counter(), node.store.patient(patient_id)
            node.settled(patient_id, _HOUR_SECONDS)
            wait_for(lambda: not Status.of(patient).has_unsent_results)
            yield "seconds from the last file until Orthanc has the results", time.perf_counter() - began
        ours = {file.SOPInstanceUID: file for file in map(pydicom.dcmread, patient.reviews.glob("*/*/dicom/*"))}
        theirs = [pydicom.dcmread(io.BytesIO(content)) for content in archive.files()]
        yield f"results that read back equal, of {len(ours)}", sum(ours[one.SOPInstanceUID] == one for one in theirs)
        storescu(files, archive.port)
        yield from _over_dicomweb(folder, f"{archive.url}/dicom-web", export)


def _over_dicomweb(folder: Path, address: str, export: Path) -> Figures:
    cbct = clearcone.read_course(export).fractions[0].read()
    with running(folder, [*COMMAND, "serve", "--studies", address]) as server:

        def infer(task: str) -> bytes:
            query = {"image": cbct.header.series_uid, "output": "image"}
            return checked(requests.post(f"{server.url}/infer/{task}", params=query)).content

        (folder / "sct.nrrd").write_bytes(infer("fgdm"))
        exported = zipfile.ZipFile(io.BytesIO(infer("export")))
    pair = (clearcone.read_volume(folder / "sct.nrrd"), clearcone.translate(cbct.image))
    yield (
        "over DICOMweb, mean HU from the library's result",
        np.abs(np.subtract(*map(sitk.GetArrayFromImage, pair))).mean(),
    )
    slices = [pydicom.dcmread(io.BytesIO(exported.read(name))) for name in exported.namelist() if name.endswith(".dcm")]
    own = (cbct.header.patient_id, cbct.header.study_uid)
    right = sum((one.PatientID, one.StudyInstanceUID) == own for one in slices)
    yield f"exported slices under the patient and study, of {len(slices)}", right


def crashes(folder: Path) -> Figures:
    """Half of the kills come while files arrive, and half among the reviews."""
    chance, source, port = random.Random(0), write_course(folder, *_SMALL, 1), free_port()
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

    def stored(node: Node) -> int:
        return sum(1 for _ in node.store.uids.iterdir())

    with ThreadPoolExecutor(_SENDERS) as senders:
        for number in range(_SENDERS):
            senders.submit(send, files[number::_SENDERS])
        for kill in range(1, _KILLS + 1):
            with listening(folder, "--model", "shading", port=port) as node:
                if kill <= _KILLS_WHILE_RECEIVING:
                    enough = len(files) * kill // (_KILLS_WHILE_RECEIVING + 1)
                    wait_for(lambda node=node, enough=enough: stored(node) >= enough)  # type: ignore[misc]
                else:
                    enough = reviewed(node) + 1
                    wait_for(lambda node=node, enough=enough: reviewed(node) >= enough, _HOUR_SECONDS)  # type: ignore[misc]
                    time.sleep(chance.uniform(0, 6))
    with listening(folder, "--model", "shading", port=port) as node:
        wait_for(lambda: reviewed(node) and all(map(is_settled, node.store.patients())), _HOUR_SECONDS)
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
    return named == {patient_id} and listed == [
        one.header.series_uid for one in clearcone.read_course(export).fractions
    ]


def rates(folder: Path, export: Path) -> Figures:
    """Files a second. dcmtk waits 40 ms on each file unless TCP_NODELAY is set, so both ways are timed."""
    names = map("R{}".format, count())
    scans = [path for path in files_in(export) if pydicom.dcmread(path).Modality == "CT"][:100]
    (folder / "scans").mkdir(parents=True)
    for number, path in enumerate(scans):
        (folder / "scans" / f"{number:03}.dcm").symlink_to(path)

    def rate(files: list[Path], port: int, environment: dict[str, str]) -> float:
        began = time.perf_counter()
        return len(storescu(files, port, environment)) / (time.perf_counter() - began)

    with listening(folder) as node:
        wait_for(node.store.worklist.exists)
        for is_busy in (False, True):
            for tuning in ({}, {"TCP_NODELAY": "1"}):
                pairs = []
                with storescp(folder / next(names), tuning) as port:
                    for name in (next(names) for _ in range(_ROUNDS)):
                        files = files_in(copy_for(name, folder / "scans", folder / name))
                        _keep_busy(node, export, folder / next(names)) if is_busy else _wait_until_idle(node)
                        pairs.append((rate(files, node.port, tuning), rate(files, port, tuning)))
                case = ("during a review" if is_busy else "idle") + (", TCP_NODELAY" if tuning else "")
                yield f"{case}: the node", statistics.median(ours for ours, _ in pairs)
                yield f"{case}: storescp", statistics.median(theirs for _, theirs in pairs)
                yield f"{case}: ratio", statistics.median(ours / theirs for ours, theirs in pairs)


def _wait_until_idle(node: Node) -> None:
    wait_for(lambda: all(map(is_settled, node.store.patients())), _HOUR_SECONDS)


def _keep_busy(node: Node, export: Path, copy: Path) -> None:
    """With a review in hand, and another to follow it."""

    def whole_courses() -> list[Status]:
        patients = (one for one in node.store.patients() if len(list(one.received.iterdir())) == len(files_in(export)))
        return [Status.of(one) for one in patients if not is_settled(one)]

    if len(whole_courses()) < 2:
        storescu(files_in(copy_for(copy.name, export, copy)), node.port)
    wait_for(lambda: any(status.is_being_reviewed for status in whole_courses()))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.node", description=__doc__)
    parts = ("round-trip", "crashes", "rates")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--export", type=Path, help="A course with one CBCT, in place of the phantom's.")
    given = parser.parse_args()
    check_is_isolated()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in given.parts:
            (home := folder / part).mkdir()
            if part == "crashes":
                figures = crashes(home)
            else:
                export = given.export.resolve() if given.export else write_course(home, *_FULL_SIZE, 1)
                figures = round_trip(home, export) if part == "round-trip" else rates(home / "rates", export)
            for label, value in figures:
                print(f"{part}: {label}: {value:.4g}", flush=True)


if __name__ == "__main__":
    main()
