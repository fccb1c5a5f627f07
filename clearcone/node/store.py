"""The node's folder. No name in it comes from a sender's text."""

import hmac
import json
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clearcone.config import read_stored_json
from clearcone.digests import digest
from clearcone.errors import Code, InputError
from clearcone.node.disk import locked, on_disk, sync

FORMAT_VERSION = 1
_ABOUT_NAME = "store.json"
_OWNER_ALONE = 0o700


@dataclass(frozen=True)
class Patient:
    """One patient's part of the store."""

    folder: Path

    def __str__(self) -> str:
        """All that the log says of a patient."""
        return self.folder.name

    @property
    def received(self) -> Path:
        return self.folder / "received"

    @property
    def marks(self) -> Path:
        """Of transfers that have not ended in order, and of files that were refused."""
        return self.folder / "marks"

    @property
    def reviews(self) -> Path:
        return self.folder / "reviews"

    @property
    def changed_at(self) -> float:
        """When a sender last had to do with this patient. The file system notes that in the same step."""
        return max(folder.stat().st_mtime for folder in (self.received, self.marks))

    def create(self) -> None:
        if not self.received.exists():
            self.marks.mkdir(parents=True, exist_ok=True)
            self.received.mkdir(exist_ok=True)
            sync(self.folder)
            sync(self.folder.parent)


class NodeStore:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / _ABOUT_NAME).exists():
            raise InputError(f"{folder} is no store of the DICOM node.", Code.NOT_FOUND)
        about = read_stored_json(self.folder / _ABOUT_NAME, FORMAT_VERSION)
        self._secret = bytes.fromhex(about["secret"])
        self.patients_folder, self.uids = self.folder / "patients", self.folder / "uids"
        self.scratch, self.worklist = self.folder / "scratch", self.folder / "worklist.html"
        self.turned_away, self.stopped = self.folder / "turned_away.json", self.folder / "stopped"

    @classmethod
    @contextmanager
    def taken(cls, folder: Path) -> Iterator[Self]:
        """A new or an earlier store, for one node alone."""
        folder.mkdir(_OWNER_ALONE, parents=True, exist_ok=True)
        with locked(folder, refusal=f"Another node is using {folder}."):
            if not (folder / _ABOUT_NAME).exists():
                _create(folder)
            store = cls(folder)
            folder.chmod(_OWNER_ALONE)
            shutil.rmtree(store.scratch, ignore_errors=True)
            for part in (store.patients_folder, store.uids, store.scratch):
                part.mkdir(exist_ok=True)
            sync(folder)
            yield store

    def patient(self, patient_id: str) -> Patient:
        """An ID has few enough digits to be found from a plain hash, so the store's secret goes into the name."""
        return Patient(self.patients_folder / hmac.new(self._secret, patient_id.encode(), "sha256").hexdigest()[:16])

    def patients(self) -> list[Patient]:
        return [patient for patient in map(Patient, self.patients_folder.iterdir()) if patient.received.exists()]

    @property
    def free_gb(self) -> float:
        return shutil.disk_usage(self.folder).free / 1e9


def name_for(uid: str) -> str:
    return digest(uid, 32)


def _create(folder: Path) -> None:
    if any(path.name != "lost+found" for path in folder.iterdir()):  # a disk of its own has that
        raise InputError(f"{folder} holds other files. Name a new folder, or an earlier store.", Code.OUTPUT_EXISTS)
    about = {"format": FORMAT_VERSION, "secret": secrets.token_hex(16)}
    with on_disk(json.dumps(about).encode(), folder) as draft:
        draft.replace(folder / _ABOUT_NAME)
