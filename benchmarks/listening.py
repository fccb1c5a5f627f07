"""A real DICOM node on loopback. The tests use it too."""

import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom import DataElement, Dataset
from pydicom.uid import generate_uid

from benchmarks.serving import COMMAND, wait_for
from clearcone.formats.dicom.objects import item, save
from clearcone.node.status import Status
from clearcone.node.store import NodeStore, Patient

REVIEW_SECONDS = 3600  # the longest that a benchmark waits for reviews


@dataclass(frozen=True)
class Node:
    process: subprocess.Popen[bytes]
    port: int
    store: NodeStore
    log: Path

    @property
    def peer(self) -> str:
        return f"CLEARCONE@127.0.0.1:{self.port}"

    def settled(self, patient_id: str, seconds: float = 180) -> Status:
        """The patient's status, once the node has dealt with all that has arrived."""
        patient = self.store.patient(patient_id)
        wait_for(lambda: is_settled(patient), seconds)
        return Status.of(patient)


def is_settled(patient: Patient) -> bool:
    status = Status.of(patient)
    is_busy = status.is_being_reviewed or status.look_again_at is not None
    return status.saw_changes_up_to == patient.changed_at and not is_busy


@contextmanager
def listening(home: Path, *options: str | Path, port: int = 0) -> Iterator[Node]:
    """Its store and its log are under `home`, and go on from an earlier node's. It ends as in a crash."""
    home.mkdir(parents=True, exist_ok=True)
    log = home / "node.log"
    with log.open("a") as output:
        start = output.tell()
        command = [*COMMAND, "listen", home / "store", "--port", str(port), *options]
        process = subprocess.Popen(command, stdout=output, stderr=output)

    def greeting() -> re.Match[str] | None:
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        return re.search(r"Listening as .*?:(\d+)\.", log.read_bytes()[start:].decode())

    try:
        found = wait_for(greeting)
        assert found
        yield Node(process, int(found[1]), NodeStore(home / "store"), log)
    finally:
        process.kill()
        process.wait()


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.rglob("*.dcm"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def dcmtk(program: str) -> str | None:
    """pynetdicom installs programs of the same names beside Python."""
    return shutil.which(program, path=os.defpath)


def copy_for(patient_id: str, source: Path, target: Path, **attributes: object) -> Path:
    """The same export as another patient's, with new UIDs that refer to each other as the old ones did."""

    def renew(_: Dataset, element: DataElement) -> None:
        if element.VR == "UI" and element.value.is_private:
            element.value = generate_uid(entropy_srcs=[patient_id, element.value])

    for path in source.rglob("*.dcm"):
        file = pydicom.dcmread(path)
        file.walk(renew)
        file.update(item(**{"PatientID": patient_id} | attributes))
        (copy := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        save(file, copy)
    return target
