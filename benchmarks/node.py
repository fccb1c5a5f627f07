"""The DICOM node and DICOMweb against dcmtk and Orthanc: a round trip, ten crashes, and the rate of receiving."""

import argparse
import io
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import requests
import SimpleITK as sitk

import clearcone
from benchmarks.clinic_peers import check_is_isolated, orthanc, storescu
from benchmarks.course import write_course
from benchmarks.listening import REVIEW_SECONDS, files_in, listening
from benchmarks.node_crashes import crashes
from benchmarks.node_rates import rates
from benchmarks.serving import COMMAND, checked, running, wait_for
from benchmarks.timing import Figures
from clearcone.node.status import Status

_FULL_SIZE = (512, 100)


def round_trip(folder: Path, export: Path) -> Figures:
    files = files_in(export)
    patient_id = pydicom.dcmread(files[0]).PatientID
    with orthanc(folder / "orthanc") as archive:
        (folder / "site.toml").write_text(f'[node]\nresults_to = "ORTHANC@127.0.0.1:{archive.port}"')
        with listening(folder, "--site", folder / "site.toml") as node:
            yield f"files acknowledged, of {len(files)}", len(storescu(files, node.port))
            began, patient = time.perf_counter(), node.store.patient(patient_id)
            node.settled(patient_id, REVIEW_SECONDS)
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
